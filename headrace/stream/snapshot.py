"""A shard as bytes. docs/snapshots.md describes the format."""

import importlib.metadata
import logging
import pickle
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np
import zstandard
from river.__version__ import __version__ as river_version

from headrace.stream import pickling, plugins
from headrace.stream.batch import Batch
from headrace.stream.errors import HeadraceError, PipelineError, StateError, WouldDiscardState
from headrace.stream.features.categories import agree
from headrace.stream.migrations.format_2 import from_format_2
from headrace.stream.migrations.format_3 import from_format_3
from headrace.stream.migrations.format_4 import from_format_4
from headrace.stream.migrations.snapshot import from_format_1
from headrace.stream.parking import MOST_VERSIONS, Changes, Parked
from headrace.stream.parts import Part
from headrace.stream.pipeline.models import is_plugin
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from headrace.stream.tasks.ensemble import Timer

log = logging.getLogger(__name__)

FORMAT = 5
MAGIC = b"headrace snapshot\n"
PREFIX = struct.Struct(f"<{len(MAGIC)}sII")
VERSIONS = {
    "headrace": importlib.metadata.version("headrace"),
    "river": river_version,
    "numpy": np.__version__,
}
TRIAL_EVENTS = 40
Split = tuple[bytes, list[Part]]


class Header(msgspec.Struct):
    format: int
    versions: dict[str, str]
    partition: int
    events: int
    clock: float | None
    pipeline: dict[str, Any]
    parts: list[tuple[str, int]] = []
    version: str = ""


def split(shard: Shard) -> Split:
    """A snapshot without the parts that hold older waiting rows, and those parts.

    A part never changes, so one that was stored with an earlier snapshot need not be stored again.
    """
    parts: list[Part] = []
    for each in shard.parking.expire(time.time()):
        log.warning(
            "shard %d: dropping parked version %s, since limits.parked has passed; what was "
            "parked with it would now start cold",
            *(shard.partition, each.version),
        )
    state = pickling.dumps(shard.state(), shard.pipeline, "the shard", parts)
    place = shard.partition, shard.events, shard.pending.clock.now
    listed = [(part.name, len(part)) for part in parts]
    head = Header(FORMAT, VERSIONS, *place, shard.pipeline.to_dict(), listed, shard.version)
    text = msgspec.json.encode(head)
    body = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(state)
    return PREFIX.pack(MAGIC, FORMAT, len(text)) + text + body, parts


def dump(shard: Shard) -> bytes:
    """A whole snapshot: the parts follow the rest."""
    rest, parts = split(shard)
    return b"".join([rest, *parts])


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
    blob: bytes,
    pipeline: Pipeline,
    discard: bool = False,
    timer: Timer | None = None,
    parts: Sequence[Part] | None = None,
    park: bool = True,
) -> Shard:
    """The stored shard under today's pipeline. Without `discard`, nothing learned may be lost.

    What an edit takes away is parked for `limits.parked`, and what it brings back is unparked.
    Without `park`, as when another shard is to adopt this one, that is a loss too.
    Give the `parts` of a snapshot that was `split`. Empty ones leave out what waits for labels.
    """
    head = header(blob)
    shard = Shard(pipeline, head.partition, timer)
    with _reading():
        end = len(blob)
        if parts is None:
            sizes = [size for _, size in head.parts]
            edges = list(accumulate(sizes, initial=(end := end - sum(sizes))))
            parts = [Part(memoryview(blob)[a:b]) for a, b in pairwise(edges)]
        if any(
            part and part.name != name for part, (name, _) in zip(parts, head.parts, strict=True)
        ):
            raise ValueError("a part of it has changed")
        state, losses = _state(rest := Part(memoryview(blob)[:end]), shard, parts)
        edited = head.version != shard.version
        changes = shard.resume(state, list(_unpark(state, shard)) if edited else ())
    # With no edit to blame it is the snapshot that is bad, and an earlier one may serve.
    if changes.unreadable and not edited:
        raise StateError(f"the snapshot cannot be read: {changes.unreadable[0]}")
    losses += changes.lost + changes.unreadable + changes.parked * (not park)
    if losses and not discard:
        raise WouldDiscardState(losses)
    if park and (changes.parked or changes.reshaped):
        _park(shard, Parked(head.version, time.time() + pipeline.limits.parked, rest), changes)
    return shard


