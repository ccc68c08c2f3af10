// Each model's error over time, with drifts and changes of champion marked.

import { address } from "./address.js";
import { chart } from "./chart.js";
import { card, fill, html } from "./dom.js";
import { compact, number, percent, plural, round } from "./format.js";

// From the most important down.
const KINDS = {
  drift: "drift",
  champion: "new champion",
  replaced: "fresh model",
  feature_drift: "feature drift",
};
const WORDS = {
  drift: () => "Drift in the error",
  feature_drift: (feature) => `Drift in ${feature}`,
  champion: (model) => `${model} became champion`,
  replaced: (model) => `${model} was replaced by a fresh one`,
};

export function errors({ name, kind }) {
  const { node, draw } = chart(`Error of ${name} over time`, address.members(`hide.${name}`));
  const [metric, y] = kind === "regression"
    ? ["MAE", { format: number }]
    : ["Mistakes", { format: percent, tick: (share) => `${round(100 * share)}%` }];
  const aside = html("span", { class: "note" });

  function update(task, { span, look, unlabelled }) {
    const { timed, x, lines, marks, reach } = task.errors[span];
    const series = lines.map(({ name, y }) => ({ name, x, y, ...look(name) }));
    fill(aside, reach > 0 && `${metric}, rolling over ${plural(reach, "label")}`);
    draw({
      x: timed ? { time: true } : { label: "Labels", tick: compact, whole: true },
      y: { ...y, min: 0, max: kind === "regression" ? ceiling(series) : null },
      series,
      marks: Object.keys(KINDS).flatMap((kind) => marks.filter((mark) => mark.kind === kind))
        .map((mark) => ({ ...mark, text: WORDS[mark.kind](mark.subject) })),
      kinds: KINDS,
      empty: unlabelled,
    });
  }

  return { node: card("errors", "Error over time", aside, node), update };
}

/** A top for the chart, if a wild model or moment would otherwise flatten what was served. */
function ceiling(series) {
  const quantile = (values, share) => {
    const sorted = values.filter(Number.isFinite).sort((a, b) => a - b);
    return sorted[Math.ceil(share * (sorted.length - 1))] ?? 0;
  };
  const served = series.find((each) => each.name === "served")?.y ?? [];
  const top = 5 * quantile(served, 0.98);
  return top > 0 && top < quantile(series.flatMap((each) => each.y), 1) ? top : null;
}
