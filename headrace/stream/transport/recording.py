"""A recording: Kafka records in a file, exactly as they were and in their order.

After the line `headrace recording 2` come blocks. A block is a 4-byte big-endian length, then that
many bytes of zlib, which hold a MessagePack array of two. First come the schemas that the block
uses. Then come its records, as [source, partition, offset, key, timestamp, value, shard, shards,
key's schema, value's schema], where a schema is nil or a place among the first. A block of length 0
ends the file, so one that was cut short is known.
"""

import zlib
from collections.abc import Iterator
from typing import Annotated, BinaryIO, Self, TypeAlias

import msgspec

from headrace.stream.errors import InputError
from headrace.stream.events.payload import to_bytes
from headrace.stream.migrations import recording as migrations
from headrace.stream.records import Record, Source
from headrace.stream.schemas.schema import Framed, Schema, Unresolved
from headrace.stream.transport.formats.opened import Opened

MAGIC = b"headrace recording "
VERSION = 2
BLOCK_BYTES = 1 << 20
MAX_BLOCK_BYTES = 1 << 28
# Each block repeats its schemas, so large ones must not fill it.
SCHEMA_DISCOUNT = 16

_Bytes: TypeAlias = bytes | None
_Place: TypeAlias = Annotated[int, msgspec.Meta(ge=0)] | None
_Entry: TypeAlias = tuple[Source, int, int, _Bytes, int | None, _Bytes, int, int, _Place, _Place]
_Schemas: TypeAlias = list[Schema | Unresolved]


class RecordingWriter:
    """A context manager. The end mark is written only if the block ends without an error."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self._entries: list[_Entry] = []
        self._schemas: dict[Schema | Unresolved, int] = {}
        self._size = 0
        self.count = 0

    def __enter__(self) -> Self:
        self._out.write(b"%s%d\n" % (MAGIC, VERSION))
        return self

    def write(self, record: Record) -> None:
        value = to_bytes(record.value)
        self._entries.append(
            (
                record.source,
                record.partition,
                record.offset,
                _plain(record.key),
                record.timestamp,
                _plain(value),
                record.shard,
                record.shards,
                self._place(record.key),
                self._place(value),
            )
        )
        self.count += 1
        self._size += 32 + len(value or b"") + len(record.key or b"")
        if self._size >= BLOCK_BYTES:
            self._write_block()

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            if self._entries:
                self._write_block()
            self._out.write(bytes(4))

    def _place(self, data: bytes | None) -> int | None:
        if type(data) is not Framed:
            return None
        if data.schema not in self._schemas:
            self._size += len(msgspec.msgpack.encode(data.schema)) // SCHEMA_DISCOUNT
        return self._schemas.setdefault(data.schema, len(self._schemas))

    def _write_block(self) -> None:
        block = zlib.compress(msgspec.msgpack.encode(([*self._schemas], self._entries)), level=1)
        self._out.write(len(block).to_bytes(4) + block)
        self._entries, self._schemas, self._size = [], {}, 0


def read_recording(file: Opened) -> Iterator[Record]:
    version = file.stream.readline(40).removeprefix(MAGIC).decode(errors="replace").strip()
    if version not in map(str, range(1, VERSION + 1)):
        raise InputError(
            f"{file.name} is a recording of version {version!r}, "
            f"and this headrace reads up to version {VERSION}"
        )
    while length := int.from_bytes(_exactly(file, 4)):
        yield from _block(file, length, version)
    if file.stream.read(1):
        raise InputError(f"{file.name} goes on after the end of the recording; it is damaged")


def _block(file: Opened, length: int, version: str) -> list[Record]:
    inflater = zlib.decompressobj()
    try:
        block = inflater.decompress(_exactly(file, min(length, MAX_BLOCK_BYTES)), MAX_BLOCK_BYTES)
        if not inflater.eof or inflater.unused_data:
            raise zlib.error("a block is not as long as it says")
        if version == "1":
            return [_record(entry, []) for entry in migrations.entries(block)]
        schemas, entries = msgspec.msgpack.decode(block, type=tuple[_Schemas, list[_Entry]])
        return [_record(entry, schemas) for entry in entries]
    except (zlib.error, msgspec.MsgspecError, IndexError, RecursionError) as error:
        raise InputError(f"{file.name} is a damaged recording: {error}") from error


def _record(entry: _Entry, schemas: _Schemas) -> Record:
    source, partition, offset, key, stamp, value, shard, shards, of_key, of_value = entry
    if key and of_key is not None:
        key = Framed(key, schemas[of_key])
    if value and of_value is not None:
        value = Framed(value, schemas[of_value])
    return Record(value, source, partition, offset, key, stamp, 0, shard, shards)


def _plain(data: bytes | None) -> bytes | None:
    return None if data is None else bytes(data)


def _exactly(file: Opened, size: int) -> bytes:
    data = file.stream.read(size)
    if len(data) < size:
        raise InputError(f"{file.name} is a recording that was cut short; copy or record it again")
    return data
