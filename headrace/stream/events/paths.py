"""The dotted paths that reach into a nested row."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

ABSENT: Any = object()
_MAPPINGS = (dict, Mapping)
# How Sparkplug, SenML and their like call an item's name and its value.
_NAMES = ("name", "n", "key")
_VALUE = re.compile(r"v[sb]?|(?:int|long|float|double|boolean|string)?_?[vV]alue")


class Paths:
    """Paths, each under the name that `lifted` gives its value."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self.groups: dict[str, list[tuple[str, str, str]]] = {}
        for name, path in paths.items():
            parent, _, leaf = path.rpartition(".")
            self.groups.setdefault(parent, []).append((name, leaf, path))

    def lifted(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The row, with what the paths find at its top level. Siblings share the way down."""
        lifted = dict(row)
        for parent, children in self.groups.items():
            node = find(row, parent)
            node = node if type(node) is dict else {}
            for name, leaf, path in children:
                lifted[name] = value = node[leaf] if leaf in node else find(row, path)
                if value is ABSENT:
                    del lifted[name]
        return lifted


def find(node: Any, path: str) -> Any:
    """The value at a dotted path, or `ABSENT`. A name may itself hold dots.

    >>> find({"fields": {"pm2.5": [4, 7]}}, "fields.pm2.5.1")
    7
    >>> find({"metrics": [{"name": "flow", "value": 3.5}]}, "metrics.flow")
    3.5
    """
    if isinstance(node, list):
        index = path.partition(".")[0]
        placed = index.isdecimal() and int(index) < len(node)
        node = {index: node[int(index)]} if placed else _by_name(node)
    elif not isinstance(node, _MAPPINGS):
        return ABSENT
    if path in node:
        return node[path]
    dot = -1
    while (dot := path.find(".", dot + 1)) >= 0:
        if path[:dot] in node and (found := find(node[path[:dot]], path[dot + 1 :])) is not ABSENT:
            return found
    return ABSENT


def leaves(
    node: Any, depth: int, prefix: str = "", places: bool = True
) -> Iterator[tuple[str, Any]]:
    """Every path down to `depth` levels, with its value.

    Without `places`, an item that has a name is given by that alone.

    >>> dict(leaves({"tags": {"unit": "a1"}, "xy": [1, 2]}, depth=2))
    {'tags.unit': 'a1', 'xy.0': 1, 'xy.1': 2}
    """
    if isinstance(node, list):
        named = _by_name(node)
        node = named | dict(enumerate(node) if places or not named else ())
    for name, value in node.items():
        if depth > 1 and isinstance(value, dict | list):
            yield from leaves(value, depth - 1, f"{prefix}{name}.", places)
        else:
            yield f"{prefix}{name}", value


def _by_name(items: list[Any]) -> dict[Any, Any]:
    """A list of named values as NAME: value and NAME.part: part. Empty for any other list."""
    named, names = {}, set()
    for item in items:
        key = next((key for key in _NAMES if key in item), None) if type(item) is dict else None
        if key is None or not isinstance(item[key], str):
            continue
        if (name := item[key].strip()) in names:
            return {}
        names.add(name)
        for part, value in item.items():
            if part != key:
                named[name if _VALUE.fullmatch(str(part)) else f"{name}.{part}"] = value
    return named if names & named.keys() else {}
