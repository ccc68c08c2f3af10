// The part that the live page and the report share: leaderboards, then each task's charts.

import { looks } from "./colours.js";
import { decisions } from "./decisions.js";
import { html } from "./dom.js";
import { errors } from "./errors.js";
import { leaderboard } from "./leaderboard.js";
import { trace, worstKeys } from "./trace.js";

const SPANS = { rolling: "Recent", overall: "Overall" };

/** Lay out an overview's tasks. `update(overview, key)` fills them once they are in the document.
 *
 *  `span` is the one to start on, `chooseKey` hears of the key that is asked for, and
 *  `more(task, look)` gives further cards for a task. */
export function tasks(overview, span, chooseKey, more = () => null) {
  const view = { span, key: null, look: looks(overview) };
  const panels = overview.tasks.map((task, index) =>
    [leaderboard, errors, trace, worstKeys, task.kind === "classification" && decisions]
      .filter(Boolean)
      .map((panel) => panel(task, index, chooseKey)));

  function update(next, key) {
    [overview, view.key] = [next, key];
    overview.tasks.forEach((task, i) => panels[i].forEach((panel) => panel.update(task, view)));
  }

  const choice = ([value, text]) => {
    const onchange = () => {
      view.span = value;
      update(overview, view.key);
    };
    const input = html("input", { type: "radio", name: "span", checked: value === span, onchange });
    return html("label", {}, input, text);
  };
  // A lone leaderboard has room beside it for its error chart.
  const alone = panels.length === 1;
  const details = (task, index) => {
    const [, errors, trace, worst, decisions] = panels[index].map((panel) => panel.node);
    return section(task.name, html("span", { class: "note", id: `task-${index}` }, task.kind),
      html("div", { class: "timeline" }, !alone && errors, trace, worst),
      decisions,
      more(task, view.look));
  };
  const node = html("div", {},
    section(alone ? "Leaderboard" : "Leaderboards",
      html("div", { class: "spans", role: "radiogroup", "aria-label": "Labels to score" },
        Object.entries(SPANS).map(choice)),
      html("div", { class: alone ? "timeline" : "cards" },
        panels.map(([board, errors]) => [board.node, alone && errors.node]))),
    overview.tasks.map(details));
  return { node, update };
}

export const section = (title, aside, ...children) =>
  html("section", { class: "section" }, html("header", {}, html("h2", {}, title), aside), children);
