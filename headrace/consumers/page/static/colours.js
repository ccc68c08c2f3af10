// One colour for each model, the same in every task and chart.

const PALETTE = 8;

/** The nth colour: the style sheet's own, then hues a golden angle apart. */
export const colour = (n) =>
  n < PALETTE ? `var(--colour-${n})` : `oklch(64% 0.13 ${(n * 137.5) % 360})`;

/** A function from a model's name to the colour and style of its line. */
export function looks({ tasks }) {
  const everyModel = tasks.flatMap((task) => task.models.map((model) => model.name));
  const baselines = [...new Set(tasks.flatMap((task) => task.baselines))];
  const names = [...new Set(everyModel)].filter((name) => !baselines.includes(name));
  return (name) => {
    if (name === "served") return { colour: "var(--ink)", style: "glow" };
    if (name === baselines[0]) return { colour: "var(--faint)", style: "dashed" };
    if (baselines.includes(name)) {
      return { colour: colour(names.length + baselines.indexOf(name) - 1), style: "dashed" };
    }
    return { colour: colour(names.indexOf(name)), style: "line" };
  };
}
