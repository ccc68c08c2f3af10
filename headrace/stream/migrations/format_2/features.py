"""The features of a snapshot of format 2."""

from typing import Any

from headrace.stream.pipeline.pipeline import Pipeline


def migrate(state: dict[str, Any], pipeline: Pipeline) -> None:
    """They are stored as they were."""
