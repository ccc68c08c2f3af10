// The demo's buttons, which change the simulated units.

import { fill, part } from "./dom.js";
import { ask } from "./server.js";

const TOAST_SECONDS = 6;
let timer;

/** `demo` is the server's `{ drifted }`, or null if it is no demo. */
export function showDemo(demo) {
  part("fault").hidden = part("drift").hidden = !demo;
  fill(part("drift"), demo?.drifted ? "Undo drift" : "Inject drift");
  part("drift").classList.toggle("primary", !demo?.drifted);
}

const onClick = (name, done) => part(name).addEventListener("click", async () => {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: "{}" };
  const { value, failure } = await ask(name, request);
  fill(part("toast"), failure ?? done(value));
  clearTimeout(timer);
  timer = setTimeout(() => fill(part("toast")), 1000 * TOAST_SECONDS);
});

onClick("drift", (demo) => {
  showDemo(demo);
  return demo.drifted
    ? "Drift injected. Watch the error rise, and the models recover."
    : "Drift undone. The old habits are back, and the models must learn them again.";
});
onClick("fault", ({ broken }) => `Broke ${broken}. An episode opens unless the unit is still learning.`);
