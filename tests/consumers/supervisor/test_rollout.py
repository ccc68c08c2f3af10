"""Under steady load, two workers are replaced one by one: with an edit, without it, and with it."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, groupby

import numpy as np
import pytest

from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.shard import Shard
from tests.consumers.http.served import spread
from tests.consumers.supervisor.test_service import service
from tests.shards import predictions
from tests.topics import eventually, values

SHARDS, RATE, STRETCH = 2, 400, 500


def version(name, features, **models):
    models |= {"ridge": {"type": "ridge"}, "knn": {"type": "knn", "window": 200}}
    return Pipeline.from_dict(
        {
            "name": name,
            "shards": SHARDS,
            "input": {"key": "unit", "id": "id"},
            "features": dict.fromkeys(features, "number"),
            "tasks": {"y": {"kind": "regression", "blend": True, "models": models}},
        }
    )


def event(n):
    rng = random.Random(n)
    a, b, c = (rng.gauss(0, 1) for _ in range(3))
    y = 3 * a - 2 * b + c + rng.gauss(0, 1)
    return {"id": n, "unit": f"unit-{n % SHARDS}", "a": a, "b": b, "c": c, "y": y}


@pytest.mark.long
def test_an_edit_is_rolled_out_undone_and_rolled_out_again(default_connection, name):
    old, new = version(name, "ab"), version(name, "cab", tree={"type": "hoeffding_tree"})
    sent, serving, statuses = [], [], []
    done, changing = threading.Event(), threading.Lock()

    def produce():
        with closing(default_connection.producer()) as producer:
            for n in count():
                sent.append(row := event(n))
                value = json.dumps(row).encode()
                producer.send(old.events_topic, row["unit"].encode(), value, n % SHARDS)
                if n % 20 == 0 and done.wait(20 / RATE):
                    break
            producer.flush()

    def ask():
        while not done.wait(0.1):
            with changing:
                for _, client in serving:
                    answers = (
                        client.post("/predict", json=[event(0), event(1)]),
                        client.get("/scores"),
                    )
                    statuses.extend(
                        (each.status_code, each.is_error and each.text) for each in answers
                    )

    def start(pipeline):
        stack = workers.enter_context(ExitStack())
        client = stack.enter_context(service(pipeline, default_connection))
        eventually(lambda: client.get("/readyz").is_success)
        serving.append((stack, client))

    def learn(events):
        client = serving[-1][1]
        eventually(lambda: spread(client) == [1, 1])
        goal = len(sent) + events
        eventually(lambda: client.get("/scores").json()["events"] >= goal)

    with ExitStack() as workers, ThreadPoolExecutor(2) as pool:
        try:
            start(old)
            start(old)
            load = [pool.submit(produce), pool.submit(ask)]
            learn(2000)
            for pipeline in (new, old, new):
                for _ in range(2):
                    start(pipeline)
                    with changing:
                        leaving, _ = serving.pop(0)
                    leaving.close()
                    learn(600)
            learn(STRETCH * SHARDS)
        finally:
            done.set()
        for each in load:
            each.result()
        eventually(lambda: serving[0][1].get("/scores").json()["events"] == len(sent))

    assert set(statuses) == {(200, False)}
    made = [json.loads(each) for each in values(default_connection, f"{name}.predictions")]
    assert sorted(int(each["id"]) for each in made) == list(range(len(sent)))
    for shard in range(SHARDS):
        own, rows = [each for each in made if each["partition"] == shard], sent[shard::SHARDS]
        versions = [each for each, _ in groupby(each["pipeline"] for each in own)]
        assert versions[-4:] == [old.version, new.version] * 2
        served = [each["tasks"]["y"]["prediction"] for each in own]
        y = np.array([row["y"] for row in rows[1:]])
        edited, unedited = (abs(each[1:] - y) for each in (served, predictions(Shard(old), rows)))
        window = np.ones(STRETCH)
        ratios = np.convolve(edited, window, "valid") / np.convolve(unedited, window, "valid")
        assert ratios.max() <= 1.02
        assert ratios[-1] < 0.98
