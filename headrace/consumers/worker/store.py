"""Snapshots in the state topic: chunks, then a manifest that lists every generation kept."""

import zlib
from collections.abc import Sequence
from typing import Annotated

import msgspec

from headrace.consumers.worker.generations import CHUNK, Generation
from headrace.consumers.worker.journal import parse
from headrace.consumers.worker.ranges import RangeReader
from headrace.stream.errors import StateError
from headrace.stream.migrations import journal as migrations
from headrace.stream.transport.kafka.interface import Message, Partition, Span


class Manifest(msgspec.Struct):
    """`positions` has the next offset in each partition that the shard has ever read."""

    format: int
    shards: int
    positions: list[tuple[str, int, int]]
    generations: Annotated[list[Generation], msgspec.Meta(min_length=1)]


def messages(blob: bytes, manifest: Manifest, before: Sequence[Generation]) -> list[Message]:
    """What stores the manifest's first generation, and deletes those that it no longer lists."""
    *chunk_keys, manifest_key = _keys(manifest.generations[0])
    chunks = [(key, blob[n * CHUNK : (n + 1) * CHUNK]) for n, key in enumerate(chunk_keys)]
    dropped = [each for each in before if each not in manifest.generations]
    tombstones = [(key, None) for each in dropped for key in _keys(each)]
    return [*chunks, *tombstones, (manifest_key, msgspec.json.encode(manifest))]


def newest_manifest(ranges: RangeReader, state: Partition, span: Span) -> Manifest | None:
    for record in ranges.backwards(state, span.first, span.end):
        is_manifest = record.value and record.key and record.key.endswith(b"/manifest")
        if is_manifest and (manifest := parse(record, state, Manifest, migrations.manifest)):
            return manifest
    return None


def read(ranges: RangeReader, state: Partition, span: Span, generation: Generation) -> bytes:
    """A snapshot. Raises `StateError` unless its bytes are those that were written."""
    chunks = dict.fromkeys(_keys(generation)[:-1], b"")
    missing = set(chunks)
    start = max(span.first, generation.state_offset)
    for record in ranges.forwards(state, start, span.end, step=min(generation.chunks + 1, 64)):
        if record.key and record.key in missing and isinstance(record.value, bytes):
            chunks[record.key] = record.value
            missing.remove(record.key)
            if not missing:
                break
    blob = b"".join(chunks.values())
    if missing or zlib.crc32(blob) != generation.checksum:
        raise StateError("some of its chunks are missing or changed")
    return blob


def _keys(generation: Generation) -> list[bytes]:
    parts = [*range(generation.chunks), "manifest"]
    return [f"{generation.number}/{part}".encode() for part in parts]
