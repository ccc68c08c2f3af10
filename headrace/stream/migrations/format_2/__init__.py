"""What a snapshot of format 2 lacks."""

from typing import Any

from headrace.stream.migrations.format_2 import features, tasks
from headrace.stream.pipeline.pipeline import Pipeline


def from_format_2(state: dict[str, Any], pipeline: Pipeline) -> None:
    """Bring a shard's state up to date, in place."""
    state["assembly"] = {}
    features.migrate(state, pipeline)
    tasks.migrate(state, pipeline)
