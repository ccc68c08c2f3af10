"""Cutting records into batches, and putting a batch's outputs back in its order."""

from collections.abc import Iterable, Iterator

from headrace.stream.events.events import END
from headrace.stream.health import LATELY
from headrace.stream.inputs import is_events
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record, Rejection
from headrace.stream.shard import Output

# A replay looks for problems after each batch, so none may come and go within one.
RECORDS = LATELY
BYTES = 4_000_000


def batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        batch.append(record)
        if isinstance(record.value, bytes):
            size += len(record.value)
        if len(batch) == RECORDS or size > BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def ended(records: Iterable[Record], pipeline: Pipeline) -> Iterator[Record]:
    """The records, and then word to each shard that a pivot need wait for no more readings."""
    if not pipeline.input.pivot:
        yield from records
        return
    shards: dict[int, int] = {}
    for record in records:
        shards[record.shard] = record.shards
        yield record
    yield from (Record(None, END, shard=shard, shards=count) for shard, count in shards.items())


def in_order_of(batch: list[Record], outputs: list[Output]) -> list[Output]:
    """Sort outputs that several shards gave, each in its own order."""
    if not outputs or all(record.shard == batch[0].shard for record in batch):
        return outputs
    places = {_origin(each): n for n, each in enumerate(batch)}

    def place(output: Output) -> tuple[int, int]:
        if isinstance(output, Rejection):
            origin = _origin(output.record)
        else:
            origin = ("events", output.partition, output.offset)
        # A label that came before its event may be rejected in a later batch than its own.
        return places.get(origin, len(batch)), origin[1]

    return sorted(outputs, key=place)


def _origin(record: Record) -> tuple[str, int, int]:
    return "events" if is_events(record.source) else record.source, record.partition, record.offset
