"""numpy arrays as a scoreboard keeps and shows them. Rows run along the last axis."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]


class Packed(Struct, array_like=True):
    """An array as plain data."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes


def pack(arrays: Mapping[str, Array]) -> dict[str, Packed]:
    return {name: Packed(a.dtype.str, a.shape, a.tobytes()) for name, a in arrays.items()}


def unpack(packed: Mapping[str, Packed]) -> Arrays:
    return {name: np.frombuffer(p.data, p.dtype).reshape(p.shape) for name, p in packed.items()}


def join(parts: Sequence[Arrays]) -> Arrays:
    """The rows of all the parts, in order."""
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def listed(values: Array) -> list[float | None]:
    """The values as JSON can hold them: None for what is not finite."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def spread(
    array: Array, axis: int, places: Sequence[int], size: int, blank: Array | float = 0
) -> Array:
    """Move the entries along `axis` to `places` among `size`, with `blank` between.

    >>> spread(np.array([7, 8]), 0, [2, 0], 3).tolist()
    [8, 0, 7]
    """
    wide = np.full((*array.shape[:axis], size, *array.shape[axis + 1 :]), blank, array.dtype)
    wide.swapaxes(0, axis)[list(places)] = array.swapaxes(0, axis)
    return wide


def running_sum(start: Array, terms: Array) -> Array:
    """Add the rows one by one: `sum` pairs them up, so its last bits depend on the batch."""
    sums = np.add.accumulate(np.concatenate([start[..., None], terms], axis=-1), axis=-1)
    return sums[..., -1].copy()


def add_at(array: Array, cells: Array, terms: Array | int) -> None:
    """Add the terms one by one to cells of the flattened array."""
    # An unpickled array has a dtype object of its own, with which `at` is thirty times slower.
    np.add.at(array.reshape(-1).view(array.dtype.str), cells, terms)


class Ring:
    """The last `size` rows of some arrays, starting with those in `arrays`."""

    def __init__(self, size: int, arrays: Arrays) -> None:
        self._size = size
        self._count = 0
        self._arrays = {n: np.empty((*a.shape[:-1], size), a.dtype) for n, a in arrays.items()}
        self.extend(arrays)

    def extend(self, arrays: Arrays) -> None:
        start = self._count % self._size
        for name, ring in self._arrays.items():
            rows = arrays[name][..., -self._size :]
            head, wrapped = rows[..., : self._size - start], rows[..., self._size - start :]
            ring[..., start : start + head.shape[-1]] = head
            ring[..., : wrapped.shape[-1]] = wrapped
        self._count += rows.shape[-1]

    def rows(self) -> Arrays:
        """A copy, oldest first."""
        start, end = self._count % self._size, min(self._count, self._size)
        return {
            name: np.concatenate([ring[..., start:end], ring[..., :start]], axis=-1)
            for name, ring in self._arrays.items()
        }
