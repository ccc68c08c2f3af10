// Places values along an axis, and chooses its ticks.

import { round, time } from "./format.js";

const [MINUTE, HOUR, DAY, MONTH] = [60, 3600, 86400, 2629800];
const TIME_STEPS = [
  ...[1, 5, 15, 30],
  ...[1, 5, 15, 30].map((n) => n * MINUTE),
  ...[1, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 4, 7, 14].map((n) => n * DAY),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600].map((n) => n * MONTH),
];

/** The domain and `[value, text]` ticks of an axis that has room for about `room` of them.
 *
 *  `options` are `min` and `max` (else the values decide), `time` for epoch seconds, `names` for
 *  the categories at 0, 1, 2…, `tick` to format ticks, `whole` to keep them whole numbers, and
 *  a `margin` around the values, as a share of their range. */
export function axis(options, values, room) {
  const { names, tick = round } = options;
  if (names) {
    const every = Math.ceil(names.length / (2 * room));
    const ticks = names.map((name, i) => [i, name]).filter(([i]) => i % every === 0);
    return { low: -0.4, high: names.length - 0.6, ticks };
  }
  let low = options.min ?? values.reduce((a, b) => Math.min(a, b));
  let high = options.max ?? values.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) * (options.margin ?? 0);
  [low, high] = [options.min ?? low - margin, options.max ?? high + margin];
  if (high - low <= Math.abs(high) * 1e-12) {
    const width = options.time ? 1 : Math.abs(high) / 10 || 1;
    [low, high] = [options.min ?? low - width, high + width];
  }
  if (options.time) return { low, high, ticks: timeTicks(low, high, room) };
  // One tick alone gives no scale, so there is always room for two.
  const stepFor = (ticks) => Math.max(roundStep((high - low) / ticks), options.whole ? 1 : 0);
  const step = stepFor(multiples(stepFor(room), low, high).length > 1 ? room : 4);
  return { low, high, ticks: multiples(step, low, high).map((value) => [value, tick(value)]) };
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => factor * power * 1.3 >= rough);
}

function multiples(step, low, high) {
  const first = Math.ceil(low / step - 1e-9);
  const length = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => (first + i) * step);
}

function timeTicks(low, high, room) {
  const rough = (high - low) / room;
  const step = TIME_STEPS.find((each) => each >= rough) ?? roundStep(rough / MONTH) * MONTH;
  const spell = (seconds, parts) =>
    new Date(seconds * 1000).toLocaleDateString("en", { timeZone: "UTC", ...parts });
  if (step >= MONTH) {
    return multiples(Math.round(step / MONTH), low / MONTH - 1, high / MONTH + 1)
      .map((month) => Date.UTC(1970, month) / 1000)
      .filter((seconds) => seconds >= low && seconds <= high)
      .map((seconds) => [seconds, spell(seconds, { month: "short", year: "numeric" })]);
  }
  return multiples(step, low, high).map((seconds) => [
    seconds,
    seconds % DAY === 0
      ? spell(seconds, { month: "short", day: "numeric" })
      : time(seconds).slice(11, step < MINUTE ? 19 : 16),
  ]);
}
