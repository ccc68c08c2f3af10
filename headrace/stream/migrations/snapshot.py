"""The state in a snapshot of format 1, as format 2 holds it."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from headrace.stream import pickling
from headrace.stream.columns import Columns, floats, objects
from headrace.stream.migrations.pending import from_pending_1, log_of, unsealed
from headrace.stream.pipeline.pipeline import Pipeline

State: TypeAlias = dict[str, Any]


def from_format_1(state: State, header: State, pipeline: Pipeline) -> State:
    """`pipeline` is today's. It says which stored classes may be loaded, and nothing more."""
    meaning, features, health = header["meaning"], state["features"], state["health"]
    operators = {name: {"pickle": data} for name, data in features["steps"].items()}
    return {
        "events": state["events"],
        "key": meaning["key"],
        "keys": {
            "known": OrderedDict.fromkeys(state["keys"]["last"], -1),
            "evicted": state["keys"]["evicted"],
            "crowded": 0,
        },
        "features": {
            "declared": features["scaler"],
            "derived": features["scaler"],
            "categories": {
                name: each | {"crowded": 0} for name, each in features["categories"].items()
            },
            "operators": operators | {"history": features["history"]},
            "drift": {
                "detectors": features["detectors"],
                "counts": features["drifts"],
                "marks": features["marks"],
            },
        },
        "health": health
        | {
            "seen": set(health["seen"]),
            "others": dict.fromkeys(list(health["seen"])[:500]),
            "crowded": 0,
            "usable": health["inspected"],
            "labels": health["inspected_labels"],
        },
        "repeats": {"recent": {}, "events": 0},
        "pending": from_pending_1(state),
        "tasks": {name: _task(name, state, meaning, pipeline) for name in state["tasks"]},
    }


def _task(name: str, state: State, meaning: State, pipeline: Pipeline) -> State:
    task, learned = state["tasks"][name], meaning["tasks"][name]
    jury, width = task["jury"], max(len(task["kind"].get("classes", ())), 1)
    said = [(*row[3:], jury["seats"]) for row in jury["unreviewed"]]
    unreviewed = _predictions(said, width, task["kind"]) | {
        "(key)": objects([row[0] for row in jury["unreviewed"]]),
        "(time)": floats([row[1] for row in jury["unreviewed"]]),
        "(label)": floats([row[2] for row in jury["unreviewed"]]),
    }
    last = state["keys"]["last"].items()
    return {
        "settings": learned["settings"],
        "objective": task["kind"],
        "unlabelled": task["unlabelled"],
        "labels": {
            "last": {key: float(labels[name]) for key, labels in last if name in labels},
            "history": task["history"],
            "scaler": task["scaler"],
        },
        "waiting": _waiting(name, state, width, learned),
        "ensemble": _ensemble(name, task["lineup"], meaning, pipeline),
        "selector": jury
        | {
            "unreviewed": unreviewed if said else {},
            "reviewed": 0,
            "regret": {"served": 0.0, "baseline": 0.0, "labels": 0},
        },
        "scores": task["scores"],
    }


def _predictions(said: Sequence[Sequence[Any]], width: int, kind: State) -> Columns:
    """From rows of decision, interval or probabilities, each seat's opinion, and the seats."""

    def table(values: Sequence[Any], width: int) -> Any:
        array = np.full((len(values), width), np.nan)
        for row, value in zip(array, values, strict=True):
            if value is not None:
                row[:], row[: np.size(value)] = 0, value
        return array

    by_seat = [dict(zip(seats, opinions, strict=False)) for *_, opinions, seats in said]
    columns = {
        seat: table([opinions.get(seat) for opinions in by_seat], width)
        for seat in {seat: None for opinions in by_seat for seat in opinions}
    }
    decisions, details = [row[0] for row in said], [row[1] for row in said]
    if "classes" in kind:
        columns["(served)"] = table(details, width)
    else:
        columns |= {"(served)": table(decisions, 1), "(interval)": table(details, 2)}
    return columns | {"(decision)": floats(decisions)}


