"""Faulty values and labels, and how long a step's problem has left."""

from typing import Any

from headrace.stream.features.faulty_labels import FaultyLabels
from headrace.stream.features.strays import Strays
from headrace.stream.health import LATELY


def migrate(state: dict[str, Any]) -> None:
    _faults(state)
    _steps(state)


def _faults(state: dict[str, Any]) -> None:
    """The range of labels starts as the one that the choice of champion has."""
    state["features"]["faulty"] = {"now": 0, "ranges": {}, "suspects": {}}
    for task in state["tasks"].values():
        extent = task["objective"].get("extent", {})
        task["labels"].setdefault("strays", Strays().state())
        for name in ("faults", "history_faults"):
            task["labels"][name] = FaultyLabels().state() | extent


def _steps(state: dict[str, Any]) -> None:
    memories = [task["labels"]["memories"] for task in state["tasks"].values()]
    for parts in (*state["features"].values(), *memories):
        for part in parts.values() if isinstance(parts, dict) else ():
            if isinstance(part, dict) and "pickle" in part:
                part["lately"] = LATELY
