"""Moving many values between Python and numpy, at a third to a half of the usual cost."""

import struct
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import repeat
from math import nan
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray


def flatten(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, lists, [])


def floats(values: Sequence[float]) -> NDArray[np.float64]:
    """A read-only array. struct reads Python's floats about three times as fast as numpy does."""
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))


def table(lists: Sequence[Any], width: int) -> NDArray[np.float64]:
    """A row for each list. A short one is padded with zeros, and None becomes NaN.

    >>> table([[1, 2], [3], None], 2).tolist()
    [[1.0, 2.0], [3.0, 0.0], [nan, nan]]
    """
    flat = flatten(lists) if all(lists) else []
    if len(flat) < len(lists) * width:
        nothing, zeros = [nan] * width, [0.0] * width
        padded = [nothing if each is None else [*each, *zeros[len(each) :]] for each in lists]
        flat = flatten(padded)
    return floats(flat).reshape(len(lists), width)


def rows(array: NDArray[np.float64]) -> list[bytes]:
    """The bytes of each row."""
    if not array.size:
        return [b""] * len(array)
    made: list[bytes] = array.view(f"V{array[0].nbytes}").ravel().tolist()
    return made


def dicts(names: Sequence[str], rows: NDArray[np.float64]) -> list[dict[str, Any]]:
    """A dict for each row.

    >>> dicts("ab", np.eye(2))
    [{'a': 1.0, 'b': 0.0}, {'a': 0.0, 'b': 1.0}]
    """
    made = [*map(dict.copy, repeat(dict.fromkeys(names), len(rows)))]
    for name, column in zip(names, rows.T.tolist(), strict=True):
        for each, value in zip(made, column):  # noqa: B905
            each[name] = value
    return made
