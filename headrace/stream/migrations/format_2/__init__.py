"""What a snapshot of format 2 lacks."""

from typing import Any

from headrace.stream.migrations.format_2 import features, tasks
from headrace.stream.pipeline.pipeline import Pipeline


def from_format_2(state: dict[str, Any], partition: int, pipeline: Pipeline) -> None:
    """Bring a shard's state up to date, in place."""
    state |= {"assembly": {}, "serial": state["events"], "ownership": {"answered": {}}}
    state["keys"]["partitions"] = dict.fromkeys(state["keys"]["known"], partition)
    unclaimed = {"labels": {}, "keyed": False, "misfits": 0, "streak": 0}
    state["pending"]["join"]["unclaimed"] = unclaimed
    features.migrate(state, pipeline)
    tasks.migrate(state, pipeline)