def _park(shard: Shard, parked: Parked, changes: Changes) -> None:
    for dropped in shard.parking.park(parked):
        log.warning(
            "shard %d: dropping parked version %s, since at most %d are kept",
            *(shard.partition, dropped.version, MOST_VERSIONS),
        )
    until = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(parked.until))
    for each in changes.parked:
        log.warning("shard %d: parked until %s: %s", shard.partition, until, each)
    for task in changes.reshaped:
        log.info(
            "shard %d: the features of %s changed, and its models go on", shard.partition, task
        )


def _state(blob: bytes, shard: Shard, parts: Sequence[Part]) -> tuple[dict[str, Any], list[str]]:
    """What a `split` snapshot holds, in today's format, and what converting it has lost."""
    head, pipeline, start = header(blob), shard.pipeline, PREFIX.size + PREFIX.unpack_from(blob)[2]
    state = pickling.loads(zstandard.decompress(blob[start:]), pipeline, parts)
    if head.format == 1:
        state = from_format_1(state, msgspec.json.decode(blob[PREFIX.size : start]), pipeline)
    if head.format < 3:
        from_format_2(state, head.partition, pipeline)
    layouts = {name: task.labels.layout for name, task in shard.tasks.items()}
    losses = from_format_3(state, layouts) if head.format < 4 else []
    if head.format < 5:
        from_format_4(state)
    return state, losses


def _unpark(state: dict[str, Any], shard: Shard) -> Iterator[dict[str, Any]]:
    for version, _, blob in state["parking"]:
        try:
            with _reading():
                if blob:
                    parked, _ = _state(blob, shard, [Part() for _ in header(blob).parts])
                    _check_codes(parked, state)
                    yield parked
        except StateError as error:
            log.warning(
                "shard %d: passing over parked version %s: %s", shard.partition, version, error
            )


def _check_codes(parked: dict[str, Any], state: dict[str, Any]) -> None:
    """A model knows a category's values by number, and would take one for another."""
    then, now = (each["features"]["categories"] for each in (parked, state))
    for name in then:
        if name in now and not agree(then[name]["codes"], now[name]["codes"]):
            raise StateError(f"the models that replaced it number the values of {name!r} otherwise")


def load_models(blob: bytes, pipeline: Pipeline) -> Shard:
    """The shard of a snapshot that was `split`, less its older waiting rows."""
    return load(blob, pipeline, parts=[Part() for _ in header(blob).parts])


def check(pipeline: Pipeline) -> None:
    """Find at start-up, not at the first crash, a model that cannot be built, saved or loaded."""
    shard = Shard(pipeline)
    # Built-in models are known to be sound, and river's others show their parts as they learn.
    models = [model for task in pipeline.tasks.values() for model in task.models.values()]
    if any(is_plugin(m.type) for m in models) or any(
        a.detector for a in pipeline.anomalies.values()
    ):
        shard.apply(_trial_events(pipeline))
    try:
        load(dump(shard), pipeline)
    except StateError as error:
        raise PipelineError(f"a trial snapshot failed: {error}") from error


def _trial_events(pipeline: Pipeline) -> Batch:
    """Made-up events of one key, far enough apart for each to settle the forecasts before it."""
    count, tasks = TRIAL_EVENTS, pipeline.tasks
    step = max((task.horizon or 1.0 for task in tasks.values()), default=1.0)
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
        links={name: ["a"] * count for name in pipeline.sources},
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
