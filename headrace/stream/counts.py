"""Counts by name."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

Number = TypeVar("Number", int, float)


def added(counts: Iterable[Mapping[str, Number]]) -> dict[str, Number]:
    total: dict[str, Number] = {}
    for each in counts:
        for name, count in each.items():
            total[name] = total.get(name, 0) + count
    return total
