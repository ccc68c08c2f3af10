// The part that the live page and the report share: leaderboards, then each task's charts.

import { looks } from "./colours.js";
import { decisions } from "./decisions.js";
import { fill, html } from "./dom.js";
import { errors } from "./errors.js";
import { byHorizon, curve } from "./horizons.js";
import { leaderboard } from "./leaderboard.js";
import { matters } from "./learned.js";
import { trace, worstKeys } from "./trace.js";

const SPANS = { rolling: "Recent", overall: "Overall" };

/** Lay out an overview's tasks. `update(overview, key)` fills them once they are in the document.
 *
 *  `span` is the one to start on, `chooseKey` hears of the key that is asked for, and
 *  `more(task, look)` gives further cards for a task. Each horizon is a task in the overview.
 *  Those of one table share their cards, which show the one that is `chosen`. */
export function tasks(overview, span, chooseKey, more = () => null) {
  const view = { span, key: null, look: looks(overview) };
  const tables = () => [...Map.groupBy(overview.tasks, (task) => task.table).values()];
  const chosen = tables().map(() => 0);
  const panels = tables().map(([task], index) =>
    [leaderboard, errors, trace, worstKeys, matters, task.kind === "classification" && decisions]
      .filter(Boolean)
      .map((panel) => panel(task, index, chooseKey)));
  const choose = (index) => (horizon) => {
    chosen[index] = horizon;
    explain(index);
    update(overview, view.key);
  };
  const forecasts = tables().map((horizons, index) => horizons.length < 2 ? [] :
    [horizons[0].kind === "regression" && curve(horizons), byHorizon(choose(index))].filter(Boolean));
  const further = tables().map(() => html("div", { class: "further" }));
  const explain = (index) => fill(further[index], more(tables()[index][chosen[index]], view.look));
  chosen.forEach((_, index) => explain(index));

  function update(next, key) {
    [overview, view.key] = [next, key];
    tables().forEach((horizons, i) => {
      panels[i].forEach((panel) => panel.update(horizons[chosen[i]], view));
      forecasts[i].forEach((panel) => panel.update(horizons, view, chosen[i]));
    });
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
  const details = ([task], index) => {
    const [, errors, trace, worst, ranking, decisions] = panels[index].map((panel) => panel.node);
    return section(task.name, html("span", { class: "note", id: `task-${index}` }, task.kind),
      forecasts[index].length > 0 &&
        html("div", { class: "timeline" }, forecasts[index].map((panel) => panel.node)),
      html("div", { class: "timeline" }, !alone && errors, trace, worst, ranking),
      decisions,
      further[index]);
  };
  const node = html("div", {},
    panels.length > 0 && section(alone ? "Leaderboard" : "Leaderboards",
      html("div", { class: "spans", role: "radiogroup", "aria-label": "Labels to score" },
        Object.entries(SPANS).map(choice)),
      html("div", { class: alone ? "timeline" : "cards" },
        panels.map(([board, errors]) => [board.node, alone && errors.node]))),
    tables().map(details));
  return { node, update };
}

export const section = (title, aside, ...children) =>
  html("section", { class: "section" }, html("header", {}, html("h2", {}, title), aside), children);
