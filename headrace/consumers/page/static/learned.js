// What a model has learned: each feature's effect, and a tree's branches, weights or levels.

import { swatch } from "./chart.js";
import { bar, breakable, card, fill, html, note, table } from "./dom.js";
import { count, number, percent, plural, round } from "./format.js";

const OPEN_DEPTH = 4;
const MEANING = "An effect is how far a prediction moves, on average, when the feature is taken from another event.";

export function learned({ model, served, effects, rules, weights, levels, omitted, note: remark }, look, aside) {
  const title = html("span", { class: "model" }, swatch(look), `What ${model} learned`);
  return card("learned", title, [served && html("span", { class: "badge" }, "champion"), note(aside)],
    effects && effectTable(effects, look.colour),
    html("div", { class: "scroll" },
      rules.length > 0 && html("div", { class: "tree" }, branches(rules, 0)),
      weights.length > 0 && weightTable(weights),
      levels.length > 0 &&
        table(["Key", ">Level"], levels.map(([key, level]) => [key, number(level)]))),
    html("footer", {}, omitted > 0 && note(`${count(omitted)} more are left out.`), note(remark)));
}

/** The live page's panel. It appears once a worker has ranked the champion's features. */
export function matters() {
  const [aside, body] = [note(), html("div")];
  const node = card("learned matters", "What matters", aside, body);
  function update({ effects }, view) {
    node.hidden = !effects;
    if (!effects) return;
    fill(aside, `to ${effects.model}`);
    fill(body, effectTable(effects, view.look(effects.model).colour));
  }
  return { node, update };
}

function effectTable({ features, total, events, omitted }, colour) {
  if (total === 0) return note("No feature moves its predictions.");
  const row = ([name, effect]) =>
    [breakable(name), number(effect), percent(effect / total), bar(effect / features[0][1], colour)];
  const rest = omitted > 0 ? ` ${count(omitted)} smaller ones are left out.` : "";
  return [
    html("div", { class: "scroll effects" }, table(["Feature", ">Effect", ">Share", ""], features.map(row))),
    note(`${MEANING} Measured on ${plural(events, "recent event")}.${rest}`),
  ];
}

const spelled = ({ feature, operator, value }) =>
  `${feature} ${operator} ${typeof value === "string" ? value : round(Number(value.toPrecision(6)))}`;

function outcome({ value, labels, class: name }) {
  const said = name === null ? number(value) : `P(${name}) = ${percent(value)}`;
  return [html("b", {}, said), `, from ${plural(labels, "label")}`];
}

/** Rules that share their first `depth` conditions, nested by the conditions that follow. */
function branches(rules, depth) {
  const groups = Map.groupBy(rules, (rule) => JSON.stringify(rule.conditions[depth]));
  return [...groups.values()].map(([rule, ...others]) =>
    others.length === 0
      ? html("p", {}, rule.conditions.slice(depth).map(spelled).join(" and ") || "always", " → ", outcome(rule))
      : html("details", { open: depth < OPEN_DEPTH },
        html("summary", {}, spelled(rule.conditions[depth])),
        html("div", {}, branches([rule, ...others], depth + 1))));
}

/** Weights in different units cannot be compared, so they get no bars. */
const weightTable = (weights) =>
  html("div", { class: "weights" },
    table(["Term", ">Weight"], weights.map(([name, weight]) => [name, number(weight)])));
