// Anomaly tasks: their counts, and a card for each episode with the values around its start.

import { colour } from "./colours.js";
import { card, empty, html, note } from "./dom.js";
import { count, number, percent, plural, time } from "./format.js";
import { plot } from "./plot.js";
import { partial, tile } from "./stream.js";
import { section } from "./tasks.js";

const [WIDTH, HEIGHT] = [380, 150];
// These kinds are about how a field moves, so its value may be just the expected one.
const MOVEMENTS = ["variance", "shape"];

export const anomalies = (overview) =>
  overview.anomalies.map((task) =>
    section(task.name,
      html("span", { class: "note" }, task.frozen ? "anomaly, frozen " : "anomaly ",
        partial(task.shards, overview.partition_count)),
      html("dl", { class: "tiles" }, tiles(task)),
      task.episodes.length > 0
        ? html("div", { class: "episodes" }, task.episodes.map(episode))
        : empty(task.learning === task.keys ? "Learning what is normal" : "No key has misbehaved")));

function tiles({ open, alerts, anomalous, keys, learning, scores }) {
  return [
    tile("Open episodes", count(open), `among ${plural(keys, "key")}`),
    tile("Alerts", count(alerts), `${plural(anomalous, "event")} in episodes`),
    tile("Still learning", count(learning), "keys too new to judge"),
    scores && [
      tile("Precision", percent(scores.precision), `${plural(scores.false_alerts, "false alert")}`),
      tile("Recall", percent(scores.recall), `${count(scores.found)} of ${plural(scores.faults, "fault")} found`),
      tile("Time to detection", number(scores.events_to_detection), "events, on average"),
    ],
  ];
}

function fault({ value, expected, kind }) {
  if (kind === "silent") return "stopped coming";
  if (kind === "stuck") return `stayed at ${number(value)}`;
  if (MOVEMENTS.includes(kind)) return `moved unusually, at ${number(value)}`;
  return `was ${number(value)}, expected ${number(expected)}`;
}

function episode({ key, since, events, ended, reasons, values, onset }) {
  const sentence = (reason) => reason.field === null
    ? note("It stopped reporting.")
    : note(html("b", {}, reason.field), ` ${fault(reason)} (${reason.kind})`);
  return card(ended ? "episode" : "episode open", key || "The stream",
    html("span", { class: "badge" }, ended ?? "open"),
    reasons.map(sentence),
    values.length > 0 && picture(values, onset),
    note(since !== null && `Since ${time(since)} UTC`, since !== null && events > 0 && ", ",
      events > 0 && plural(events, "event")));
}

function picture(values, onset) {
  const part = (from, to, tint) => {
    const y = values.slice(from, to);
    return { x: y.map((_, i) => from + i - onset), y, colour: tint };
  };
  const series = [part(0, onset, colour(0)), part(Math.max(onset - 1, 0), values.length, "var(--bad)")];
  const x = { label: "events from the alert", whole: true };
  return plot({ x, y: {}, series }, WIDTH, HEIGHT).picture;
}
