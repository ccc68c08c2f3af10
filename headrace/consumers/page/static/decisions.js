// The confusion matrix, and the curves of what other thresholds would have decided.

import { address } from "./address.js";
import { chart } from "./chart.js";
import { colour } from "./colours.js";
import { card, empty, fill, html } from "./dom.js";
import { number, percent, ratio } from "./format.js";
import { matrix } from "./matrix.js";
import { total } from "./stream.js";

const UNIT = { min: 0, max: 1, format: ratio };

export function decisions({ name, costs }) {
  // The address has the class and the threshold, except while the slider is being dragged.
  const [ofClass, ofThreshold] = [`class.${name}`, `threshold.${name}`];
  let task, view, steps, dragged = null;

  const cells = html("div", { class: "scroll" });
  const readout = html("p", { class: "note" });
  const value = html("output");
  const keep = (threshold) => {
    dragged = null;
    address.choose({ [ofThreshold]: threshold });
  };
  const oninput = () => {
    dragged = steps[slider.valueAsNumber].threshold;
    draw();
  };
  const onchange = () => keep(steps[slider.valueAsNumber].threshold);
  const slider = html("input", { type: "range", min: 0, oninput, onchange });
  const reset = html("button", { class: "link", onclick: () => keep(null) }, "Show as served");
  const select = html("select", { onchange: () => address.choose({ [ofClass]: select.value }) });
  const chooser = html("label", { class: "note" }, "Class ", select);
  const [area, best] = [html("span", { class: "note" }), html("span", { class: "note" })];
  const roc = chart(`ROC curve of ${name}`);
  const precision = chart(`Precision and recall of ${name}`);
  const profit = costs && chart(`Profit of ${name} by threshold`);

  function update(...next) {
    [task, view] = next;
    const [chosen, curves] = [address.get(ofClass), task.curves[view.span]];
    fill(select, curves.map((curve) => html("option", { value: curve.name }, curve.name)));
    select.selectedIndex = Math.max(curves.findIndex(({ name }) => name === chosen), 0);
    chooser.hidden = curves.length < 2;
    draw();
  }

  function draw() {
    const curve = task.curves[view.span][select.selectedIndex];
    const confusion = { classes: task.classes, cells: task.served[view.span].confusion };
    const linked = parseFloat(address.get(ofThreshold));
    const tried = dragged ?? (Number.isFinite(linked) ? linked : null);
    threshold.hidden = !curve;
    reset.hidden = tried === null || !curve;
    if (!curve) return drawNothing(confusion);

    steps = outcomes(curve);
    // With more than two classes, the likeliest is served, whatever its probability.
    const cut = tried ?? (task.classes.length === 2 ? task.threshold : null);
    const step = steps.findIndex((each) => each.threshold >= (cut ?? 0.5) || each.threshold > 1);
    // No one threshold need give what was served: it may have moved, and overall scores are binned.
    const at = tried === null ? served(curve.name, confusion) : steps[step];
    Object.assign(slider, { max: steps.length - 1, value: step });
    value.textContent = cut === null ? "–" : probability(tried === null ? cut : at.threshold);
    slider.setAttribute("aria-valuetext", value.textContent);
    fill(cells, matrix(tried === null ? confusion : against(curve.name, confusion.classes, at)));
    fill(readout, tried === null ? "As served: precision" : "Precision",
      ` ${percent(at.precision)} · recall ${percent(at.recall)} · F1 ${ratio(at.f1)}`,
      tried === null && ". Move the threshold to try another.");
    drawCurves(curve, at);
    if (profit) drawProfit(step, at);
  }

  function drawNothing(confusion) {
    const scored = task.served[view.span].n > 0;
    const why = scored ? "A curve needs labels of two classes" : view.unlabelled;
    fill(cells, scored ? matrix(confusion) : empty(why));
    [readout, area, best].forEach((each) => fill(each));
    [roc, precision, profit].forEach((each) => each?.draw({ series: [], empty: why }));
  }

  function drawCurves({ auc, positives, negatives }, at) {
    const all = steps.toReversed();
    const along = ([x, xLabel], [y, yLabel], style, chance) => ({
      heading: (i) => `Threshold ${probability(all[i].threshold)}, ${xLabel} ${ratio(all[i][x])}`,
      x: { ...UNIT, label: xLabel },
      y: { ...UNIT, label: yLabel },
      series: [
        { x: [0, 1], y: chance, colour: "var(--faint)", style: "dashed" },
        { name: yLabel, x: all.map((o) => o[x]), y: all.map((o) => o[y]), colour: colour(0), style },
        dot(at[x], at[y]),
      ],
    });
    const share = positives / (positives + negatives);
    fill(area, "AUC ", html("b", {}, ratio(auc)));
    roc.draw(along(["fallout", "False positive rate"], ["recall", "True positive rate"], "bold", [0, 1]));
    precision.draw(along(["recall", "Recall"], ["precision", "Precision"], "steps", [share, share]));
  }

  // Its axis has the slider's steps, since a rare class's thresholds would all lie at 0.
  function drawProfit(step, at) {
    const gains = steps.map((each) => gain(each, costs));
    const top = gains.lastIndexOf(Math.max(...gains));
    const spell = (i) => probability(steps[i].threshold);
    fill(best, "Best ", html("b", {}, number(gains[top])),
      steps[top].threshold > 1 ? " with no positives" : ` at ${spell(top)}`);
    profit.draw({
      heading: (i) => `Threshold ${spell(i)}`,
      x: { label: "Threshold, in the slider's steps", whole: true, tick: spell },
      y: { label: "Profit per event" },
      series: [
        { name: "Profit", x: [...steps.keys()], y: gains, colour: colour(0), style: "bold" },
        dot(step, gain(at, costs)),
      ],
    });
  }

  const threshold = html("label", { class: "threshold" }, "Threshold", slider, value);
  return {
    node: html("div", { class: "decisions" },
      card("confusion", "Confusion matrix", [reset, chooser], cells, threshold, readout),
      card("roc", "ROC curve", area, roc.node),
      card("precision", "Precision and recall", null, precision.node),
      profit && card("profit", "Profit", best, profit.node)),
    update,
  };
}

