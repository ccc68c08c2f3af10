// What became of the labels that came apart from their events.

import { card, fill, html, table } from "./dom.js";
import { count, plural } from "./format.js";
import { tile, total } from "./stream.js";

const OF_LABELS = {
  held: "Their events have not come. They wait for them, but their ids or keys may be wrong.",
  unclaimed: "No shard has found their events so far. Their ids or keys may be wrong.",
  unmatched: "They waited for their events, which never came.",
  wrong_partition: "They have a key that no event has had.",
  duplicate: "Their events had labels already.",
  late: "They came after their predictions had expired.",
  ambiguous: "They have no key, and several keys have used their ids.",
  dropped: "There was no room for them or for their predictions to wait.",
};
const OUTCOMES = {
  matched: "They met their predictions, and were learned.",
  ...OF_LABELS,
  defaulted: "Predictions that waited in vain, and were given the default label.",
  expired: "Predictions that had no label in time.",
  overflow: "Predictions that had no room to wait.",
  repeated_id: "Predictions whose id was taken by a newer event.",
  no_reading: "Forecasts with no reading near their time.",
};

const outcomes = ({ labels, held, unclaimed }) => ({ ...labels, held, unclaimed });

/** How many labels have taught nothing. Those with an unknown key are among the held at first. */
function unused(overview) {
  const counts = { ...outcomes(overview), wrong_partition: 0 };
  return total(Object.keys(OF_LABELS).map((name) => counts[name] ?? 0));
}

/** What to say where scores would be, while there are none. */
export function unlabelled(overview) {
  if (unused(overview) && !overview.labels.matched) {
    return `${plural(unused(overview), "label")} came, and none has met a prediction`;
  }
  return overview.finished ? "No label was scored" : "Waiting for labels";
}

export function labelTile(overview, detail) {
  const amount = unused(overview);
  const link = html("a", { href: "#labels" }, `matched, and ${count(amount)} not`);
  const { matched = 0 } = overview.labels;
  return matched + amount > 0 &&
    tile("Labels", count(matched), detail || (amount ? link : "matched to predictions"));
}

export function labelCard() {
  const body = html("div", { class: "scroll" });
  const node = card("labels", html("span", { id: "labels" }, "What became of the labels"), null, body);

  function update(overview) {
    const counts = outcomes(overview);
    const rows = Object.entries(OUTCOMES).filter(([name]) => counts[name]).map(([name, meaning]) => [
      html("span", { class: "badge" }, name),
      html("span", { class: "reason" }, meaning),
      count(counts[name]),
    ]);
    node.hidden = !rows.length;
    fill(body, table(["Outcome", "Meaning", ">Count"], rows));
  }

  return { node, update };
}
