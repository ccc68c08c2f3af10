// Measures the text of ticks, and shortens names without making two of them alike.

const SIZE = 11;
const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `${SIZE}px ${getComputedStyle(document.body).fontFamily}`;

export const widthOf = (text) => Math.ceil(ruler.measureText(text).width);

/** The names within `room` pixels. Each keeps its start, and the word that tells it from the rest. */
export function shortened(names, room) {
  const short = names.map((name, i) => {
    if (widthOf(name) <= room) return name;
    const alike = Math.max(0, ...names.map((other, j) => (i === j ? 0 : sharedStart(name, other))));
    const whole = cut(name, room);
    if (alike < whole.length - 1) return whole;
    const word = name.slice(0, alike).match(/[\p{L}\p{N}]{0,5}$/u).index;
    const end = cut(name.slice(word), 0.7 * room);
    return cut(`${name.slice(0, word)}…`, room - widthOf(end)) + end;
  });
  // Names that differ in several distant places may still look the same, and are numbered.
  return short.map((name, i) =>
    short.indexOf(name) === short.lastIndexOf(name) ? name : cut(`${i + 1}: ${name}`, room));
}

function sharedStart(a, b) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

function cut(text, room) {
  if (widthOf(text) <= room) return text;
  const letters = [...text].slice(0, room);
  while (letters.length && widthOf(`${letters.join("")}…`) > room) letters.pop();
  return `${letters.join("")}…`;
}
