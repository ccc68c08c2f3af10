// The report: shows the data that its file holds.

import { address } from "./address.js";
import { anomalies } from "./anomalies.js";
import { bar, breakable, card, html, table } from "./dom.js";
import { figure } from "./figure.js";
import { count, number, percent, plural, time } from "./format.js";
import { learned } from "./learned.js";
import { problems, rejectedTile, rejections, tile, total } from "./stream.js";
import { section, tasks } from "./tasks.js";
import { tuning } from "./tuning.js";

const main = document.querySelector("main");
const data = JSON.parse(document.getElementById("data").textContent);
const cards = (...children) => html("div", { class: "cards" }, children);

if (data.figures) main.append(html("div", { class: "cards figures" }, data.figures.map(figure)));
else report(data);

function report({ overview, features, last_time, search, error }) {
  const explained = (task, look) => {
    const shard = overview.partitions.length > 1 && `shard ${task.partition}`;
    return task.learned.length > 0 &&
      cards(task.learned.map((each) => learned(each, look(each.model), shard)));
  };
  const board = tasks(overview, "overall", explained);
  const scope = search &&
    html("p", { class: "section note" }, "The scores and the class balance below are those of the test part.");
  main.append(html("div", {},
    error && html("p", { class: "problem failed", role: "alert" },
      html("b", {}, "This replay failed, so do not rely on its scores"), error),
    problems(overview.problems),
    html("dl", { class: "tiles" }, tiles(overview, features, last_time)),
    search?.widened && html("p", { class: "section widened" }, search.widened),
    search && Object.values(search.tasks).map((found) => tuning(search, found)),
    scope,
    anomalies(overview),
    board.node,
    section("Data", null,
      features.length > 0 && featureTable(features, overview.events),
      cards(overview.tasks.filter((task) => task.classes.length && task.name === task.table).map(balance)),
      total(overview.rejected) > 0 && rejections(overview))));
  board.update(overview);
  address.onChange(() => board.update(overview));
  address.scroll();
}

function tiles(overview, features, last) {
  const { events, keys, partitions, waiting } = overview;
  const missing = total(features.map((feature) => feature.missing));
  const share = percent(missing / (events * features.length) || 0);
  return [
    tile("Events", count(events), last !== null && `up to ${time(last).slice(0, -3)} UTC`),
    tile("Keys", count(keys), `in ${plural(partitions.length, "shard")}`),
    tile("Features", count(features.length), `${share} of values missing`),
    tile("Left waiting", count(waiting), "predictions with no label"),
    rejectedTile(overview),
  ];
}

function featureTable(features, events) {
  const commonest = ({ commonest, distinct, missing }) =>
    commonest.map(([name, amount]) => `${name} ${percent(amount / (events - missing))}`)
      .concat(distinct > commonest.length ? `${count(distinct - commonest.length)} more` : [])
      .join(" · ");
  const row = (each) => [
    html("b", {}, breakable(each.name)),
    each.type,
    percent(each.missing / events),
    ...[each.mean, each.deviation, each.low, each.high].map(number),
    count(each.drifts),
    html("span", { class: "reason" }, breakable(commonest(each))),
  ];
  const headings = ["Feature", "Type", ">Missing", ">Mean", ">Deviation", ">Least", ">Greatest",
    ">Drifts", "Commonest values"];
  return card("features", "Features", null,
    html("div", { class: "scroll" }, table(headings, features.map(row))));
}

function balance({ name, classes, balance: counts }) {
  const row = (amount, i) =>
    [html("span", {}, breakable(classes[i])), count(amount), percent(amount / total(counts)), bar(amount / total(counts))];
  return card("balance", `Class balance of ${name}`, null,
    html("div", { class: "scroll" }, table(["Class", ">Scored labels", ">Share", ""], counts.map(row))));
}
