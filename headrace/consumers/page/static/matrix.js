// A confusion matrix, shaded by each cell's share of its row.

import { breakable, html } from "./dom.js";
import { count, percent } from "./format.js";

/** `cells[actual][predicted]` are counts, in the order of `classes`. */
export function matrix({ classes, cells }) {
  const heading = (scope) => (name) => html("th", { scope }, html("span", {}, breakable(name)));
  const row = (counts, actual) => {
    const total = counts.reduce((a, b) => a + b, 0);
    const cell = (amount, predicted) =>
      html("td", {
        class: amount === 0 ? "none" : predicted === actual ? "right" : "wrong",
        title: `${classes[actual]} taken for ${classes[predicted]}: ${count(amount)}`,
        "--share": Math.sqrt(amount / total) || 0,
      }, html("b", {}, count(amount)), html("small", {}, percent(amount / total)));
    return html("tr", {}, heading("row")(classes[actual]), counts.map(cell));
  };
  return html("table", { class: `matrix ${classes.length > 4 ? "dense" : ""}` },
    html("thead", {},
      html("tr", {},
        html("td", { class: "corner" }, "predicted →", html("br"), "actual ↓"),
        classes.map(heading("col")))),
    html("tbody", {}, cells.map(row)));
}
