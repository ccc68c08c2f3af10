// A task with several horizons: a key's latest curve, and how good each horizon has been.

import { address, sectionOf } from "./address.js";
import { chart } from "./chart.js";
import { colour } from "./colours.js";
import { card, fill, html, table } from "./dom.js";
import { METRICS, count, percent } from "./format.js";

/** The key's latest labels, followed by its forecast for each horizon. */
export function curve([{ name }]) {
  const { node, draw } = chart(`Latest forecast of ${name}`);
  const aside = html("span", { class: "note" });

  function update(horizons, { key, asking, finished }) {
    const shown = key ?? horizons[0].traces[0]?.key;
    const own = (each) => each.key === shown;
    const points = horizons.flatMap((task) => task.forecasts.filter(own));
    const column = (field) => points.map((point) => point[field]);
    const x = column("for");
    const past = horizons[0].traces.find((each) => own(each) && each.timed) ?? { x: [], actual: [] };
    const from = past.x.findIndex((time) => time >= x[0] - 2 * horizons.at(-1).seconds);
    const recent = (values) => (from < 0 ? [] : values.slice(from));
    fill(aside, shown);
    draw({
      x: { time: true },
      y: {},
      places: [...recent(past.x), ...x],
      series: [
        {
          name: "forecast", colour: colour(0), style: "knots", x, y: column("prediction"),
          low: column("low"), high: column("high"),
          band: `${count(100 * horizons[0].interval)}% interval`,
        },
        { name: "actual", colour: "var(--ink)", style: "dots", x: recent(past.x), y: recent(past.actual) },
      ],
      empty: asking ? "Asking the server…" : finished ? "No forecast is kept" : "No forecast yet",
    });
  }

  return { node: card("curve", "Latest forecast", aside, node), update };
}

/** A row for each horizon, whose button shows that horizon in the task's other cards. */
export function byHorizon() {
  const body = html("div", { class: "scroll" });

  function update(horizons, { span }, chosen) {
    const metric = horizons[0].ranked_by;
    const [heading, format] = METRICS[metric];
    const row = (task) => {
      const { figure, words, tone } = task.verdicts[span];
      return [
        html("button", {
          "data-id": task.horizon,
          "aria-pressed": String(task === chosen),
          onclick: () => address.choose({ [`horizon.${task.table}`]: task.horizon }, sectionOf(task)),
        }, task.horizon),
        format(task.served[span][metric]),
        percent(task.served[span].coverage),
        html("span", { class: tone, title: `${figure} ${words}` }, figure),
      ];
    };
    fill(body, table(["Horizon", `>${heading}`, ">Held", ">Than baseline"], horizons.map(row)));
  }

  return { node: card("worst horizons", "Horizons", null, body), update };
}
