// The part that the live page and the report share: leaderboards, then each task's charts.

import { address, sectionOf } from "./address.js";
import { looks } from "./colours.js";
import { decisions } from "./decisions.js";
import { breakable, fill, html } from "./dom.js";
import { errors } from "./errors.js";
import { byHorizon, curve } from "./horizons.js";
import { unlabelled } from "./labels.js";
import { leaderboard } from "./leaderboard.js";
import { matters } from "./learned.js";
import { trace, worstKeys } from "./trace.js";

const SPANS = { rolling: "Recent", overall: "Overall" };

/** Lay out an overview's tasks. `update(overview)` fills them once they are in the document, as
 *  the address says: call it again when that changes.
 *
 *  `span` is the one to show unless the address has another, and `more(task, look)` gives further
 *  cards for a task. Each horizon is a task in the overview. Those of one table share their cards. */
export function tasks(overview, span, more = () => null) {
  const look = looks(overview);
  const tables = () => [...Map.groupBy(overview.tasks, (task) => task.table).values()];
  const panels = tables().map(([task], index) =>
    [leaderboard, errors, trace, worstKeys, matters, task.kind === "classification" && decisions]
      .filter(Boolean)
      .map((panel) => panel(task, index)));
  const forecasts = tables().map((horizons) => horizons.length < 2 ? [] :
    [horizons[0].kind === "regression" && curve(horizons), byHorizon()].filter(Boolean));
  const further = tables().map(() => html("div", { class: "further" }));
  const explained = [];
  const spans = Object.keys(SPANS).map((value) => {
    const onchange = () => address.choose({ span: SPANS[value].toLowerCase() });
    return html("input", { type: "radio", name: "span", value, onchange });
  });

  function update(next) {
    overview = next;
    const key = address.get("key");
    const view = {
      span: Object.keys(SPANS).find((s) => SPANS[s].toLowerCase() === address.get("span")) ?? span,
      key,
      look,
      finished: overview.finished,
      shards: overview.partition_count,
      unlabelled: unlabelled(overview),
      // A live overview has one key's values. Until another's come, nothing is known of that key.
      asking: !overview.finished && overview.key !== key,
    };
    for (const input of spans) input.checked = input.value === view.span;
    tables().forEach((horizons, i) => {
      const horizon = address.get(`horizon.${horizons[0].table}`);
      const task = horizons.find((each) => each.horizon === horizon) ?? horizons[0];
      panels[i].forEach((panel) => panel.update(task, view));
      forecasts[i].forEach((panel) => panel.update(horizons, view, task));
      if (explained[i] !== task.name) fill(further[i], more(task, look));
      explained[i] = task.name;
    });
  }

  // A lone leaderboard has room beside it for its error chart.
  const alone = panels.length === 1;
  const details = ([task], index) => {
    const [, errors, trace, worst, ranking, decisions] = panels[index].map((panel) => panel.node);
    return section(task.name, html("span", { class: "note", id: sectionOf(task) }, task.kind),
      forecasts[index].length > 0 &&
        html("div", { class: "timeline" }, forecasts[index].map((panel) => panel.node)),
      html("div", { class: "timeline" }, !alone && errors, trace, worst, ranking),
      decisions,
      further[index]);
  };
  const node = html("div", {},
    panels.length > 0 && section(alone ? "Leaderboard" : "Leaderboards",
      html("div", { class: "spans", role: "radiogroup", "aria-label": "Labels to score" },
        spans.map((input) => html("label", {}, input, SPANS[input.value]))),
      html("div", { class: alone ? "timeline" : "cards" },
        panels.map(([board, errors]) => [board.node, alone && errors.node]))),
    tables().map(details));
  return { node, update };
}

export const section = (title, aside, ...children) =>
  html("section", { class: "section" }, html("header", {}, html("h2", {}, breakable(title)), aside), children);