const dot = (x, y) => ({ x: [x], y: [y], colour: "var(--ink)", style: "point" });

/** With enough digits to tell apart the scores that crowd near 0 or near 1. */
function probability(p) {
  if (p > 1) return "> 1";
  if (p <= 0.9 || p === 1) return number(p);
  return p.toFixed(Math.min(1 - Math.floor(Math.log10(1 - p)), 16));
}

const rates = (tp, fp, fn, tn) => ({
  tp, fp, fn, tn,
  recall: tp / (tp + fn),
  fallout: fp / (fp + tn),
  precision: tp / (tp + fp),
  f1: (2 * tp) / (2 * tp + fp + fn),
});

/** What each threshold decides, from the lowest up. */
function outcomes({ thresholds, true_positives: tp, false_positives: fp, positives, negatives }) {
  return thresholds
    .map((threshold, i) =>
      ({ threshold, ...rates(tp[i], fp[i], positives - tp[i], negatives - fp[i]) }))
    .reverse();
}

/** What was served for one class against the others. */
function served(name, { classes, cells }) {
  const own = classes.indexOf(name);
  const tp = cells[own][own];
  const [fp, fn] = [total(cells.map((row) => row[own])) - tp, total(cells[own]) - tp];
  return rates(tp, fp, fn, total(cells.flat()) - tp - fp - fn);
}

const gain = ({ tp, fp, fn, tn }, costs) =>
  -(tp * costs.true_positive + fp * costs.false_positive
    + fn * costs.false_negative + tn * costs.true_negative) / (tp + fp + fn + tn);

/** The matrix of one class against the others. Two classes keep their order. */
function against(name, classes, { tp, fp, fn, tn }) {
  if (classes.length === 2 && classes[0] === name) return { classes, cells: [[tp, fn], [fp, tn]] };
  const other = classes.length === 2 ? classes[0] : "the rest";
  return { classes: [other, name], cells: [[tn, fp], [fn, tp]] };
}
