"""Old and new workers side by side, each with its own pipeline."""

import threading
from contextlib import contextmanager

import pytest

from headrace.consumers.http.questions import Look, answer
from headrace.consumers.summary import summarise
from headrace.stream.pipeline.pipeline import Pipeline
from tests.consumers.http.served import document, hosting, served

BETA = document()["tasks"]["beta"]
MODE = {"kind": "classification", "models": {"logistic": {"type": "logistic"}}}
OLD = {"beta": BETA, "mode": MODE}
SLOW = {"slow": {"type": "smoothing", "initial": 0.0, "rate": 0.25}}
FAST = {"fast": {"type": "logistic", "rate": 0.5}}
EDITS = {
    "regressor": {"tasks": OLD | {"beta": BETA | {"models": SLOW | BETA["models"]}}},
    "classifier": {"tasks": OLD | {"mode": MODE | {"models": FAST | MODE["models"]}}},
    "renamed": {"tasks": OLD | {"mode": MODE | {"models": FAST}}},
    "feature": {"features": {"temp": "number", "load": "number"}},
    "task": {"tasks": OLD | {"load": {"kind": "regression"}}},
    "anomaly": {"tasks": OLD | {"odd": {"kind": "anomaly", "fields": ["temp"]}}},
    "kind": {"tasks": OLD | {"beta": {"kind": "classification"}}},
    "window": {"tasks": OLD | {"beta": BETA | {"window": 20}}},
}


def worker(partition, edit=None):
    """The second shard has a class that the first has not seen."""
    pipeline = Pipeline.from_dict(document(tasks=OLD) | (edit or {}))
    rows = [
        {"unit": "a", "temp": n % 5, "load": n, "beta": 8, "mode": "cab"[n % (2 + partition)]}
        for n in range(30 + 10 * partition)
    ]
    return hosting({partition: rows}, count=2, pipeline=pipeline)


@contextmanager
def serving(hosts):
    group = set()
    with served(hosts[0], group=group) as first, served(hosts[1], group=group) as second:
        yield first, second


def totals(tasks, name, model, span):
    """A model's labels and summed loss, over those of the summaries' `tasks` that have it."""
    owners = [each[name]["models"] for each in tasks if model in each[name]["models"]]
    scores = [models[model][span] for models in owners]
    losses = [each["n"] * each.get("mae", each.get("log_loss")) for each in scores]
    return sum(each["n"] for each in scores), sum(losses)


@pytest.mark.parametrize("edit", EDITS)
def test_every_figure_covers_the_shards_that_have_its_model(edit):
    edited = list(EDITS).index(edit) % 2
    hosts = [worker(n, EDITS[edit] if n == edited else None) for n in range(2)]
    apart = [summarise(answer(host, Look("scores")).views)["tasks"] for host in hosts]
    with serving(hosts) as clients:
        scores, other = (client.get("/scores").json() for client in clients)
        for client, host in zip(clients, hosts, strict=True):
            page, status = client.get("/overview").json(), client.get("/status").json()
            assert status["ready"]
            assert page["events"] == 70
            assert {task["name"] for task in page["tasks"]} <= set(host.pipeline.tasks)
            assert all(task["kind"] == "anomaly" for task in page["anomalies"])
            for said in (page, status, scores):
                [problem] = [each for each in said["problems"] if "different pipelines" in each]
                assert host.pipeline.version in problem
                assert ("is on 1 of 2 shards" in problem) == (edit != "window")
    assert scores == other
    assert set(scores["tasks"]) == {*apart[0], *apart[1]}
    for name, task in scores["tasks"].items():
        alike = [each for each in apart if each.get(name, {}).get("kind") == task["kind"]]
        for model in {model for each in alike for model in each[name].get("models", ())}:
            for span in ("overall", "rolling"):
                together = totals([scores["tasks"]], name, model, span)
                assert together == pytest.approx(totals(alike, name, model, span))


def test_scores_wait_for_a_shard_that_is_between_workers():
    host = worker(0)
    host.status.shard_count = 1
    with host.turn() as shards:
        moving = {0: shards.pop(0)}
    with served(host, patience=30) as client:
        threading.Timer(0.3, shards.update, [moving]).start()
        assert client.get("/scores").json()["events"] == 30
