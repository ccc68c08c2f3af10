"""Shards whose pipelines differ, as while old and new workers run side by side."""

from collections.abc import Iterator, Sequence

from headrace.stream.view import ShardView

LISTED = 5


def kinds(view: ShardView) -> dict[str, str]:
    """The kind of each task that the shard has."""
    supervised = {name: task.kind for name, task in view.tasks.items()}
    return {**supervised, **dict.fromkeys(view.anomalies, "anomaly")}


def holders(views: Sequence[ShardView]) -> dict[str, list[ShardView]]:
    """The shards that have each task. Where its kind differs, the first shard's kind counts."""
    found: dict[str, list[ShardView]] = {}
    for view in views:
        for name, kind in kinds(view).items():
            shards = found.setdefault(name, [])
            if not shards or kinds(shards[0])[name] == kind:
                shards.append(view)
    return found


def differences(views: Sequence[ShardView]) -> list[str]:
    """A sentence on the shards' versions of the pipeline, if they have several."""
    if len(versions := dict.fromkeys(view.version for view in views)) < 2:
        return []
    found = [f"{part} is on {len(own)} of {len(views)} shards" for part, own in _uneven(views)]
    listed = found[:LISTED] + [f"{len(found) - LISTED} more differ"] * (len(found) > LISTED)
    return [
        f"the workers run different pipelines, of the versions {', '.join(versions)}"
        + f": {', '.join(listed)}. Their figures cover only the shards that have them" * bool(found)
    ]


def _uneven(views: Sequence[ShardView]) -> Iterator[tuple[str, list[ShardView]]]:
    for name, shards in holders(views).items():
        if len(shards) < len(views):
            yield f"the {kinds(shards[0])[name]} task {name}", shards
        models = [view.tasks[name].models if name in view.tasks else {} for view in shards]
        for model in dict.fromkeys(model for each in models for model in each):
            if len(own := [v for v in shards if model in v.tasks[name].models]) < len(shards):
                yield f"the model {model} of {name}", own
    for feature in dict.fromkeys(feature for view in views for feature in view.features):
        if len(own := [view for view in views if feature in view.features]) < len(views):
            yield f"the feature {feature}", own
