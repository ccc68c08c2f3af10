"""The features of a snapshot of format 2."""

from typing import Any

from headrace.stream.pipeline.pipeline import Pipeline


def migrate(state: dict[str, Any], pipeline: Pipeline) -> None:
    """Its models learned their cycles in UTC, so they go on seeing them so."""
    state["features"]["operators"]["cycles"] = {"in_utc": True}
    state["features"] |= {"hashers": {}, "untimed": 0}
    for task in state["tasks"].values():
        task["labels"] |= {"memories": {}, "earlier": {}}
