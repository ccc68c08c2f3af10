// One key's labels against what was predicted for them, and the keys that are predicted worst.

import { chart } from "./chart.js";
import { colour } from "./colours.js";
import { bar, card, empty, fill, html, table } from "./dom.js";
import { count, number, percent } from "./format.js";

const keyName = (key) => key || "(no key)";

export function trace({ name }, index, chooseKey) {
  const { node, draw } = chart(`Actual and predicted ${name}`);
  const choices = html("datalist", { id: `keys-${index}` });
  const input = html("input", {
    type: "search",
    list: choices.id,
    autocomplete: "off",
    spellcheck: "false",
    onchange: () => {
      chooseKey(input.value || null);
      input.value = "";
    },
  });
  const chooser = html("label", { class: "note" }, "Key ", input, choices);
  const title = html("span", {}, "Actual and predicted");

  function update(task, { key }) {
    fill(title, "Actual and predicted", task.horizon && `, ${task.horizon} ahead`);
    const shown = task.traces.find((each) => each.key === key) ?? (key === null && task.traces[0]);
    input.placeholder = keyName(key ?? shown?.key);
    chooser.hidden = key === null && !shown?.key && task.keys.length < 2;
    fill(choices, task.keys.map((value) => html("option", { value })));
    const missing = key === null ? "Waiting for labels" : `No recent labels are kept for the key ${key}`;
    draw(shown ? spec(task, shown) : { series: [], empty: missing });
  }

  return { node: card("trace", title, chooser, node), update };
}

function spec({ interval, classes }, { timed, x, actual, predicted, low, high }) {
  const band = `${count(100 * interval)}% interval`;
  const guesses = (name, tint, right) => ({
    name, colour: colour(tint), style: "halo", x,
    y: predicted.map((guess, i) => ((guess === actual[i]) === right ? guess : null)),
  });
  return {
    x: timed ? { time: true } : { label: "Labels, counted from the last", whole: true },
    y: classes.length ? { names: classes } : {},
    series: [
      ...(classes.length
        ? [guesses("right prediction", 0, true), guesses("wrong prediction", 1, false)]
        : [{ name: "predicted", colour: colour(0), x, y: predicted, low, high, band }]),
      { name: "actual", colour: "var(--ink)", style: "dots", x, y: actual },
    ],
  };
}

export function worstKeys({ kind }, index, chooseKey) {
  const body = html("div", { class: "scroll" });
  const [heading, format] = kind === "regression" ? ["MAE", number] : ["Wrong", percent];
  const node = card("worst", "Worst keys", null, body);

  function update({ worst, keys, traces }, { key }) {
    const button = (each) =>
      html("button", {
        "data-id": each.key,
        "aria-pressed": String(each.key === (key ?? traces[0]?.key)),
        title: each.key,
        onclick: () => chooseKey(each.key),
      }, keyName(each.key));
    const row = (each) =>
      [button(each), count(each.n), format(each.error), bar(each.error / worst[0].error)];
    node.hidden = keys.length === 1;
    fill(body, worst.length
      ? table(["Key", ">Labels", `>${heading}`, ""], worst.map(row))
      : empty("Waiting for labels"));
  }

  return { node, update };
}
