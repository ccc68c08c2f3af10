// The live page. It asks for two things: the pulse, which is cheap and says which shards answer, and
// the overview, which has the figures. Figures that the pulse does not vouch for are greyed.

import { address } from "./address.js";
import { anomalies } from "./anomalies.js";
import { showDemo } from "./demo.js";
import { fill, part } from "./dom.js";
import { duration, plural } from "./format.js";
import { health } from "./health.js";
import { labelCard } from "./labels.js";
import { SILENT, now, poller } from "./server.js";
import { problems, rejectionCard } from "./stream.js";
import { tasks } from "./tasks.js";

// Seconds. The server waits 3 for a silent worker, so a pulse is overdue only after that.
const [INTERVAL, SLOWEST, OVERDUE, RECENT, TICK] = [1, 20, 3.2, 5, 0.25];

// The last answers to both questions, and the last figures of any shards and of all.
let [pulse, answer, figures, whole] = [{}, {}, null, null];
let [observe, paused, locked] = [health(), false, false];
let drawn, layout, board;

const [labels, rejections] = [labelCard(), rejectionCard()];

const pulses = poller(() => "pulse", (next) => {
  if (next.status === 401) return lock();
  const changed = `${next.value?.partitions}` !== `${pulse.value?.partitions}`;
  [pulse, locked] = [next, false];
  if (changed && !overviews.asked) overviews.start();
  if (next.value) showDemo(next.value.demo);
  show();
  return INTERVAL;
});

const overviews = poller(() => {
  const key = address.get("key");
  return key === null ? "overview" : `overview?${new URLSearchParams({ key })}`;
}, (next) => {
  if (next.status === 401) return lock();
  if (paused) return retrace(next.value);
  answer = next;
  if (next.value?.partitions.length) {
    figures = { overview: next.value, at: now(), ...observe(next.value, now()) };
    if (isWhole(next.value)) whole = figures;
  } else if (next.value) {
    figures = whole ?? figures;
  }
  show();
  // A server that works long at it twice running is asked less often, so as not to slow learning.
  const work = next.value && isWhole(next.value) ? Math.min(...overviews.took) : 0;
  return Math.min(Math.max(INTERVAL, 9 * work), SLOWEST);
});

const isWhole = ({ partitions, partition_count }) => partitions.length >= (partition_count || 1);
const coverage = ({ partitions, partition_count }) =>
  `${partitions.length} of ${plural(partition_count, "shard")}`;

/** While paused, a newly chosen key brings its own values, and no other figure moves. */
function retrace(next) {
  if (!next?.partitions.length || !figures) return;
  const traced = figures.overview.tasks.map((task) => {
    const { traces = [], forecasts = [] } = next.tasks.find(({ name }) => name === task.name) ?? {};
    return { ...task, traces, forecasts };
  });
  figures = { ...figures, overview: { ...figures.overview, key: next.key, tasks: traced } };
  show();
}

/** The state in a word, the sentences that explain it, and whether the figures are still true. */
function condition() {
  const patience = Math.max(OVERDUE, Math.min(pulses.took[0], RECENT) + 1);
  const failure = pulses.asked && now() - pulses.asked > patience ? SILENT : pulse.failure;
  if (failure) return { state: ["bad", "Disconnected"], sentences: [`${failure} Trying again…`] };
  if (!pulse.value) return { state: ["quiet", "Connecting"], sentences: [] };

  const { partitions, not_ready, silent } = pulse.value;
  const current = figures && answer.value?.partitions.length > 0
    && `${partitions}` === `${figures.overview.partitions}`;
  const troubles = [...silent, answer.failure, ...(current ? figures.overview.problems : [])];
  const sentences = [...not_ready.map((reason) => `Not ready: ${reason}`), ...troubles].filter(Boolean);
  const warning = partitions.length && !isWhole(pulse.value) ? "Partial"
    : not_ready.length || !partitions.length ? "Not ready"
      : sentences.length ? "Needs attention" : null;
  const activity = current ? figures.activity : ["quiet", "Connected"];
  return { state: warning ? ["warning", warning] : activity, sentences, current };
}

function show() {
  const { state, sentences, current } = condition();
  const [tone, word] = locked ? ["locked", "Locked"] : paused ? ["quiet", "Paused"] : state;
  document.body.dataset.state = tone;
  fill(part("state"), word);
  fill(part("problems"), problems(sentences));
  if (!figures) return;
  const [age, partial] = [now() - figures.at, !isWhole(figures.overview)];
  const old = !current || paused || age > RECENT;
  document.body.dataset.figures = !current ? "stale" : partial ? "partial" : "current";
  fill(part("age"), !locked && (old || partial) &&
    ["Figures", partial && ` of ${coverage(figures.overview)}`, old && ` from ${duration(age)} ago`]);
  // A click is lost if its target is replaced between the press and the release.
  if (figures !== drawn && !document.querySelector("main:active")) draw(figures);
}

function draw(next) {
  const [{ overview, tiles }, first] = [next, !drawn];
  drawn = next;
  document.title = `${overview.name} · headrace`;
  fill(part("name"), overview.name);
  part("pause").hidden = false;
  fill(part("tiles"), tiles);
  fill(part("anomalies"), anomalies(overview));
  if (first) part("stream").append(labels.node, rejections.node);
  labels.update(overview);
  rejections.update(overview);

  // A restart can bring an edited pipeline.
  const shape = (task) => [task.name, task.kind, task.costs, task.models.map((m) => m.name)];
  const shapes = JSON.stringify(overview.tasks.map(shape));
  if (shapes !== layout) {
    [layout, board] = [shapes, tasks(overview, "rolling")];
    part("tasks").replaceChildren(board.node);
  }
  board.update(overview);
  if (first) address.scroll();
}

/** Start asking, or stop if nobody is looking. What moved meanwhile is no sign of life now. */
function watch() {
  observe = health();
  for (const each of [pulses, overviews]) paused || document.hidden ? each.stop() : each.start();
  show();
}

function lock() {
  for (const each of [pulses, overviews]) each.stop();
  locked = true;
  show();
  part("refused").hidden = !sessionStorage.getItem("token");
  sessionStorage.removeItem("token");
  part("token").focus();
}

part("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", part("token").value.trim());
  [part("token").value, paused] = ["", false];
  fill(part("pause"), "Pause");
  watch();
});

part("pause").addEventListener("click", () => {
  paused = !paused;
  fill(part("pause"), paused ? "Resume" : "Pause");
  watch();
});

address.onChange(() => {
  board?.update(drawn.overview);
  if (overviews.asked || address.get("key") !== drawn?.overview.key) overviews.start();
});
document.addEventListener("visibilitychange", watch);
setInterval(show, 1000 * TICK);
watch();
