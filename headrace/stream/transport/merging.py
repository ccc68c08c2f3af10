"""Events, sources and labels that are kept apart, as one stream in the order of time."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from operator import itemgetter
from typing import TypeVar

from msgspec.structs import astuple, replace

from headrace.stream.errors import UsageError, nearest
from headrace.stream.events.decoder import CHUNK, Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.atomic import AnyPath
from headrace.stream.transport.files import Records, open_records

T = TypeVar("T")


class UntimedLabel(Record):
    """A label that does not say when it came, and so follows its event."""


@contextmanager
def open_inputs(
    path: AnyPath,
    pipeline: Pipeline,
    sources: Mapping[str, AnyPath] | None = None,
    labels: AnyPath | None = None,
) -> Iterator[Records]:
    """As `open_records`, with the records of further files among those of the first."""
    paths = further_inputs(pipeline, sources, labels)
    if [path, *paths.values()].count("-") > 1:
        raise UsageError("only one of the files can be standard input")
    with ExitStack() as stack:
        events = stack.enter_context(open_records(path, pipeline))
        others = {
            name: stack.enter_context(open_records(each, pipeline, input_=name))
            for name, each in paths.items()
        }
        yield Records(events.file, merged(pipeline, events, others)) if others else events


def further_inputs(
    pipeline: Pipeline, sources: Mapping[str, T] | None, labels: T | None
) -> dict[str, T]:
    """By the name of its input, what was given beside the events."""
    for name in (sources or {}).keys() - pipeline.sources.keys():
        hint = nearest(name, pipeline.sources) or f"; describe it under [sources.{name}]"
        raise UsageError(f"the pipeline has no source {name!r}{hint}")
    if labels is not None and not pipeline.labels:
        raise UsageError("to join labels to events, the pipeline needs [labels] and input.id")
    return {**(sources or {}), **({} if labels is None else {"labels": labels})}


def merged(
    pipeline: Pipeline, events: Iterable[Record], others: Mapping[str, Iterable[Record]]
) -> Iterator[Record]:
    """Each input must be in order. At one time, sources come first and labels last.

    The others' records go to each shard, and the first event tells how many there are.
    """
    decoder, events = Decoder(pipeline), iter(events)
    first = list(islice(events, 1))
    if any(pipeline.sources[name].time for name in others if name != "labels") and not (
        pipeline.input.time or all(each.timestamp for each in first)
    ):
        raise UsageError("to find a source's records by their time, events need input.time")
    shards = first[0].shards if first else 1
    streams = {name: _spread(each, name, shards) for name, each in others.items()}
    events, labels = chain(first, events), streams.pop("labels", iter(()))
    start = list(islice(labels, CHUNK))
    labels = chain(start, labels)
    if start and all(time is None for time in decoder.times_of(start)):
        events, labels = _after_their_events(decoder, events, labels), iter(())
    timed = (_timed(decoder, each) for each in (*streams.values(), events, labels))
    yield from map(itemgetter(1), heapq.merge(*timed, key=itemgetter(0)))


def _spread(records: Iterable[Record], name: str, shards: int) -> Iterator[Record]:
    for record in records:
        for shard in range(shards):
            yield replace(record, source=name, shard=shard, shards=shards)


def _timed(decoder: Decoder, records: Iterator[Record]) -> Iterator[tuple[float, Record]]:
    """A record without a time stays behind the one before it."""
    latest = -math.inf
    while chunk := list(islice(records, CHUNK)):
        for time, record in zip(decoder.times_of(chunk), chunk, strict=True):
            latest = latest if time is None else time
            yield latest, record


def _after_their_events(
    decoder: Decoder, events: Iterable[Record], labels: Iterable[Record]
) -> Iterator[Record]:
    by_id: defaultdict[str, list[tuple[str | None, Record]]] = defaultdict(list)
    for row in decoder.rows(labels):
        by_id[row.id].append((row.key, UntimedLabel(*astuple(row.record))))
    for row in decoder.rows(events):
        yield row.record
        if row.role == "events" and (found := by_id.pop(row.id, None)):
            own = {None, row.key} if row.key else {key for key, _ in found}
            yield from (label for key, label in found if key in own)
            if rest := [each for each in found if each[0] not in own]:
                by_id[row.id] = rest
    yield from (label for found in by_id.values() for _, label in found)
