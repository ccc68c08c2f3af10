"""Places in a pipeline's tables, and putting values there."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeAlias

from headrace.stream.errors import PipelineError, nearest

Document: TypeAlias = dict[str, Any]
Place: TypeAlias = tuple[str, ...]
Point: TypeAlias = dict[Place, Any]
"""A value for each of some settings."""

# These say what is predicted and how it is judged: trials that differ in them do not compare.
QUESTION = {"kind", "target", "horizon", "positive", "classes", "models"}


def locate(dotted: str, document: Document) -> Place:
    """Split a key of `[tune]` at the dots that are not part of a name.

    >>> locate("features.pm2.5.lags", {"features": {"pm2.5": "number"}})
    ('features', 'pm2.5', 'lags')
    """
    table, _, rest = dotted.partition(".")
    if table == "transform" and rest:
        return table, *rest.split(".")
    if table == "features":
        name, keys = _named(dotted, "feature", rest, document.get(table, {}))
        return table, name, *keys
    if table == "tasks":
        task, keys = _named(dotted, "task", rest, document[table])
        if keys[1:] and keys[0] == "models":
            models = document[table][task].get("models", {})
            model, keys = _named(dotted, "model", ".".join(keys[1:]), models)
            return table, task, "models", model, *keys
        if keys and keys[0] not in QUESTION:
            return table, task, *keys
    raise PipelineError(
        f"tune: {dotted!r} cannot be tuned; name a setting of a feature, of transform, "
        "of how a task learns, or of a model"
    )


def owner(place: Place) -> tuple[str, str] | None:
    """The task and the model, if this is a setting of one model."""
    return (place[1], place[3]) if place[0] == "tasks" and place[2] == "models" else None


def applied(document: Document, point: Point) -> Document:
    """A copy of the tables with these values."""
    document = deepcopy(document)
    for place, value in point.items():
        table = document
        for key in place[:-1]:
            inner = table.get(key, {})
            # A feature in its short form is just its type.
            table[key] = inner if isinstance(inner, dict) else {"type": inner}
            table = table[key]
        # A bare list on a model would be read as several models.
        wrap = owner(place) and isinstance(value, list)
        table[place[-1]] = deepcopy([value] if wrap else value)
    return document


def spelled(point: Point) -> dict[str, Any]:
    return {".".join(place): value for place, value in point.items()}


def _named(dotted: str, what: str, rest: str, known: Mapping[str, Any]) -> tuple[str, list[str]]:
    names = [name for name in known if f"{rest}.".startswith(f"{name}.")]
    if not names:
        hint = nearest(rest.split(".")[0], known)
        raise PipelineError(f"tune: {dotted!r} names no {what} of the pipeline{hint}")
    name = max(names, key=len)
    return name, rest.removeprefix(name).split(".")[1:]


def concerning(task: str, point: Point) -> Point:
    """The task's own settings among these, and those that all tasks share."""
    return {place: v for place, v in point.items() if place[0] != "tasks" or place[1] == task}
