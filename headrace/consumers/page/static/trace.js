// One key's labels against what was predicted for them, and the keys that are predicted worst.

import { address, sectionOf } from "./address.js";
import { chart } from "./chart.js";
import { colour } from "./colours.js";
import { bar, card, empty, fill, html, table } from "./dom.js";
import { count, number, percent } from "./format.js";

const keyName = (key) => key || "(no key)";

const choose = (task, key) => address.choose({ key }, sectionOf(task));

export function trace(task, index) {
  const { node, draw } = chart(`Actual and predicted ${task.name}`);
  const choices = html("datalist", { id: `keys-${index}` });
  let chosen;
  const input = html("input", {
    type: "text",
    list: choices.id,
    autocomplete: "off",
    spellcheck: "false",
    onchange: () => {
      // Spaces come with a pasted key, unless they are known to be part of it.
      input.value = task.keys.includes(input.value) ? input.value : input.value.trim();
      choose(task, input.value || null);
    },
  });
  const clear = html("button", { class: "link", onclick: () => choose(task, null) }, "Clear");
  const chooser = html("div", { class: "chooser" },
    html("label", { class: "note" }, "Key", input, choices), clear);
  const title = html("span", {}, "Actual and predicted");

  function update(next, { key, asking, unlabelled }) {
    task = next;
    fill(title, "Actual and predicted", task.horizon && `, ${task.horizon} ahead`);
    const shown = key === null ? !asking && task.traces[0] : task.traces.find((t) => t.key === key);
    if (key !== chosen) [chosen, input.value] = [key, key ?? ""];
    input.placeholder = shown ? keyName(shown.key) : "";
    input.style.setProperty("--letters", Math.max(input.placeholder.length, input.value.length));
    clear.hidden = key === null;
    chooser.hidden = key === null && !shown?.key && task.keys.length < 2;
    fill(choices, task.keys.map((value) => html("option", { value })));
    const missing = key === null ? unlabelled : `No recent labels are kept for the key ${key}`;
    draw(shown ? spec(task, shown) : { series: [], empty: asking ? "Asking the server…" : missing });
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

/** The rows are held while a mouse is over them, so that a click lands on the key it was aimed at. */
export function worstKeys({ kind }) {
  const [heading, format] = kind === "regression" ? ["MAE", number] : ["Wrong", percent];
  let latest, shown, held = false;
  const hold = (state) => (event) => {
    held = state && event.pointerType === "mouse" && shown?.length > 0;
    if (!held && event.pointerType === "mouse") update(...latest);
    fill(aside, held && !latest[1].finished && "held while you point");
  };
  const body = html("div", { class: "scroll", onpointerenter: hold(true), onpointerleave: hold(false) });
  const aside = html("span", { class: "note" });
  const node = card("worst", "Worst keys", aside, body);

  function update(task, view) {
    latest = [task, view];
    if (!held) shown = task.worst;
    const button = (each) =>
      html("button", {
        "data-id": each.key,
        "aria-pressed": String(each.key === (view.key ?? task.traces[0]?.key)),
        onclick: () => choose(task, each.key),
      }, keyName(each.key));
    const row = (each) =>
      [[button(each), bar(each.error / shown[0].error)], count(each.n), format(each.error)];
    node.hidden = task.keys.length === 1;
    fill(body, shown.length
      ? table(["Key", ">Labels", `>${heading}`], shown.map(row))
      : empty(view.unlabelled));
  }

  return { node, update };
}
