"""Simulator, Kafka, two learners and Prometheus, run once as the compose file has them."""

import json
import re
import time
from collections import defaultdict
from string import Template

import numpy as np
import pytest
from sklearn import metrics

from headrace.stream.transport.kafka.connection import Connection
from tests.deploy.promtool import DEPLOY, rules
from tests.deploy.stack import running
from tests.topics import eventually, read_topic

EVENTS = 4200
WINDOW = 1000
SECONDS = 180
DASHBOARDS = sorted((DEPLOY / "grafana" / "dashboards").glob("*.json"))


def until(stack, promql, ago=0):
    """Leaves the stack's moment at one when the query had an answer."""

    def answered():
        time.sleep(0.2)
        stack.moment = f"{time.time() - ago:.3f}"
        return stack.query(promql)

    eventually(answered, SECONDS)


@pytest.fixture(scope="module")
def stack(java, tmp_path_factory):
    """At rest, after events have flowed while Prometheus watched."""
    with running(tmp_path_factory.mktemp("stack")) as stack:
        stack.start_prometheus()
        stack.start_learners()
        until(stack, "count(headrace_shards == 2) == 2")
        simulator = stack.start_simulator("--events", str(EVENTS), "--rate", "1000")
        assert simulator.wait(SECONDS) == 0
        # On a busy machine a scrape can time out, which Prometheus records 5 s into the past.
        at_rest = f"sum(headrace_events_total) == {EVENTS} and sum(headrace_waiting) == 0"
        rules_have_run = "min(timestamp(pipeline:headrace_rolling_roc_auc)) > time() - 5"
        until(stack, f"count_over_time(({at_rest})[7s:1s]) >= 7 and {rules_have_run}", ago=5.5)
        yield stack


@pytest.fixture(scope="module")
def windows(stack):
    """From the topics alone: each partition's last labels, with the predictions made for them."""
    connection = Connection(stack.broker)
    predictions = [json.loads(each.value) for each in read_topic(connection, "airco.predictions")]
    by_id = {prediction["id"]: prediction["tasks"] for prediction in predictions}
    assert len(predictions) == len(by_id) == EVENTS
    partitions = defaultdict(list)
    for topic in ("airco.readings", "airco.labels"):
        for record in read_topic(connection, topic):
            if "beta" in (row := json.loads(record.value)):
                partitions[record.partition].append((row, by_id[row["id"]]))
    assert max(map(len, partitions.values())) > WINDOW
    pairs = [pair for each in partitions.values() for pair in each[-WINDOW:]]
    return {
        task: [
            (row[task], said[task]) for row, said in pairs if said[task]["prediction"] is not None
        ]
        for task in ("beta", "override", "mode")
    }


def served(stack, metric, task, *labels):
    rule = f'pipeline:headrace_rolling_{metric}{{pipeline="airco",task="{task}",model="served"}}'
    return stack.query(rule, *labels)


def test_promql_gives_the_mae_of_the_predictions_in_kafka(stack, windows):
    mae = np.mean([abs(label - answer["prediction"]) for label, answer in windows["beta"]])
    assert served(stack, "mae", "beta") == {(): pytest.approx(mae, rel=1e-9)}


@pytest.mark.parametrize("task", ["override", "mode"])
def test_promql_gives_their_confusion_matrix_and_auc(stack, windows, task):
    labels = [str(label).lower() for label, _ in windows[task]]
    decisions = [str(answer["prediction"]).lower() for _, answer in windows[task]]
    classes = sorted(set(labels))
    cells = served(stack, "confusion", task, "actual", "predicted")
    matrix = [[cells[actual, predicted] for predicted in classes] for actual in classes]
    assert matrix == metrics.confusion_matrix(labels, decisions).tolist()

    chances = [[answer["probabilities"].get(c, 0) for c in classes] for _, answer in windows[task]]
    auc = metrics.roc_auc_score(np.equal.outer(labels, classes), chances)
    assert served(stack, "roc_auc", task) == {(): pytest.approx(auc, abs=0.005)}


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_variable_and_panel_of_a_dashboard_has_data(stack, path):
    dashboard = json.loads(path.read_text())
    chosen = {"__rate_interval": "10m"}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            query = Template(variable["query"]).substitute(chosen)
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            options = stack.ask(f"label/{label}/values", **{"match[]": series})
            chosen[variable["name"]] = variable.get("current", {"value": options[0]})["value"]
            assert chosen[variable["name"]] in options

    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    for target in targets + dashboard["annotations"].get("list", []):
        query = Template(target["expr"]).substitute(chosen)
        found = stack.ask("query", query=query)["result"]
        assert any(np.isfinite(float(series["value"][1])) for series in found), query
        # Only a rejection has a kind, and there has been none.
        named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) - {"kind"}
        assert all(named <= series["metric"].keys() for series in found), query


def test_prometheus_evaluates_every_rule_without_error(stack):
    def health():
        loaded = [rule for group in stack.ask("rules")["groups"] for rule in group["rules"]]
        return all(r["health"] != "unknown" for r in loaded) and {
            r["name"]: r["health"] for r in loaded
        }

    assert eventually(health) == dict.fromkeys(rules("record") | rules("alert"), "ok")
