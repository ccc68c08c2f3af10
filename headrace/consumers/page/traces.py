"""Single keys' recent predictions beside their labels, and the keys that are predicted worst."""

from typing import Any

import numpy as np

from headrace.consumers.page.timelines import in_order
from headrace.stream.metrics.arrays import Array, Arrays, listed
from headrace.stream.metrics.scores import Scores

POINTS = {"regression": 300, "classification": 80}
WORST_KEYS = 8
LISTED_KEYS = 200


def traces(scores: Scores, key: str | None, more: int, horizon: float) -> dict[str, Any]:
    """Keys to choose from, the worst ones, and the traces of `key`, or the first, and `more`.

    A forecast and its label stand at the time that they are about, a `horizon` after the event.
    """
    rows = scores.traced()
    rows = rows | {"times": rows["times"] + horizon}
    keys = sorted(set(rows["keys"]))
    places = {each: place for place, each in enumerate(keys)}
    owners = np.fromiter(map(places.__getitem__, rows["keys"]), np.intp)
    misses = rows["predictions"] - rows["labels"]
    counts = np.bincount(owners)
    errors = (
        np.bincount(owners, abs(misses) if scores.kind == "regression" else misses != 0) / counts
    )
    worst = [
        {"key": keys[place], "n": int(counts[place]), "error": float(errors[place])}
        for place in np.argsort(-errors, kind="stable")[:WORST_KEYS]
    ]
    first = keys[:1] if key is None else [key]
    chosen = [*dict.fromkeys([*first, *(each["key"] for each in worst), *keys[:more]])][: 1 + more]
    return {
        "keys": sorted(chosen) if more else keys[:LISTED_KEYS],
        "worst": worst,
        "traces": [
            _trace(rows, np.flatnonzero(owners == places[each])[-POINTS[scores.kind] :])
            for each in chosen
            if each in places
        ],
    }


def _trace(rows: Arrays, own: Array) -> dict[str, Any]:
    """Columns to draw. A class is its place among the task's classes."""
    times = listed(rows["times"][own])
    timed = in_order(times)
    trace = {
        "key": rows["keys"][own[0]],
        "timed": timed,
        "x": times if timed else [*range(1 - len(own), 1)],
        "actual": rows["labels"][own].tolist(),
        "predicted": rows["predictions"][own].tolist(),
    }
    if "intervals" in rows and np.isfinite(intervals := rows["intervals"][:, own]).any():
        trace["low"], trace["high"] = map(listed, intervals)
    return trace
