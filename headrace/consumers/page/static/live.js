// The live page: polls the overview and shows it.

import { anomalies } from "./anomalies.js";
import { fill } from "./dom.js";
import { health } from "./health.js";
import { problems, rejections } from "./stream.js";
import { tasks } from "./tasks.js";

const [INTERVAL, PATIENCE] = [1000, 20_000];
const part = (id) => document.getElementById(id);
const observe = health();

let key = new URLSearchParams(location.search).get("key");
let layout, board, timer;
let [latestPoll, lastTook, paused] = [0, 0, false];

async function ask(path, { headers, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    headers: { ...headers, ...(token && { Authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(PATIENCE),
    ...options,
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  const reason = typeof detail === "string" ? detail : `The answer was ${response.status}.`;
  throw Object.assign(new Error(reason), { status: response.status });
}

async function poll() {
  clearTimeout(timer);
  const [mine, started] = [++latestPoll, performance.now()];
  const query = key === null ? "" : `?${new URLSearchParams({ key })}`;
  const [answer] = await Promise.allSettled([ask(`overview${query}`)]);
  if (mine !== latestPoll) return;
  if (answer.reason?.status === 401) return askForToken();
  // A server that is slow twice running is asked less often, so watching does not slow learning.
  const took = performance.now() - started;
  const wait = Math.max(INTERVAL, 9 * Math.min(took, lastTook));
  lastTook = took;
  if (!paused && !document.hidden) timer = setTimeout(poll, Math.min(wait, PATIENCE));
  if (answer.value) show(answer.value);
  else showFailure(answer.reason);
}

function show(overview) {
  const { state, tiles } = observe(overview, performance.now() / 1000);
  setState(...(paused ? ["quiet", "Paused"] : state));
  document.title = `${overview.name} · headrace`;
  fill(part("name"), overview.name);
  part("fault").hidden = part("drift").hidden = !overview.demo;
  part("pause").hidden = false;
  const reasons = overview.not_ready.map((reason) => `Not ready: ${reason}`);
  fill(part("problems"), problems([...reasons, ...overview.problems]));
  fill(part("tiles"), tiles);
  fill(part("anomalies"), anomalies(overview));
  fill(part("stream"), rejections(overview));

  // A restart can bring an edited pipeline.
  const shape = (task) => [task.name, task.kind, task.costs, task.models.map((m) => m.name)];
  const next = JSON.stringify(overview.tasks.map(shape));
  if (next !== layout) {
    [layout, board] = [next, tasks(overview, "rolling", chooseKey)];
    part("tasks").replaceChildren(board.node);
  }
  board.update(overview, key);
}

function chooseKey(chosen) {
  key = chosen;
  history.replaceState(null, "", key === null ? "?" : `?${new URLSearchParams({ key })}`);
  poll();
}

function setState(tone, text) {
  document.body.dataset.state = tone;
  fill(part("state"), text);
}

function showFailure(error) {
  setState("bad", "Disconnected");
  const reason = error.status ? error.message : "The server does not answer.";
  const stale = board ? " These are the last figures it gave." : "";
  fill(part("problems"), problems([`${reason}${stale} Trying again…`]));
}

function askForToken() {
  setState("locked", "Locked");
  part("refused").hidden = !sessionStorage.getItem("token");
  sessionStorage.removeItem("token");
  part("token").focus();
}

part("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", part("token").value.trim());
  part("token").value = "";
  poll();
});

part("pause").addEventListener("click", () => {
  paused = !paused;
  fill(part("pause"), paused ? "Resume" : "Pause");
  poll();
});

const onClick = (name, success) => part(name).addEventListener("click", async () => {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: "{}" };
  const outcome = await ask(name, request).then(success,
    (error) => `No ${name} was injected. ${error.message}`);
  fill(part("toast"), outcome);
  setTimeout(() => fill(part("toast")), 6000);
});
onClick("drift", () => "Drift injected. Watch the error rise, and the models recover.");
onClick("fault", ({ broken }) => `Broke ${broken}. An episode opens unless the unit is still learning.`);

document.addEventListener("visibilitychange", () => document.hidden || paused || poll());
poll();
