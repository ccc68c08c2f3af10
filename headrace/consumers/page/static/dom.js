// Builds elements. A string is always a text node, so users' text never becomes markup.

/** An HTML element. `on…` attributes are listeners, and `--…` ones are CSS variables. */
export const html = (tag, attributes = {}, ...children) =>
  dress(document.createElement(tag), attributes, children);

/** The same for SVG. */
export const svg = (tag, attributes = {}, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function dress(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (absent(value)) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const absent = (value) => value == null || value === false;
const present = (children) => children.flat(Infinity).filter((child) => !absent(child));

/** Replace a node's children unless they are the same, so a selection outlives a refresh.
 *  Focus goes back to the element that has the same `data-id`. */
export function fill(node, ...children) {
  const next = dress(node.cloneNode(false), {}, children);
  if (next.isEqualNode(node)) return;
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.id;
  node.replaceChildren(...next.childNodes);
  const controls = [...node.querySelectorAll("[data-id]")];
  controls.find((control) => control.dataset.id === focused)?.focus({ preventScroll: true });
}

/** A name that wraps after its underscores and dots, sooner than within a word. */
export const breakable = (name) =>
  name.split(/(?<=[_.,])/).map((word, i) => [i > 0 && html("wbr"), word]);

export const part = (id) => document.getElementById(id);

/** A titled box. `name` is a fixed word for the style sheet. */
export const card = (name, title, aside, ...children) =>
  html("section", { class: `card ${name}` },
    html("header", {}, html("h3", {}, title), aside),
    children);

export const note = (...children) => html("p", { class: "note" }, children);
export const empty = (text) => html("p", { class: "empty" }, text);

/** A table. A heading that starts with ">" is over numbers. */
export function table(headings, rows) {
  const align = (column) => (headings[column].startsWith(">") ? "number" : null);
  const heading = (text, column) =>
    html("th", { scope: "col", class: align(column) }, text.replace(/^>/, ""));
  const row = (cells) =>
    html("tr", {}, cells.map((cell, column) => html("td", { class: align(column) }, cell)));
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map(heading))),
    html("tbody", {}, rows.map(row)));
}

/** A bar as long as `share` of its box. */
export const bar = (share, colour) =>
  html("span", { class: "bar", "--share": Math.min(Math.abs(share) || 0, 1), "--colour": colour });
