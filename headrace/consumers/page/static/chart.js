// A chart with a legend, whose values are read with the pointer or the arrow keys.

import { empty, fill, html, svg } from "./dom.js";
import { number, round, time } from "./format.js";
import { plot } from "./plot.js";

// Pixels within which a mark is under the cursor, and the most marks that are spelled out.
const [NEAR, NOTES] = [6, 4];

/** A chart, and `draw(spec)` to set what it shows. A spec has:
 *
 *  - `x`, `y`: options for axis.js, with a `label`, and a `format` for the values read;
 *  - `series`: `{ name, colour, style, x, y, low, high }`, where the last four are lists, and a
 *    series with no name is a guide that has no legend and is not read;
 *  - `marks`: `{ x, kind, text }`, the most important first, with `kinds` to name them in the legend;
 *  - `places`: the `x` at which values are read, if not those of the first named series;
 *  - `empty`: what to say while there is nothing to draw.
 *
 *  `hidden` has the names of the series that the reader has hidden. */
export function chart(label, hidden = new Set()) {
  let spec, drawn, cursor = null;

  const canvas = html("div");
  const overlay = html("div", { class: "overlay", "aria-live": "polite" });
  const legend = html("div", { class: "legend" });
  const frame = html("div", {
    class: "frame",
    tabindex: 0,
    role: "group",
    "aria-label": `${label}. The arrow keys read its values.`,
    onpointermove: point,
    onpointerdown: point,
    onpointerleave: (event) => event.pointerType === "mouse" && read(null),
    onblur: () => read(null),
    onkeydown: step,
  }, canvas, overlay);
  new ResizeObserver(() => spec && draw(spec)).observe(frame);

  const shown = () => spec.series.filter((each) => !hidden.has(each.name));
  const named = () => shown().filter((each) => each.name);
  const places = () => spec.places ?? named()[0].x;

  function draw(next) {
    spec = next;
    const { clientWidth: width, clientHeight: height } = frame;
    const hasData = named().some((each) => each.y.some(Number.isFinite));
    drawn = hasData && width ? plot({ ...spec, series: shown() }, width, height) : null;
    canvas.replaceChildren(drawn?.picture ?? empty(spec.empty ?? "Nothing to show"));
    const kinds = new Set(drawn?.marks.map((mark) => mark.kind));
    fill(legend,
      spec.series.filter((each) => each.name).map(toggle),
      Object.entries(spec.kinds ?? {}).map(([kind, name]) =>
        kinds.has(kind) && html("span", {}, html("i", { class: `flag ${kind}` }), name)));
    read(cursor);
  }

  function toggle(series) {
    const onclick = () => {
      hidden.has(series.name) ? hidden.delete(series.name) : hidden.add(series.name);
      draw(spec);
    };
    const pressed = String(!hidden.has(series.name));
    return html("button", { "data-id": series.name, "aria-pressed": pressed, onclick },
      swatch(series), html("span", {}, series.name));
  }

  function point(event) {
    if (!drawn) return;
    const at = event.clientX - frame.getBoundingClientRect().left;
    read(nearest(places().map(drawn.toX), at));
  }

  function step(event) {
    if (!drawn) return;
    const last = places().length - 1;
    const [from, by] = [cursor ?? last + 1, event.shiftKey ? 10 : 1];
    const to = { ArrowLeft: from - by, ArrowRight: from + by, Home: 0, End: last }[event.key];
    if (event.key === "Escape") read(null);
    if (to === undefined) return;
    event.preventDefault();
    read(Math.max(Math.min(to, last), 0));
  }

  function read(index) {
    cursor = index;
    if (index === null || !drawn || index >= places().length) return fill(overlay);
    fill(overlay, reading(spec, named(), places(), index, drawn, frame.clientWidth));
  }

  return { node: html("div", { class: "chart" }, frame, legend), draw };
}

export const swatch = ({ colour, style = "line" }) =>
  html("i", { class: `swatch ${style}`, "--colour": colour });

function nearest(values, target) {
  const distance = (i) => Math.abs(values[i] - target);
  return values.reduce((best, _, i) => (distance(i) <= distance(best) ? i : best), 0);
}

/** The cursor and the box of values at one place. */
function reading({ x, y, heading }, series, places, index, { toX, toY, top, bottom, marks }, width) {
  const at = places[index];
  const spell = (options, value, format) =>
    options.names?.[value] ?? (options.format ?? format)(value);
  const rows = series
    .map((each) => [each, each.x[index] === at ? index : nearest(each.x, at)])
    .filter(([each, i]) => Math.abs(toX(each.x[i]) - toX(at)) < 8 && Number.isFinite(each.y[i]));
  // Between distant values, the cursor cannot come near a mark, so the nearest value speaks for it.
  const near = (mark) => Math.abs(toX(mark.x) - toX(at)) < NEAR || nearest(places, mark.x) === index;
  const notes = [...new Map(marks.filter(near).map((mark) => [mark.text, mark])).values()];
  const title = x.time ? `${time(at)} UTC` : `${x.label ?? ""} ${spell(x, at, round)}`;
  const side = toX(at) > width / 2 ? "before" : "after";
  return [
    svg("svg", { width, height: bottom + 4 },
      svg("path", { class: "cursor", d: `M${toX(at)},${top}V${bottom}` }),
      rows.map(([each, i]) =>
        svg("circle", { cx: toX(each.x[i]), cy: toY(each.y[i]), r: 3.5, "--colour": each.colour }))),
    html("div", { class: `tooltip ${side}`, "--at": `${toX(at)}px` },
      html("strong", {}, heading?.(index) ?? title),
      notes.slice(0, NOTES).map((mark) =>
        html("p", {}, html("i", { class: `flag ${mark.kind}` }), html("span", {}, mark.text))),
      notes.length > NOTES && html("p", { class: "note" }, `and ${notes.length - NOTES} more`),
      rows.map(([each, i]) => [
        html("p", {}, swatch(each), html("span", {}, each.name),
          html("b", {}, spell(y, each.y[i], number))),
        Number.isFinite(each.low?.[i]) &&
          html("p", {}, swatch({ ...each, style: "band" }), html("span", {}, each.band),
            html("b", {}, `${number(each.low[i])} to ${number(each.high[i])}`)),
      ])),
  ];
}
