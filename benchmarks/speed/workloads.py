"""The two pipelines that are timed, and the events that they read."""

from collections.abc import Iterable, Iterator
from datetime import UTC, timedelta
from typing import Any

import msgspec

from benchmarks.speed.stock import FEATURES, WINDOW
from headrace.producers.fleet import INTERVAL, START, Fleet

KNN = {"type": "knn", "k": 10, "window": WINDOW}
TREE = {"type": "hoeffding_tree"}
MODELS: dict[str, dict[str, dict[str, Any]]] = {
    "standard": {
        "beta": {
            "smoothing": {"type": "smoothing"},
            "knn": KNN,
            "tree": TREE,
            "ridge": {"type": "ridge", "l2": 0.01},
        },
        "cooling": {"knn": KNN, "tree": TREE, "logistic": {"type": "logistic"}},
    },
    "light": {"cooling": {"tree": TREE}},
}
WEATHER = ("outdoor_temp", "wind")
KINDS = {"beta": "regression", "cooling": "classification"}


def document(name: str, workload: str, topic: str | None = None) -> dict[str, Any]:
    """A pipeline's tables. All that they leave out is on its default."""
    return {
        "name": name,
        "input": {"topic": topic or f"{name}.events", "key": "unit", "time": "time", "id": "id"},
        "features": dict.fromkeys(FEATURES, "number"),
        "tasks": {
            task: {"kind": KINDS[task], "window": WINDOW, "models": models}
            for task, models in MODELS[workload].items()
        },
    }


def joined(tables: dict[str, Any], topic: str) -> dict[str, Any]:
    """The pipeline with its weather in a source, which reports on a unit once in ten events."""
    features = {f"weather.{n}" if n in WEATHER else n: t for n, t in tables["features"].items()}
    source = {"topic": topic, "on": "unit", "time": "time", "max_age": "3h"}
    return tables | {"sources": {"weather": source}, "features": features}


def weather(rows: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[bytes, bytes]]:
    units = Fleet().units
    for number, (key, value) in enumerate(rows):
        if number // units % 10 == 0:
            row = msgspec.json.decode(value)
            yield key, msgspec.json.encode({n: row[n] for n in ("unit", "time", *WEATHER)})


def events(count: int | None) -> Iterator[tuple[bytes, bytes]]:
    """Keys and values. The binary target is a balanced one, so that accuracy says something.

    The units report one after another, so no two events share a time that could be parsed once.
    """
    fleet = Fleet()
    start, step = START.item().replace(tzinfo=UTC), timedelta(seconds=INTERVAL / fleet.units)
    for number, reading in enumerate(fleet.readings(count)):
        row = {name: reading[name] for name in ("id", "unit", "time", *FEATURES, "beta")}
        row["time"] = start + number * step
        row["cooling"] = reading["mode"] == "cool"
        yield reading["unit"].encode(), msgspec.json.encode(row)
