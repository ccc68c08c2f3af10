"""A pipeline's topics as the records of a recording."""

from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice

from headrace.consumers.worker import journal
from headrace.consumers.worker.merge import merge
from headrace.consumers.worker.queue import Queue
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.sharding import find
from headrace.consumers.worker.topics import Topics, spans_of
from headrace.stream.errors import HeadraceError, nearest
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Partition

# Shards take turns, so that a replay can give them to several cores. Each holds a client.
SHARDS_AT_ONCE = 8
TURN = 128
STEP = 2000


def recorded(connection: Connection, pipeline: Pipeline) -> Iterator[Record]:
    """The records of every input that Kafka holds, each shard's in the order applied."""
    topic, topics = pipeline.events_topic, Topics(pipeline)
    with closing(connection.admin()) as admin:
        counts = admin.partition_counts([topic, topics.journal])
        if topic not in counts:
            hint = nearest(topic, admin.topics())
            raise HeadraceError(f"Kafka at {connection.broker} has no topic {topic}{hint}")
        # The journal also has what shards applied that a reshard has since retired.
        count = max(find(admin, connection, topics).count, counts.get(topics.journal, 0))
    waiting = (applied(connection, pipeline, shard) for shard in range(count))
    turns = deque(islice(waiting, SHARDS_AT_ONCE))
    while turns:
        records = turns.popleft()
        if run := list(islice(records, TURN)):
            yield from run
            turns.append(records)
        else:
            turns.extend(islice(waiting, 1))


def applied(connection: Connection, pipeline: Pipeline, shard: int) -> Iterator[Record]:
    """Every record of the shard's inputs that Kafka holds now.

    Those that the journal does not cover are merged by time, as a worker would merge them.
    """
    topics, times_of = Topics(pipeline), Decoder(pipeline).times_of
    with closing(connection.admin()) as admin, closing(RangeReader(connection)) as ranges:
        # The journal's end is taken first, so that the inputs' ends are past all that it names.
        logs = spans_of(admin, [Partition(topics.journal, shard)])
        sharding = find(admin, connection, topics)
        sizes = sharding.sizes.items()
        spans = spans_of(admin, [Partition(topic, n) for topic, size in sizes for n in range(size)])
        positions = {where: span.first for where, span in spans.items()}

        def by_time(ends: Mapping[Partition, int], shards: int) -> Iterator[Record]:
            queues = {p: Queue(topics.inputs[p.topic], positions[p], times_of) for p in ends}
            for where, queue in queues.items():
                queue.end = min(ends[where], spans[where].stable)
            while any(queue.position < queue.end for queue in queues.values()):
                for where, queue in queues.items():
                    queue.taken.clear()
                    if len(queue.records) < STEP and queue.read < queue.end:
                        end = min(queue.read + STEP, queue.end)
                        records = ranges.read(where, queue.read, end)
                        for record in records:
                            record.source, record.shard, record.shards = (
                                queue.input.name,
                                shard,
                                shards,
                            )
                        queue.add(records)
                        queue.read = end
                yield from merge(list(queues.values()), STEP)[0]

        for log, span in logs.items():
            for entry in journal.entries(ranges.forwards(log, span.first, span.stable), log):
                stretches = [each for each in entry.stretches if each.where in spans]
                if entry.cut != "reshard":
                    starts = {each.where: each.start for each in stretches}
                    yield from by_time(starts, entry.shards)
                yield from journal.records_of(entry, shard, ranges, spans)[0]
                positions |= {
                    each.where: max(each.end, positions[each.where]) for each in stretches
                }
        if shard < sharding.count:
            ends = {p: spans[p].stable for p in sharding.partitions(shard) if p in spans}
            yield from by_time(ends, sharding.count)