def _waiting(name: str, state: State, width: int, learned: State) -> State:
    task = state["tasks"][name]
    if name in state["forecasts"]:
        sealed = [ticket for *_, ticket in state["forecasts"][name]["tickets"].values()]
    else:
        sealed = [entry[3] for entry in state["join"]["waiting"].values() if name in entry[2]]
    tickets = sorted(map(unsealed, sealed), key=lambda ticket: ticket[1])
    serials = [ticket[1] for ticket in tickets]
    if not tickets:
        empty = log_of([], {})
        return {"features": empty, "predictions": empty, "fingerprint": 0, "stale": -1}

    count = len(task["scaler"] or state["features"]["scaler"])
    codes = len(state["features"]["categories"])
    # A ticket has a row under the fingerprint of each of its tasks' columns. Where no model of
    # this task reads features, their fingerprint was not stored, and any of their size will do.
    fitting = [n for n, row in tickets[-1][5].items() if len(row) == 8 * (3 * count + codes)]
    read = [model["features"] for model in learned["models"].values() if "features" in model]
    fingerprint = [*read, *fitting, 0][0]
    rows = [ticket[5].get(fingerprint) for ticket in tickets]
    blank = bytes(8 * (3 * count + codes))
    table = np.frombuffer(b"".join(row or blank for row in rows)).reshape(len(rows), -1)
    texts = [t[3] if row else [""] * codes for t, row in zip(tickets, rows, strict=True)]
    features = {
        "numbers": table[:, : 3 * count].reshape(len(rows), 3, count),
        "categories": np.array(texts, object).reshape(len(rows), codes),
        "codes": table[:, 3 * count :],
        "last": floats([ticket[2].get(name) for ticket in tickets]),
    }
    times = {"(time)": floats([ticket[4] for ticket in tickets])}
    # What was said in an earlier era numbered the classes differently.
    said = [ticket[6][name] for ticket in tickets]
    said = [each[1:] if each[0] == task["era"] else (None, None, (), ()) for each in said]
    return {
        "features": log_of(serials, features),
        "predictions": log_of(serials, _predictions(said, width, task["kind"]) | times),
        "fingerprint": fingerprint,
        "stale": max((n for n, row in zip(serials, rows, strict=True) if not row), default=-1),
    }


def _ensemble(task: str, lineup: State, meaning: State, pipeline: Pipeline) -> State:
    today = pipeline.tasks[task].models if task in pipeline.tasks else {}
    ensemble = {}
    for name, status in lineup["contenders"].items():
        settings = meaning["tasks"][task]["models"].get(name, {})
        if settings.get("per_key"):
            settings = settings | {"input.key": meaning["key"]}
        error = status["last_error"] and (-1, status["last_error"])
        ensemble[name] = stored = {"settings": settings, "status": status | {"last_error": error}}
        pickles = {"model": lineup["models"][name]}
        if name in lineup["trials"]:
            pickles["challenger"] = lineup["challengers"][name]
            trial = zip(("labels", "gains", "displaced"), lineup["trials"][name], strict=True)
            stored["trial"] = dict(trial, column=f"{name}+")
        # A model that has left the pipeline is never loaded.
        if name in today and today[name].type == settings["type"]:
            for part, data in pickles.items():
                model = _model(pickling.loads(data, pipeline), settings)
                pickles[part] = pickling.dumps(model, pipeline, name)
        stored |= pickles
    return ensemble


def _model(state: State, settings: State, huber: State | None = None) -> State:
    if "models" in state:
        if settings["type"] == "smoothing" and not (settings["huber"] or settings["stop_after"]):
            levels = {key: each["level"] for key, _, each in state["models"]}
            return {"estimator": {"levels": levels}, "learned": True, "huber": None}
        return state | {
            "refused": 0,
            "models": [(*each[:2], _model(each[2], settings)) for each in state["models"]],
        }
    if "usual" in state:
        return _model(
            state["model"], settings, {"usual": state["usual"], "labels": state["labels"]}
        )
    if "model" in state:
        return state | {"model": _model(state["model"], settings, huber)}
    if "level" in state:
        levels = {} if state["level"] is None else {"": state["level"]}
        state = {"estimator": {"levels": levels}, "learned": True}
    elif "search" in state:
        labels = [label for _, label in state["search"]["items"]]
        state = state | {"engine": {"labels": labels}, "window": state["search"]}
    elif "products" in state:
        state = {"estimator": state, "learned": state["count"] > 0}
    return state | {"huber": huber}
