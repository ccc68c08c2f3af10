"""The join and the forecasts in a snapshot of format 1, as format 2 holds them."""

import math
from collections import Counter, OrderedDict, deque
from typing import Any, TypeAlias

import msgspec
import numpy as np

from headrace.stream.columns import Columns, floats, objects
from headrace.stream.labels.entries import EXPIRED, LABELLED, WAITING, digests

State: TypeAlias = dict[str, Any]


def unsealed(ticket: list[bytes]) -> list[Any]:
    """[key, serial, last labels, categories, time, rows by fingerprint, what each task said]"""
    return msgspec.msgpack.decode(ticket[0])  # type: ignore[no-any-return]


def log_of(serials: list[int], columns: Columns) -> State:
    return {"recent": {"ids": serials, "columns": columns}, "packed": []}


def from_pending_1(state: State) -> State:
    """The old clock becomes the watermark, whose elapsed time starts at 0."""
    times, counts = state["clock"]["times"], Counter(state["join"]["counts"])
    now = sorted(times)[(len(times) - 1) // 2] if times else math.nan
    counts["overflow"] += sum(each["dropped"] for each in state["forecasts"].values())
    latest: State = {name: deque(maxlen=1000) for name in ("labels", "predictions", "endings")}
    return {
        "clock": state["clock"],
        "watermark": {
            **{"now": now, "highest": now, "alone": math.nan, "elapsed": 0.0, "stride": math.inf},
            **dict.fromkeys(("electorate", "events", "due", "lasted", "behind", "silenced"), 0),
            **{"latest": OrderedDict(), "skewed": {}},
        },
        "outcomes": latest | {"counts": counts, "arrived": 10**6},
        "join": _join(state, now),
        "forecasts": {name: _forecasts(each) for name, each in state["forecasts"].items()},
        "streaks": {},
    }


def _sampler() -> State:
    return {"share": 1.0, "lowest": 1.0, "calm": 0}


def _join(state: State, now: float) -> State:
    join, tasks = state["join"], list(state["tasks"])

    def since(stamp: float | None) -> float:
        return 0.0 if stamp is None else min(stamp - now, 0.0)

    # An id that had left was kept without its event, so it gets no key, and a serial before all.
    fates = {"late": EXPIRED, "duplicate": LABELLED}
    settled = enumerate(join["settled"].items(), -len(join["settled"]))
    rows = [(serial, id_, "", None, fates[outcome], 0) for serial, (id_, outcome) in settled]
    closed, groups = np.array([row[0] for row in rows], np.int64), deque[Any]()
    for id_, (stamp, time, lacking, ticket) in join["waiting"].items():
        key, serial, *_ = unsealed(ticket)
        bits = sum(1 << tasks.index(task) for task in lacking)
        rows.append((serial, id_, key, time, WAITING, bits))
        groups.append((since(stamp), since(stamp), serial + 1))
    hashes = [digests(row[2], row[1]) for row in rows]
    columns: Columns = {
        "serials": np.array([row[0] for row in rows], np.int64),
        "ids": np.array([each[0] for each in hashes], np.int64),
        "pairs": np.array([each[1] for each in hashes], np.uint32),
        "times": floats([row[3] for row in rows]),
        "keys": objects([row[2] for row in rows]),
    }
    held = {
        (None, id_): (id_, key, False, None, targets, 1, since(stamp), stray)
        for id_, (stamp, key, targets, stray) in join["held"].items()
    }
    return {
        "entries": {
            "tasks": tasks,
            "fates": np.array([row[4] for row in rows], np.uint8),
            "open": np.array([row[5] for row in rows], np.min_scalar_type(2 ** len(tasks) - 1)),
            "log": log_of(columns["serials"].tolist(), columns),
        },
        "deadlines": {
            **{"groups": groups, "outages": deque(), "silences": {}},
            **{"now": 0.0, "stalled": 0, "longest_stall": 0},
        },
        "held": {"labels": held, "suspects": deque(), "records": 0, "settled": 0},
        "closed": np.diff(closed, prepend=0),
        "checked": min((serial for serial, *_ in rows if serial >= 0), default=state["events"]),
        **{"sampler": _sampler(), "deferred": {}, "lingering": []},
        **{"size": len(join["waiting"]), "passed": 0, "expiries": 0},
    }


def _forecasts(forecasts: State) -> State:
    # A due time was stored half a microsecond early.
    due = {key: [(time + 5e-7, n) for time, n in each] for key, each in forecasts["due"].items()}
    return {
        "series": {key: (each, -math.inf, 0.0, []) for key, each in due.items()},
        **{"sampler": _sampler(), "bound": {}, "size": len(forecasts["tickets"]), "swept": 0.0},
    }
