"""Scripts that list what cannot be read on a page, for any browser."""

# Text that its box cuts off, and ticks that leave their chart or say the same as their neighbour.
ILLEGIBLE = """(() => {
  const found = [];
  for (const node of document.querySelectorAll("main :is(header, table, dl) *")) {
    const clips = getComputedStyle(node).overflowX === "hidden";
    const over =
      Math.max(node.scrollWidth - node.clientWidth, node.scrollHeight - node.clientHeight);
    if (clips && over > 1) found.push(`cut: ${node.textContent}`);
  }
  for (const chart of document.querySelectorAll("svg.plot")) {
    const box = chart.getBoundingClientRect();
    for (const text of chart.querySelectorAll("text:not([transform])")) {
      const { left, right } = text.getBoundingClientRect();
      if (left < box.left - 1 || right > box.right + 1) found.push(`clipped: ${text.textContent}`);
    }
    const ticks = [...chart.querySelectorAll("text.end")].map((text) => text.textContent);
    if (new Set(ticks).size < ticks.length) found.push(`alike: ${ticks}`);
    if (ticks.length < 2) found.push(`no scale: ${ticks}`);
  }
  for (const box of document.querySelectorAll(":is(.leaderboard, .worst) .scroll, html")) {
    if (box.scrollWidth > box.clientWidth + 1) found.push(`too wide: ${box.innerText}`);
  }
  return found;
})()"""

# Whether the charts have followed a change of the window's width.
REDRAWN = """[...document.querySelectorAll(".frame .plot")].every(
  (plot) => plot.getAttribute("width") == plot.parentNode.clientWidth)"""
