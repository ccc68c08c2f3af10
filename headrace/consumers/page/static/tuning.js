// What `tune` found for a task: the winner, the error against each setting, and every trial.

import { breakable, card, html, note, table } from "./dom.js";
import { figure } from "./figure.js";
import { METRICS, count, number, plural } from "./format.js";
import { problems } from "./stream.js";
import { section } from "./tasks.js";

const spell = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** `search` has the parts' sizes, and `found` is one of its tasks. */
export function tuning(search, found) {
  const { task, metric, best, tie, trials, curves } = found;
  const [heading, usual] = METRICS[metric] ?? [metric, number];
  // Three decimals would show good models' losses alike, as 0.000.
  const format = metric === "log_loss" ? number : usual;
  const setting = (name) => name.replace(`tasks.${task}.`, "").replace(/^models\./, "");
  const listed = (settings) =>
    Object.entries(settings)
      .filter(([name]) => !/^tasks\..*\.models\./.test(name) || name.startsWith(`tasks.${task}.`))
      .map(([name, value]) => `${setting(name)} = ${spell(value)}`);

  // Settings are tried at uneven steps and need not be numbers, so the axis lists them.
  const curve = ({ setting: name, model, values, learned, validation, spread, apart, chosen }) => {
    const x = values.map((_, i) => i);
    const shifted = (sign) =>
      validation.map((y, i) => (y === null || spread[i] === null ? null : y + sign * spread[i]));
    const band = spread && { low: shifted(-1), high: shifted(1), band: "spread" };
    const winner = { name: "winner", style: "halo", colour: "var(--good)" };
    return figure({
      title: setting(name),
      aside: [
        `${heading} of ${model}`,
        apart.some((others) => Object.keys(others).length) && "other settings vary too",
        chosen === null && "a tie",
      ].filter(Boolean).join("; "),
      x: { names: values.map(spell) },
      y: { format },
      series: [
        { name: "validation", style: "knots", x, y: validation, ...band },
        { name: "already learned", style: "knots", x, y: learned },
        ...(chosen === null ? [] : [{ ...winner, x: [chosen], y: [validation[chosen]] }]),
      ],
    });
  };

  const folded = search.folds > 1;
  const trial = (each) => [
    html("span", { class: "trial" },
      html("b", {}, breakable(each.model)),
      each.chosen && html("span", { class: "badge champion" }, "winner"),
      html("span", { class: "tried" }, breakable(listed(each.settings).join(", ") || "as written"))),
    ...[each.learned, each.validation, ...(folded ? [each.spread] : [])].map(format),
  ];
  const headings = ["Model and settings", ">Already learned", ">Validation", ">Spread"];
  return section(`Tuning ${task}`, null,
    html("div", {}, problems([
      tie && "There is no winner: validation cannot tell the trials apart.",
      ...found.warnings,
    ].filter(Boolean))),
    html("div", { class: "cards" },
      card("winner", tie ? "Result" : "Winner", note(heading), outcome(search, found, format)),
      card("settings", tie ? "Settings, kept in a tie" : "The winner's settings", null,
        html("div", { class: "rules scroll" },
          listed(best).map((line) => html("p", {}, breakable(line))),
          !Object.keys(best).length && "The pipeline as written"))),
    curves.length > 0 && html("div", { class: "cards settings-curves" }, curves.map(curve)),
    card("trials", plural(trials.length, "trial"), note(heading),
      html("div", { class: "scroll" }, table(headings.slice(0, folded ? 4 : 3), trials.map(trial)))));
}

/** The three figures side by side with what each was measured on, and what they say. */
function outcome({ split, folds }, found, format) {
  const row = (part, events, own, baseline) =>
    [part, count(events), html("b", {}, format(own)), format(baseline)];
  const inFolds = folds > 1 ? ` The validation figures are means over ${folds} folds.` : "";
  return [
    html("div", { class: "scroll" },
      table(["Part", ">Events", found.tie ? ">Served" : ">Winner", `>${found.baseline_name}`], [
        row("Already learned", split.validation, found.learned, null),
        row("Validation", split.validation, found.validation, found.baseline_validation),
        row("Test", split.test, found.test, found.baseline),
      ])),
    html("p", { class: "fit" }, found.fit),
    note("The figures are those of what was served. ",
      `The first ${plural(split.train, "event")} only train. Already learned is the validation `,
      `part again, after learning it.${inFolds}`),
  ];
}
