// Numbers and times as people read them. What is undefined is a dash, never 0.

function formatter(options) {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value).replace("-", "−") : "–");
}

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const ratio = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
const hundredths = (digits) => formatter({ style: "percent", minimumFractionDigits: digits });
const [coarsePercent, finePercent] = [hundredths(1), hundredths(2)];
export const percent = (share) => (share > 0 && share < 0.0005 ? "< 0.1%" : coarsePercent(share));

const digits = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const moreDigits = formatter({ minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
const exact = formatter({ maximumSignificantDigits: 10 });
const scientific = formatter({ notation: "scientific", maximumSignificantDigits: 3 });
const extreme = (size) => size >= 1e9 || (size > 0 && size < 1e-4);

/** A measurement of any magnitude. */
export function number(value) {
  const size = Math.abs(value);
  if (value === 0) return "0";
  if (extreme(size)) return scientific(value);
  return (size >= 1000 ? count : size >= 1 ? moreDigits : digits)(value);
}

/** A round number, with no digit that it does not need. */
export const round = (value) => (extreme(Math.abs(value)) ? scientific : exact)(value + 0);

/** Epoch seconds as `2022-01-31 23:59:59`, in UTC. */
export function time(seconds) {
  const text = new Date(seconds * 1000).toJSON();
  return text ? text.slice(0, -5).replace("T", " ") : "–";
}

/** Seconds in their largest whole unit. */
export function duration(seconds) {
  const [size, unit] = seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : [3600, "h"];
  return `${count(Math.floor(seconds / size))} ${unit}`;
}

export const plural = (amount, word) => `${count(amount)} ${word}${amount === 1 ? "" : "s"}`;

/** Each metric's heading and format, under its name in the summary. */
export const METRICS = {
  mae: ["MAE", number],
  mse: ["MSE", number],
  rmsle: ["RMSLE", number],
  rmse: ["RMSE", number],
  r2: ["R²", (value) => (value < -99 ? "< −99" : ratio(value))],
  accuracy: ["Accuracy", finePercent],
  f1: ["F1", ratio],
  roc_auc: ["AUC", ratio],
  balanced_accuracy: ["Balanced accuracy", finePercent],
  average_precision: ["Average precision", ratio],
  log_loss: ["Log loss", ratio],
};
