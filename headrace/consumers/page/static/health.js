// Whether records are moving: the answer in a word, and the figures that follow the polls.

import { count, number, plural, time } from "./format.js";
import { labelTile } from "./labels.js";
import { rejectedTile, tile, total } from "./stream.js";

const [SAMPLES, RATE_SAMPLES, IDLE_SECONDS] = [90, 5, 10];

/** Remembers the last polls. `observe(overview, seconds)` gives what to show after a new one. */
export function health() {
  let samples = [];
  let watchedSince, lastMoved;

  return function observe(overview, now) {
    const { events, lag, waiting, partitions, rejected } = overview;
    const [shards, last] = [partitions.join(), samples.at(-1)];
    const records = events + total(rejected) + total(overview.labels);
    // A shard brings its counts with it when it comes, goes or is restored, which is not movement.
    if (last?.shards !== shards || events < last.events) [samples, watchedSince, lastMoved] = [[], now, null];
    else if (records !== last.records) lastMoved = now;
    const before = samples.slice(-RATE_SAMPLES)[0];
    const rate = before ? (events - before.events) / (now - before.now) : null;
    samples = [...samples, { now, shards, events, records, rate, lag, waiting }].slice(-SAMPLES);
    const history = (field) => samples.map((each) => each[field]).filter(Number.isFinite);

    const clock = overview.clock === null ? "" : `lately dated ${time(overview.clock).slice(0, -3)} UTC`;
    const held = `${partitions.length} of ${plural(overview.partition_count, "shard")}`;
    const partly = partitions.length < overview.partition_count && `in ${held} only`;
    const speed = rate === null || rate >= 10 || rate === 0 ? count(rate) : number(rate);
    const unread = lag === null ? "not known just now" : "records not yet read";
    return {
      activity: activity(overview, lastMoved !== null, now - (lastMoved ?? watchedSince) > IDLE_SECONDS),
      tiles: [
        tile("Throughput", speed, partly || "events a second", history("rate")),
        tile("Events", count(events), partly || clock),
        tile("Lag", count(lag), partly || unread, history("lag")),
        tile("Waiting", count(waiting), partly || "predictions with no label yet", history("waiting")),
        labelTile(overview, partly),
        rejectedTile(overview, partly),
        tile("Keys", count(overview.keys), partly || `${held}, ${plural(overview.workers, "worker")}`),
      ],
    };
  };
}

function activity({ events, lag }, moved, idle) {
  if (idle && lag > 0) return ["warning", "Stalled"];
  if (events === 0) return ["quiet", "Waiting for events"];
  if (idle) return ["quiet", "Idle"];
  return moved ? ["good", "Running"] : ["quiet", "Connected"];
}
