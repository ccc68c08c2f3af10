// Draws a chart's axes and series as SVG.

import { axis } from "./axis.js";
import { svg } from "./dom.js";
import { shortened, widthOf } from "./ticks.js";

const [TOP, RIGHT] = [14, 12];
// The share of a chart's width that the names beside it may take.
const NAMES = 0.35;
// A line breaks at a step in time that is this many usual steps, and this share of the axis.
const [GAP_STEPS, GAP_SHARE] = [20, 0.02];

/** An axis's ticks. Names are shortened to `room` pixels, and numbers never. */
function fitted({ names }, { ticks }, room) {
  const short = names && shortened(names, room);
  return names ? ticks.map(([value]) => [value, short[value]]) : ticks;
}

/** The picture of a spec (see chart.js), with the functions from values to its pixels. */
export function plot({ x, y, series, marks = [] }, width, height) {
  const values = (...fields) =>
    series.flatMap((each) => fields.flatMap((field) => each[field] ?? [])).filter(Number.isFinite);
  const bottom = height - (x.label ? 38 : 22);
  const ys = axis({ margin: 0.04, ...y }, values("y", "low", "high"), (bottom - TOP) / 36);
  const yTicks = fitted(y, ys, NAMES * width);
  const left = 10 + Math.max(0, ...yTicks.map(([, label]) => widthOf(label))) + (y.label ? 18 : 0);
  const right = width - RIGHT;
  const xs = axis(x, values("x"), Math.max((right - left) / (x.time ? 72 : 60), 2));
  const toX = (value) => left + ((value - xs.low) / (xs.high - xs.low)) * (right - left);
  // Values far off the chart are drawn just off it: browsers drop paths with huge coordinates.
  const toY = (value) =>
    Math.max(bottom - ((value - ys.low) / (ys.high - ys.low)) * (bottom - TOP), -10 * height);

  const text = (attributes, content) => svg("text", attributes, content);
  const area = { x: 0, y: TOP - 4, width, height: bottom - TOP + 8 };
  const visibleMarks = marks.filter((mark) => mark.x >= xs.low && mark.x <= xs.high);
  const viewBox = `0 0 ${width} ${height}`;
  const leastGap = x.time ? GAP_SHARE * (xs.high - xs.low) : Infinity;
  const picture = svg("svg", { class: "plot", width, height, viewBox, "aria-hidden": "true" },
    yTicks.map(([value, label]) => [
      svg("path", { class: "grid", d: `M${left},${Math.round(toY(value)) + 0.5}H${right}` }),
      text({ class: "end", x: left - 8, y: toY(value) + 4 }, label),
    ]),
    fitted(x, xs, (right - left) / xs.ticks.length - 6).map(([value, label]) => {
      const half = widthOf(label) / 2;
      return text({ x: Math.max(Math.min(toX(value), width - half), half), y: bottom + 17 }, label);
    }),
    x.label && text({ x: (left + right) / 2, y: height - 3 }, x.label),
    y.label && text({ transform: `translate(10,${(TOP + bottom) / 2}) rotate(-90)` }, y.label),
    // The most important mark is drawn last, so that no other hides it.
    visibleMarks.toReversed().map((mark) =>
      svg("g", { class: `mark ${mark.kind}`, transform: `translate(${toX(mark.x)},0)` },
        svg("path", { class: "stem", d: `M0,${TOP - 4}V${bottom}` }),
        svg("path", { class: "head", d: "M-4,2H4L0,9Z" }))),
    svg("svg", { ...area, viewBox: Object.values(area).join(" ") },
      series.map((each) => shape(each, stretches(each.x, leastGap), toX, toY))));
  return { picture, toX, toY, top: TOP, bottom, marks: visibleMarks };
}

/** The indexes of `x`, in stretches that no long gap interrupts. */
function stretches(x, leastGap) {
  const steps = x.slice(1).map((at, i) => at - x[i]);
  const sorted = steps.filter((step) => step > 0).sort((a, b) => a - b);
  const gap = Math.max(leastGap, GAP_STEPS * sorted[sorted.length >> 1]);
  const found = [[]];
  x.forEach((_, i) => (steps[i - 1] > gap ? found.push([i]) : found.at(-1).push(i)));
  return found;
}

function shape({ x, y, low, high, style = "line", colour }, parts, toX, toY) {
  const points = (values, indexes) => indexes.filter((i) => Number.isFinite(values[i]))
    .map((i) => `${toX(x[i]).toFixed(1)},${toY(values[i]).toFixed(1)}`);
  const step = (point) => point.replace(/(.*),(.*)/, "V$2H$1");
  const join = ([first, ...rest]) =>
    first ? `M${first}${rest.map(style === "steps" ? step : (point) => `L${point}`).join("")}h0` : "";
  const dots = (part) => points(y, part).map((point) => `M${point}h0`).join("");
  const line = (part) => join(points(y, part));
  const band = (part) => join([...points(low, part), ...points(high, part).reverse()]);
  const path = (kind, draw) =>
    svg("path", { class: `series ${kind}`, d: parts.map(draw).join(""), "--colour": colour });
  return [
    low && path("band", band),
    path(style, ["dots", "halo", "point"].includes(style) ? dots : line),
    style === "knots" && path("point", dots),
  ];
}
