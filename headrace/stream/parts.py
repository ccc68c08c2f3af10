"""Rows packed into bytes that never change, so that a snapshot need store them only once."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import zstandard

from headrace.stream.columns import Array, Columns, Integers, concatenate, objects, take

# A row is read by unpacking its block.
BLOCK_BYTES = 32_768


class Part(bytes):
    """Bytes that a snapshot refers to by `name`, and may leave out."""

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(self).hexdigest()[:24]


class _Layout(msgspec.Struct, array_like=True):
    first: int
    dtype: str
    offsets: memoryview
    rows: int
    blocks: list[memoryview]


class PackedRows:
    """Rows by rising serial, in compressed blocks. Only `alive` changes."""

    def __init__(self, part: Part, alive: Array | None = None) -> None:
        self.part, self._layout = part, msgspec.msgpack.decode(part, type=_Layout)
        self.first = self._layout.first
        self._offsets = np.frombuffer(self._layout.offsets, self._layout.dtype)
        count = len(self._offsets)
        self.alive = np.ones(count, bool) if alive is None else np.unpackbits(alive)[:count] > 0

    @classmethod
    def of(cls, serials: Integers, columns: Columns) -> "PackedRows":
        offsets = serials - serials[0]
        offsets = offsets.astype(np.min_scalar_type(offsets[-1]))
        rows = max(BLOCK_BYTES // sum(column[:1].nbytes for column in columns.values()), 1)
        blocks = [_pack(take(columns, slice(n, n + rows))) for n in range(0, len(serials), rows)]
        layout = int(serials[0]), offsets.dtype.str, offsets.tobytes(), rows, blocks
        return cls(Part(msgspec.msgpack.encode(layout)))

    def __len__(self) -> int:
        return int(np.count_nonzero(self.alive))

    def serials(self) -> Integers:
        return self._offsets[self.alive].astype(np.int64) + self.first

    def find(self, serials: Integers) -> Integers:
        """The row of each serial, or -1."""
        offsets = self._offsets.astype(np.int64)
        rows = np.searchsorted(offsets, serials - self.first).clip(max=len(offsets) - 1)
        return np.where((offsets[rows] == serials - self.first) & self.alive[rows], rows, -1)

    def get(self, rows: Integers) -> Columns:
        """These rows, which must be in order."""
        blocks, places = np.divmod(rows, self._layout.rows)
        groups = groups_of(blocks)
        return concatenate([_unpack(self._layout.blocks[n], places[at]) for n, at in groups])


def groups_of(values: Integers) -> Iterator[tuple[int, slice]]:
    """Each value of a sorted array, and where it stands.

    >>> list(groups_of(np.array([4, 4, 7])))
    [(4, slice(0, 2, None)), (7, slice(2, 3, None))]
    """
    ends = [*((values[1:] != values[:-1]).nonzero()[0] + 1).tolist(), len(values)]
    for start, end in zip([0, *ends], ends if len(values) else (), strict=False):
        yield int(values[start]), slice(start, end)


def _pack(columns: Columns) -> bytes:
    """The rows' first bytes go together, then their second, since those are alike."""
    packed = {}
    for name, column in columns.items():
        data: Any
        if column.dtype == object:
            data = column.ravel().tolist()
        else:
            data = np.ascontiguousarray(column).reshape(len(column), -1).view(np.uint8).T.tobytes()
        packed[name] = column.dtype.str, column.shape, data
    return zstandard.compress(msgspec.msgpack.encode(packed), 1)


def _unpack(block: memoryview, rows: Integers) -> Columns:
    columns = {}
    for name, (dtype, shape, data) in msgspec.msgpack.decode(zstandard.decompress(block)).items():
        if isinstance(data, list):
            columns[name] = objects(data).reshape(shape)[rows]
        else:
            each = np.frombuffer(data, np.uint8).reshape(-1, shape[0]).T[rows].tobytes()
            columns[name] = np.frombuffer(each, dtype).reshape(len(rows), *shape[1:])
    return columns
