"""Tables as named numpy arrays, whose first axis is the row."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = slice | Array
Columns: TypeAlias = dict[str, Array]
GOLDEN = (5**0.5 - 1) / 2


def objects(values: Sequence[Any]) -> Array:
    """A column of Python's objects, as they are."""
    return np.fromiter(values, object, len(values))


def floats(values: Sequence[float | None]) -> Floats:
    """A column of numbers, with NaN for None."""
    return np.fromiter(values, float, len(values))


def length(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def take(columns: Columns, index: Index) -> Columns:
    return {name: column[index] for name, column in columns.items()}


def concatenate(parts: Sequence[Columns]) -> Columns:
    """The rows of all the parts. A column that a part lacks is NaN there.

    >>> concatenate([{"a": np.ones((1, 1))}, {"a": np.ones((1, 2)), "b": np.ones(1)}])
    {'a': array([[1., 0.],
           [1., 1.]]), 'b': array([nan,  1.])}
    """
    joined = {}
    for name in dict.fromkeys(chain(*parts)):
        try:
            joined[name] = np.concatenate([part[name] for part in parts])
        except (KeyError, ValueError):
            shape = max(part[name].shape[1:] for part in parts if name in part)
            joined[name] = np.concatenate([fitted(part, name, shape) for part in parts])
    return joined


def fitted(columns: Columns, name: str, shape: tuple[int, ...]) -> Array:
    """A column whose rows have this shape: NaN if it is absent, and padded with zeros if narrow.

    A narrow one holds probabilities from before a class was known.
    """
    column = columns.get(name)
    if column is None:
        return np.full((length(columns), *shape), np.nan)
    if column.shape[1:] == shape:
        return column
    return np.pad(column, [(0, 0), (0, shape[0] - column.shape[1])])


def dicts(names: Sequence[str], columns: Iterable[Iterable[Any]], count: int) -> list[Any]:
    """A dict for each of `count` rows. Copying a blank one is faster than building each.

    >>> dicts("ab", [[1, 2], [3, 4]], 2)
    [{'a': 1, 'b': 3}, {'a': 2, 'b': 4}]
    """
    rows = [*map(dict.copy, repeat(dict.fromkeys(names), count))]
    for name, column in zip(names, columns):  # noqa: B905
        for row, value in zip(rows, column):  # noqa: B905
            row[name] = value
    return rows


def scattered(numbers: Any) -> Any:
    """A draw between 0 and 1 for a number, or for each. Those of any run spread evenly."""
    return numbers * GOLDEN % 1
