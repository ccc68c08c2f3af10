"""Streams that mix measurements, which must never be pooled in one task."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.pipeline.infer.column import Column
from headrace.stream.pipeline.infer.long_tables import VALUE_WORDS
from headrace.stream.pipeline.infer.sample import NAME_WORDS, words
from headrace.stream.pipeline.infer.survey import Survey

# A column with one of these names says what was measured, and never who measured it.
MEASURE_WORDS = {"measurement", "metric", "variable", "parameter", "quantity", "field", "uom"}
UNITS = re.compile(
    r"(°|deg ?)?[cf]|k|%|%?rh|pp[mb]|[kmg]?(w|wh|va|var)|[km]?[va]|[hk]?pa|m?bar|psi|lu?x|hz"
    r"|dbm?a?|[µμu]g/m[³3]|m[³3](/h)?|l(/min|/s)?|m/s|km/h|mm|rpm|w/m[²2]|cel(sius)?|percent",
    re.IGNORECASE,
)
QUANTITIES = (
    *("temp", "hum", "co2", "voc", "pm2", "pm10", "power", "energy", "voltage", "current"),
    *("pressure", "illuminance", "lux", "battery", "flow", "speed", "rssi", "noise", "rain"),
)


def other_measurements(survey: Survey) -> dict[str, list[str]]:
    """The `where` that leaves out records which have other fields in place of the targets."""
    labelled = np.logical_or.reduce([target.column.filled for target in survey.targets])
    columns = survey.columns.values()
    foreign = [each.filled for each in columns if each.present and not each.filled[labelled].any()]
    if survey.sample.joined_by or not foreign:
        return {}
    others = np.logical_or.reduce(foreign)
    for column in filter(_names_readings, columns):
        names = np.array(column.names, object)
        chosen = set(names[labelled])
        if None not in chosen and not chosen & set(names[others]):
            return {column.name: sorted(chosen)}
    return {}


def refuse_pooling(survey: Survey) -> None:
    """Raises `UsageError` if a target's values are of several quantities."""
    for target in (each.column for each in survey.targets):
        if survey.sample.pivot or words(target.name)[-1] not in VALUE_WORDS:
            continue
        columns = [c for c in survey.columns.values() if c is not target and c.type == "text"]
        if kinds := next(filter(None, (_kinds(each, target) for each in columns)), None):
            named = [c for c in columns if _names_readings(c) and len(_groups(c, target)) > 1]
            column = max(named or columns, key=lambda each: len(_groups(each, target)))
            example = next(iter(_groups(column, target)))
            raise UsageError(
                f"{target.name!r} holds several quantities ({', '.join(kinds[:5])}), and one task "
                f"cannot learn them all. To predict one from the others, name it as {column.name!r}"
                f" does, as in --target {example}. To read only some, pass --where "
                f"{column.name}={example}, once for each"
            )


def _kinds(column: Column, target: Column) -> list[str]:
    """The quantities that a column shows the target to be of, if there are several."""
    groups, own = _groups(column, target), set(words(column.name))
    kinds: list[str] = []
    if own & {"unit", "units"} and "of" not in own:
        kinds = [name for name in groups if UNITS.fullmatch(name)]
        # Devices are called units too, and may be named A, B and C.
        kinds *= any(len(name) > 1 or name == "%" for name in kinds)
    elif own & MEASURE_WORDS or words(column.name) == ["device", "class"]:
        kinds = list(groups)
    elif _names_readings(column):
        kinds = list(dict.fromkeys(_quantities(groups)))
        if len(kinds) < 2 and own & {"name", "type", "kind"} and len(own) == 1:
            kinds = list(groups) * _lie_apart(list(groups.values()))
    return kinds if len(kinds) > 1 else []


def _quantities(names: dict[str, list[float]]) -> Iterator[str]:
    """Of each name, the last word that is a quantity, as in `sensor.power_room_temperature`."""
    for name in names:
        parts = re.findall(r"[a-z]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        yield from [each for part in parts for each in QUANTITIES if part.startswith(each)][-1:]


def _lie_apart(groups: list[list[float]]) -> bool:
    """Whether some group's numbers are all several times another's."""
    sizes = [np.abs(each) for each in groups if not np.isnan(each).all()]
    return bool(sizes and max(map(np.nanmin, sizes)) > 3 * min(map(np.nanmax, sizes)))


def _groups(column: Column, target: Column) -> dict[str, list[float]]:
    groups = defaultdict(list)
    for name, number, filled in zip(column.names, target.numbers, target.filled, strict=True):
        if name and filled:
            groups[name].append(number)
    return groups


def _names_readings(column: Column) -> bool:
    return column.type == "text" and not NAME_WORDS.isdisjoint(words(column.name))
