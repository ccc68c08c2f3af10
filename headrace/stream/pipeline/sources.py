"""Which of a pipeline's fields come from its sources."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from headrace.stream.pipeline.features import Feature, fields_of
from headrace.stream.pipeline.horizons import spelled
from headrace.stream.pipeline.inputs import Source


class Joined(NamedTuple):
    """A source's field, as it is for the time `ahead` seconds after an event's."""

    source: str
    field: str
    ahead: float = 0.0


def joined(
    fields: Iterable[str], sources: Mapping[str, Source], horizons: Iterable[float | None]
) -> dict[str, Joined]:
    """Those of the fields that sources give.

    >>> joined(["load", "sky.sun@1h"], {"sky": Source(**{"for": "valid"})}, [3600.0])
    {'sky.sun@1h': Joined(source='sky', field='sun', ahead=3600.0)}
    """
    found, ahead = {}, {spelled(each): each for each in horizons if each}
    for name in fields:
        source, _, field = name.partition(".")
        if field and source in sources:
            plain, _, horizon = field.rpartition("@")
            later = plain and sources[source].for_ and horizon in ahead
            found[name] = Joined(source, plain, ahead[horizon]) if later else Joined(source, field)
    return found


def features_ahead(
    features: Mapping[str, Feature], sources: Mapping[str, Source], horizons: Iterable[float | None]
) -> dict[str, Feature]:
    """For each feature from a source with `for`, one more for each horizon, as `sky.sun@1h`."""
    ahead = sorted({each for each in horizons if each})
    fields = joined(fields_of(features), sources, ahead)
    return {
        f"{name}@{spelled(horizon)}": features[name]
        for name, each in fields.items()
        if name in features and sources[each.source].for_ and not each.ahead
        for horizon in ahead
    }
