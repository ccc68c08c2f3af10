"""Which of a pipeline's fields come from its sources."""

from typing import TYPE_CHECKING, NamedTuple

from headrace.stream.pipeline.anomalies import watched_fields
from headrace.stream.pipeline.features import Feature, fields_of
from headrace.stream.pipeline.horizons import spelled

if TYPE_CHECKING:
    from headrace.stream.pipeline.schema import Schema


class Joined(NamedTuple):
    """A source's field, as it is for the time `ahead` seconds after an event's."""

    source: str
    field: str
    ahead: float = 0.0


def fields_read(pipeline: "Schema") -> dict[str, Feature]:
    """Those that the features are made of, and then those that only anomaly tasks watch."""
    fields = fields_of(pipeline.features)
    return fields | watched_fields(pipeline) | fields


def joined(pipeline: "Schema") -> dict[str, Joined]:
    """The fields that sources give."""
    found, sources, ahead = {}, pipeline.sources, _horizons(pipeline)
    for name in fields_read(pipeline):
        source, _, field = name.partition(".")
        if field and source in sources:
            plain, _, horizon = field.rpartition("@")
            later = plain and sources[source].for_ and horizon in ahead
            found[name] = Joined(source, plain, ahead[horizon]) if later else Joined(source, field)
    return found


def own_fields(pipeline: "Schema") -> dict[str, Feature]:
    """The fields that no source gives."""
    others = joined(pipeline)
    return {name: each for name, each in fields_read(pipeline).items() if name not in others}


def pivots_targets(pipeline: "Schema") -> bool:
    """Whether several messages of one key and time, each with a target, make one event."""
    return bool(pipeline.input.pivot) and len({t.target for t in pipeline.tasks.values()}) > 1


def features_ahead(pipeline: "Schema") -> dict[str, Feature]:
    """For each feature from a source with `for`, one more for each horizon, as `sky.sun@1h`."""
    return {
        f"{name}@{horizon}": pipeline.features[name]
        for name, each in joined(pipeline).items()
        if name in pipeline.features and pipeline.sources[each.source].for_ and not each.ahead
        for horizon in _horizons(pipeline)
    }


def _horizons(pipeline: "Schema") -> dict[str, float]:
    horizons = {task.horizon for task in pipeline.tasks.values() if task.horizon}
    return {spelled(each): each for each in sorted(horizons)}
