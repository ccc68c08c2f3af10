// What came in: headline figures, problems, and the records that could not be used.

import { card, empty, fill, html, svg, table } from "./dom.js";
import { count, percent } from "./format.js";

export const total = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

/** A headline figure, with a sparkline of its `history`. */
export const tile = (title, figure, detail, history = []) =>
  html("div", { class: "tile" },
    html("dt", {}, title),
    html("dd", {}, html("b", {}, figure), history.length > 1 && sparkline(history)),
    html("dd", { class: "note" }, detail));

function sparkline(values) {
  const top = Math.max(...values) || 1;
  const points = values.map((value, i) => `${i},${(1 - value / top).toFixed(3)}`).join("L");
  const viewBox = `0 0 ${values.length - 1} 1`;
  return svg("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "under", d: `M0,1L${points}V1Z` }),
    svg("path", { d: `M${points}` }));
}

export function rejectedTile({ events, rejected }, detail) {
  const amount = total(rejected);
  const link = html("a", { href: "#rejections" }, `${percent(amount / (amount + events))} of records`);
  const none = events ? "every record was usable" : "no event has come";
  return tile("Rejected", count(amount), detail || (amount ? link : none));
}

/** A badge for figures that leave shards out. */
export const partial = (shards, all) =>
  shards < all && html("span", { class: "badge partial" }, `${shards} of ${all} shards`);

export const problems = (sentences) =>
  sentences.map((sentence) => html("p", { class: "problem" }, sentence));

/** The list keeps its box from one `update(overview)` to the next, and so its place. */
export function rejectionCard() {
  const [aside, body] = [html("p", { class: "note" }), html("div", { class: "scroll" })];
  const row = (each) => [
    html("span", { class: "badge" }, each.kind),
    html("span", { class: "reason" }, each.reason),
    each.source,
    each.partition,
    each.offset,
  ];

  function update({ rejected, rejections: recent }) {
    fill(aside, Object.entries(rejected).map(([kind, n]) => `${count(n)} ${kind}`).join(" · "));
    fill(body, recent.length
      ? table(["Kind", "Reason", "Source", ">Partition", ">Offset"], recent.map(row))
      : empty("No record has been rejected"));
  }

  const title = html("span", { id: "rejections" }, "Recent rejections");
  return { node: card("rejections", title, aside, body), update };
}

export function rejections(overview) {
  const { node, update } = rejectionCard();
  update(overview);
  return node;
}
