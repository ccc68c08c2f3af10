"""A shard as bytes. docs/snapshots.md describes the format."""

import importlib.metadata
import pickle
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
import zstandard
from river.__version__ import __version__ as river_version

from headrace.stream import pickling, plugins
from headrace.stream.batch import Batch
from headrace.stream.errors import HeadraceError, PipelineError, StateError, WouldDiscardState
from headrace.stream.migrations.snapshot import from_format_1
from headrace.stream.pipeline.models import is_plugin
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from headrace.stream.tasks.ensemble import Timer

FORMAT = 2
MAGIC = b"headrace snapshot\n"
PREFIX = struct.Struct(f"<{len(MAGIC)}sII")
VERSIONS = {
    "headrace": importlib.metadata.version("headrace"),
    "river": river_version,
    "numpy": np.__version__,
}
TRIAL_EVENTS = 40


class Header(msgspec.Struct):
    format: int
    versions: dict[str, str]
    partition: int
    events: int
    clock: float | None
    pipeline: dict[str, Any]


def dump(shard: Shard) -> bytes:
    place = shard.partition, shard.events, shard.pending.clock.now
    head = Header(FORMAT, VERSIONS, *place, shard.pipeline.to_dict())
    text = msgspec.json.encode(head)
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    body = compressor.compress(pickling.dumps(shard.state(), shard.pipeline, "the shard"))
    return PREFIX.pack(MAGIC, FORMAT, len(text)) + text + body


def header(blob: bytes) -> Header:
    with _reading():
        magic, format_, length = PREFIX.unpack_from(blob)
        if magic != MAGIC:
            raise StateError("this is not a headrace snapshot")
        if format_ > FORMAT:
            raise StateError(
                f"the snapshot has format {format_}, and this release reads up to {FORMAT}; "
                "upgrade headrace"
            )
        return msgspec.json.decode(blob[PREFIX.size : PREFIX.size + length], type=Header)


def load(
    blob: bytes, pipeline: Pipeline, discard: bool = False, timer: Timer | None = None
) -> Shard:
    """The stored shard under today's pipeline. Without `discard`, nothing learned may be lost."""
    head = header(blob)
    shard = Shard(pipeline, head.partition, timer)
    with _reading():
        start = PREFIX.size + PREFIX.unpack_from(blob)[2]
        state = pickling.loads(zstandard.decompress(blob[start:]), pipeline)
        if head.format == 1:
            state = from_format_1(state, msgspec.json.decode(blob[PREFIX.size : start]), pipeline)
        losses = shard.resume(state)
    if losses and not discard:
        raise WouldDiscardState(losses)
    return shard


def check(pipeline: Pipeline) -> None:
    """Find at start-up, not at the first crash, a model that cannot be built, saved or loaded."""
    shard = Shard(pipeline)
    # Built-in models are known to be sound, and river's others show their parts as they learn.
    if any(is_plugin(m.type) for task in pipeline.tasks.values() for m in task.models.values()):
        shard.apply(_trial_events(pipeline))
    try:
        load(dump(shard), pipeline)
    except StateError as error:
        raise PipelineError(f"a trial snapshot failed: {error}") from error


def _trial_events(pipeline: Pipeline) -> Batch:
    """Made-up events of one key, far enough apart for each to settle the forecasts before it."""
    count, tasks = TRIAL_EVENTS, pipeline.tasks
    step = max(task.horizon or 1.0 for task in tasks.values())
    return Batch(
        records=[Record(None)] * count,
        roles=["events"] * count,
        faults=[None] * count,
        commands=[None] * count,
        fields=[{}] * count,
        ids=[str(n) for n in range(count)],
        keys=[""] * count,
        times=[step * n for n in range(count)],
        names=pipeline.numbers,
        numbers=np.random.default_rng(0).normal(size=(count, len(pipeline.numbers))),
        categories={name: ["a"] * count for name in pipeline.categories},
        targets={name: [0, 1] * (count // 2) for name in tasks},
    )


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except HeadraceError:
        raise
    except Exception as error:
        cause = error if isinstance(error, pickle.UnpicklingError) else plugins.describe(error)
        raise StateError(f"the snapshot cannot be read: {cause}") from error
