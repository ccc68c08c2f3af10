// A task's models, best first, under a sentence that says whether learning pays.

import { sectionOf } from "./address.js";
import { swatch } from "./chart.js";
import { breakable, card, fill, html, note, table } from "./dom.js";
import { METRICS, count, percent, plural } from "./format.js";
import { partial } from "./stream.js";

const COLUMNS = { regression: ["mae", "rmse", "r2"], classification: ["accuracy", "f1", "roc_auc"] };

/** A figure for which less is better, or null. */
const loss = (scores, metric) =>
  metric === "mae" || scores[metric] === null ? scores[metric] : 1 - scores[metric];

export function leaderboard({ name, kind, table: own }) {
  const columns = COLUMNS[kind];
  const verdict = html("p", { class: "verdict" });
  const body = html("div", { class: "scroll" });
  const footer = html("footer");
  const aside = html("span", { class: "note" }, kind);

  function update(task, { span, look, shards, unlabelled }) {
    const main = task.ranked_by;
    const heading = (metric) => `>${METRICS[metric][0]}${metric === main ? " ▾" : ""}`;
    const rank = (model) => loss(model[span], main) ?? Number.MAX_VALUE;
    const ranked = task.models.toSorted((a, b) => rank(a) - rank(b) || b.serves - a.serves);
    const figures = (scores) => columns.map((metric) => METRICS[metric][1](scores[metric]));
    const title = (model, ...badges) =>
      html("span", { class: "model" },
        swatch(look(model)), html("span", {}, html("span", {}, breakable(model)), badges));
    const served = task.served[span];
    const { figure, words, tone } = task.verdicts[span];
    fill(aside, kind, task.horizon && ` · ${task.horizon} ahead`, " ", partial(task.shards, shards));
    fill(verdict, html("b", { class: task.shards < shards ? "partial" : tone }, figure), ` ${words}`);
    fill(body, table(["Model", ...columns.map(heading)], [
      [title("served"), ...figures(served)],
      ...ranked.map((model) =>
        [title(model.name, badges(model, task)), ...figures(model[span])]),
    ]));
    const labels = `${span === "rolling" ? "The last" : "All"} ${plural(served.n ?? 0, "label")}`;
    fill(footer,
      task.models.filter((model) => model.errors).map((model) =>
        html("p", { class: "note bad" },
          `${model.name} failed ${plural(model.errors, "time")}: ${model.last_error}`)),
      served.n > 0 && whyNotChampion(ranked[0], task),
      note(served.n > 0 ? labels : unlabelled,
        served.coverage != null && ` · intervals held ${percent(served.coverage)}`));
  }

  const link = html("a", { href: `#${sectionOf({ table: own })}` }, breakable(name));
  return { node: card("leaderboard", link, aside, verdict, body, footer), update };
}

/** Why the model that stands first is not served, if it is not. */
function whyNotChampion(first, { models, pinned }) {
  if (first.serves || !models.some((model) => model.serves)) return null;
  const reason = first.shadow ? "it is a shadow, which is scored and never served"
    : pinned ? "the champion is pinned"
      : "the champion is chosen by its recent loss, and changes only when another is clearly better";
  return note(`${first.name} is first here, but ${reason}.`);
}

function badges(model, task) {
  const badge = (kind, text, title) => html("span", { class: `badge ${kind}`, title }, text);
  const shards = task.models.reduce((sum, each) => sum + each.serves, 0);
  const part = model.serves < shards ? ` ${model.serves}/${shards}` : "";
  const where = `Serves ${count(model.serves)} of ${plural(shards, "shard")}`;
  return [
    model.serves > 0 && badge("champion", (task.pinned ? "pinned" : "champion") + part, where),
    task.baselines.includes(model.name) && badge("", "baseline", "What the models have to beat"),
    model.shadow && badge("", "shadow, never served", "Scored beside the others, to try it out"),
    model.outdated && badge("", "old features",
      "Reads the features from before an edit, until a fresh copy with the new ones is better"),
    partial(model.shards, task.shards),
    model.frozen && badge("", "frozen", "Predicts, and does not learn"),
  ];
}
