"""The processor time that explanations take through each interface, beside a plain prediction.

python -m benchmarks.explaining
"""

import statistics
import threading
import time
import timeit
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from benchmarks.asking import request
from headrace import Fleet, Pipeline
from headrace.consumers.host import Host, Status
from headrace.consumers.http.app import build_app
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.consumers.page.learned import learned
from headrace.examples import AIRCO
from headrace.stream.explain.effects import effects, measuring
from headrace.stream.records import Record
from headrace.stream.shard import Shard

MODELS = {name: {"type": name} for name in ("knn", "ridge", "hoeffding_tree", "boosting")}
Stream = tuple[Pipeline, list[dict[str, Any]]]


def planted(width: int) -> Stream:
    """The blend of four models is served. Two features matter."""
    names, values = [f"x{j}" for j in range(width)], np.random.default_rng(0).random((2000, width))
    task = {"kind": "regression", "blend": True, "models": MODELS}
    tables = {"name": "planted", "features": dict.fromkeys(names, "number"), "tasks": {"y": task}}
    rows = [dict(zip(names, x, strict=True), y=3 * x[0] + x[1]) for x in values.tolist()]
    return Pipeline.from_dict(tables), rows


def milliseconds(call: Callable[[], object]) -> float:
    return 1000 * statistics.median(timeit.repeat(call, timer=time.process_time, number=1))


def measure(pipeline: Pipeline, rows: list[dict[str, Any]]) -> dict[str, float]:
    host, shard = Host(pipeline), Shard(pipeline)
    shard.apply(host.decoder.decode([Record(row, offset=n) for n, row in enumerate(rows)]))
    tasks = list(shard.tasks.values())
    for task in tasks:
        task.selector.pinned = "blend" if task.spec.blend else None
    host.status = Status(not_ready=None)
    with host.turn() as shards:
        shards[0] = shard
    body = msgspec.json.encode(rows[-1])
    with closing(Port("127.0.0.1", 0, None)) as port:
        app = build_app(pipeline, port.access, Workers([in_this_process(host)]))
        number = int(port.url.rstrip("/").rpartition(":")[2])
        with port.serving(app, threading.Event()):
            plain = milliseconds(lambda: request(number, "/predict", body))
            explained = milliseconds(lambda: request(number, "/predict?explain=1", body))
    found = {
        "/predict": plain,
        "with explain=1": explained,
        "ranking": milliseconds(lambda: [effects(t, t.selector.champion) for t in tasks]),
        "report": milliseconds(lambda: [learned([shard], task.name) for task in tasks]),
    }
    clock = [time.process_time()]
    clock += [time.process_time() for t in tasks for _ in measuring(t, t.selector.champion)]
    return found | {"longest step": 1000 * max(b - a for a, b in pairwise(clock))}


if __name__ == "__main__":
    airco = Pipeline.load(AIRCO), list(Fleet(units=10).readings(5000))
    for name, stream in {"3 features": planted(3), "airco": airco, "200": planted(200)}.items():
        print(name, {what: round(each, 1) for what, each in measure(*stream).items()})
