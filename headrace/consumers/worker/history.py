"""What a shard's inputs still hold, in the order that a worker would give it."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from headrace.consumers.worker.merge import merge
from headrace.consumers.worker.queue import Queue
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.topics import Topics
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import RUN, Output, Shard
from headrace.stream.transport.kafka.interface import Admin, Partition, Span

STEP, STEP_BYTES = 2000, 4 << 20
Offsets = Mapping[Partition, int]


class History:
    def __init__(self, pipeline: Pipeline, ranges: RangeReader) -> None:
        self._topics, self._decoder, self._ranges = Topics(pipeline), Decoder(pipeline), ranges

    def starts(
        self, admin: Admin, spans: Mapping[Partition, Span], since: float
    ) -> dict[Partition, int]:
        """Where the events and labels begin that Kafka stamped `since` these epoch seconds.

        Sources and commands are left out, since their older records still hold.
        """
        inputs = self._topics.inputs
        timed = [where for where in spans if inputs[where.topic].role in ("events", "labels")]
        return admin.offsets_at(timed, since)

    def by_time(self, starts: Offsets, ends: Offsets, shard: int, shards: int) -> Iterator[Record]:
        inputs, times_of = self._topics.inputs, self._decoder.times_of
        queues = {where: Queue(inputs[where.topic], starts[where], times_of) for where in ends}
        for where, queue in queues.items():
            queue.end = ends[where]
        while any(queue.position < queue.end for queue in queues.values()):
            for where, queue in queues.items():
                queue.taken.clear()
                room = len(queue.records) < STEP and queue.size < STEP_BYTES
                if queue.awaits or (room and queue.read < queue.end):
                    end = min(queue.read + STEP, queue.end)
                    records, end = self._ranges.read_some(where, queue.read, end)
                    for record in records:
                        record.source, record.shard, record.shards = queue.input.name, shard, shards
                    queue.add(records)
                    queue.read = end
            yield from merge(list(queues.values()), STEP)[0]

    def teach(self, shard: Shard, records: Iterable[Record]) -> None:
        """Apply the records, and drop the outputs."""
        deque(self.outputs(shard, records), maxlen=0)

    def outputs(self, shard: Shard, records: Iterable[Record]) -> Iterator[list[Output]]:
        """Apply the records a slice at a time, and give the outputs of each."""
        rest = iter(records)
        while chunk := list(_slice(rest)):
            self._ranges.tick()
            yield shard.apply(self._decoder.decode(chunk))


def _slice(records: Iterator[Record]) -> Iterator[Record]:
    size = 0
    for record in islice(records, RUN):
        yield record
        if (size := size + len(record.value or b"")) > STEP_BYTES:
            return
