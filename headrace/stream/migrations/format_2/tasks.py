"""The tasks of a snapshot of format 2."""

from typing import Any

from headrace.stream.pipeline.pipeline import Pipeline


def migrate(state: dict[str, Any], pipeline: Pipeline) -> None:
    """Their errors were taken to be independent."""
    for task in state["tasks"].values():
        selector, blocks = task["selector"], {"total": 0.0, "count": 0}
        selector["overlap"] = {"labels": 0, "lag": 0.0, "products": 0.0, "squares": 0.0}
        selector["drift"]["blocks"] = blocks
        for model in task["ensemble"].values():
            if "trial" in model:
                model["trial"] |= {"blocks": blocks, "over": False}
