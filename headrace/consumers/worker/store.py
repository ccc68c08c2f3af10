"""Snapshots in the state topic: chunks, then a manifest that lists every generation kept.

The parts of a snapshot that hold older waiting rows are stored once, under their names.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Annotated

import msgspec
from msgspec.structs import replace

from headrace.consumers.worker.generations import CHUNK, NEWEST, Generation
from headrace.consumers.worker.journal import parse
from headrace.consumers.worker.ranges import RangeReader
from headrace.stream.errors import StateError
from headrace.stream.migrations import journal as migrations
from headrace.stream.parts import Part
from headrace.stream.transport.kafka.interface import Message, Partition, Span

LOST = -1


class StoredPart(msgspec.Struct, array_like=True):
    """Its chunks are at or after `offset`. `unused` counts the snapshots since one needed it.

    The offset is `LOST` if the chunks may be damaged.
    """

    size: int
    offset: int
    unused: int = 0


class Manifest(msgspec.Struct):
    """`positions` has the next offset in each partition that the shard has ever read.

    `consented` is as in the journal, so that either log remembers it when the other is lost.
    Every offer before the offset `settled` of the shard's commands has been taken or dropped.
    """

    format: int
    shards: int
    positions: list[tuple[str, int, int]]
    generations: Annotated[list[Generation], msgspec.Meta(min_length=1)]
    parts: dict[str, StoredPart] = {}
    consented: bool = False
    settled: int = 0


def parts_after(
    stored: dict[str, StoredPart], parts: Sequence[Part], offset: int
) -> dict[str, StoredPart]:
    """The parts to keep once a snapshot has these. The newest generations can then be restored."""
    kept = {
        n: replace(part, unused=part.unused + 1)
        for n, part in stored.items()
        if part.unused + 1 < NEWEST
    }
    for part in parts:
        old = stored.get(part.name)
        kept[part.name] = StoredPart(
            len(part), old.offset if old and old.offset != LOST else offset
        )
    return kept


def messages(
    blob: bytes,
    parts: Sequence[Part],
    manifest: Manifest,
    before: Sequence[Generation],
    stored: dict[str, StoredPart],
) -> list[Message]:
    """What stores the manifest's first generation, and deletes all that it no longer lists."""
    number = manifest.generations[0].number
    had = {name for name, part in stored.items() if part.offset != LOST}
    new = {part.name: part for part in parts if part.name not in had} | {str(number): blob}
    written: list[Message] = [
        (key, data[n * CHUNK : (n + 1) * CHUNK])
        for name, data in new.items()
        for n, key in enumerate(keys_of(name, len(data)))
    ]
    deleted = [
        key for name in stored.keys() - manifest.parts for key in keys_of(name, stored[name].size)
    ]
    for each in before:
        if each not in manifest.generations:
            deleted += [*keys_of(each.number, each.size), b"%d/manifest" % each.number]
    tombstones = [(key, None) for key in deleted]
    return [*written, *tombstones, (b"%d/manifest" % number, msgspec.json.encode(manifest))]


def newest_manifest(ranges: RangeReader, state: Partition, span: Span) -> Manifest | None:
    for record in ranges.backwards(state, span.first, span.end):
        is_manifest = record.value and record.key and record.key.endswith(b"/manifest")
        if is_manifest and (manifest := parse(record, state, Manifest, migrations.manifest)):
            return manifest
    return None


def read(ranges: RangeReader, state: Partition, span: Span, generation: Generation) -> bytes:
    """A snapshot less its parts. Raises `StateError` unless its bytes are those written."""
    keys = {"": keys_of(generation.number, generation.size)}
    [(_, blob)] = _gather(ranges, state, span, generation.state_offset, keys)
    if zlib.crc32(blob) != generation.checksum:
        raise StateError("some of its chunks are missing or changed")
    return blob


def read_parts(
    ranges: RangeReader,
    state: Partition,
    span: Span,
    names: list[str],
    stored: dict[str, StoredPart],
) -> list[Part]:
    """Those that were written together are read in one pass."""
    if not stored.keys() >= set(names):
        raise StateError("the predictions that waited in it are no longer stored")
    found: dict[str, Part] = {}
    for offset, group in groupby(
        sorted(set(names), key=lambda n: stored[n].offset), lambda n: stored[n].offset
    ):
        keys = {name: keys_of(name, stored[name].size) for name in group}
        for name, data in _gather(ranges, state, span, offset, keys):
            found[name] = Part(data)
    return [found[name] for name in names]


def _gather(
    ranges: RangeReader, state: Partition, span: Span, offset: int, keys: dict[str, list[bytes]]
) -> Iterator[tuple[str, bytes]]:
    """The bytes under each name, as soon as all its chunks have been read."""
    owners = {key: name for name, own in keys.items() for key in own}
    chunks: dict[bytes, bytes] = {}
    for record in ranges.forwards(
        state, max(span.first, offset), span.end, min(len(owners) + 1, 32)
    ):
        if record.key and record.key in owners and isinstance(record.value, bytes):
            name, chunks[record.key] = owners.pop(record.key), record.value
            if chunks.keys() >= set(keys[name]):
                yield name, b"".join(map(chunks.pop, keys[name]))
            if not owners:
                return
    raise StateError("some of its chunks are missing or changed")


def keys_of(name: str | int, size: int) -> list[bytes]:
    return [f"{name}/{n}".encode() for n in range(-(-size // CHUNK))]
