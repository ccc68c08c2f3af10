"""A recording: Kafka records in a file, exactly as they were and in their order.

After the line `headrace recording 2` come blocks. A block is a 4-byte big-endian length, then that
many bytes of zlib, which hold a MessagePack array of [source, partition, offset, key, timestamp,
value, shard, shards]. A block of length 0 ends the file, so one that was cut short is known.
"""

import zlib
from collections.abc import Iterator
from typing import BinaryIO, Self, TypeAlias

import msgspec

from headrace.stream.errors import InputError
from headrace.stream.events.payload import to_bytes
from headrace.stream.migrations import recording as migrations
from headrace.stream.records import Record, Source
from headrace.stream.transport.formats.opened import Opened

MAGIC = b"headrace recording "
VERSION = 2
BLOCK_BYTES = 1 << 20
MAX_BLOCK_BYTES = 1 << 28

_Entry: TypeAlias = tuple[Source, int, int, bytes | None, int | None, bytes | None, int, int]


class RecordingWriter:
    """A context manager. The end mark is written only if the block ends without an error."""

    def __init__(self, out: BinaryIO) -> None:
        self._out = out
        self._entries: list[_Entry] = []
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
                record.key,
                record.timestamp,
                value,
                record.shard,
                record.shards,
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

    def _write_block(self) -> None:
        block = zlib.compress(msgspec.msgpack.encode(self._entries), level=1)
        self._out.write(len(block).to_bytes(4) + block)
        self._entries, self._size = [], 0


def read_recording(file: Opened) -> Iterator[Record]:
    version = file.stream.readline(40).removeprefix(MAGIC).decode(errors="replace").strip()
    if version not in map(str, range(1, VERSION + 1)):
        raise InputError(
            f"{file.name} is a recording of version {version!r}, "
            f"and this headrace reads up to version {VERSION}"
        )
    while length := int.from_bytes(_exactly(file, 4)):
        for source, partition, offset, key, stamp, value, *shard in _block(file, length, version):
            yield Record(value, source, partition, offset, key, stamp, 0, *shard)
    if file.stream.read(1):
        raise InputError(f"{file.name} goes on after the end of the recording; it is damaged")


def _block(file: Opened, length: int, version: str) -> list[_Entry]:
    inflater = zlib.decompressobj()
    try:
        block = inflater.decompress(_exactly(file, min(length, MAX_BLOCK_BYTES)), MAX_BLOCK_BYTES)
        if not inflater.eof or inflater.unused_data:
            raise zlib.error("a block is not as long as it says")
        if version == "1":
            return migrations.entries(block)
        return msgspec.msgpack.decode(block, type=list[_Entry])
    except (zlib.error, msgspec.MsgspecError) as error:
        raise InputError(f"{file.name} is a damaged recording: {error}") from error


def _exactly(file: Opened, size: int) -> bytes:
    data = file.stream.read(size)
    if len(data) < size:
        raise InputError(f"{file.name} is a recording that was cut short; copy or record it again")
    return data
