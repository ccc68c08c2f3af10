// A card with a chart whose data does not change.

import { chart } from "./chart.js";
import { colour } from "./colours.js";
import { breakable, card, note } from "./dom.js";

/** A spec (see chart.js) with a `title`. Dots are in ink, and other series take a colour each. */
export function figure({ title, aside, series, ...spec }) {
  const { node, draw } = chart(title);
  const lines = series.filter((each) => each.style !== "dots");
  const tint = (each) => (each.style === "dots" ? "var(--ink)" : colour(lines.indexOf(each)));
  draw({ ...spec, series: series.map((each) => ({ colour: tint(each), ...each })) });
  return card("figure", breakable(title), note(aside), node);
}
