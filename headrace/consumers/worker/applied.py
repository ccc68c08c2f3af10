"""A partition's records in the order that its shard applied them, for `headrace record`."""

from collections.abc import Iterator, Mapping
from contextlib import closing

from headrace.consumers.worker import journal
from headrace.consumers.worker.merge import merge, queues_of
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.topics import Topics
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Partition

STEP = 2000


def applied(connection: Connection, pipeline: Pipeline, partition: int) -> Iterator[Record]:
    """Every event, label and command that Kafka holds now.

    Those that the journal does not cover are merged by time, as a worker would merge them.
    """
    topics, decoder = Topics(pipeline), Decoder(pipeline)
    with closing(connection.admin()) as admin, closing(RangeReader(connection)) as ranges:
        counts = admin.partition_counts([topics.journal, *topics.inputs])
        present = [Partition(topic, partition) for topic in counts if partition < counts[topic]]
        # The journal's end is taken first, so that the inputs' ends are past all that it names.
        source = Partition(topics.journal, partition)
        entries: Iterator[journal.Entry] = iter(())
        if source in present:
            span = admin.spans([source])[source]
            entries = journal.entries(ranges, source, span.first, span.stable)
        found = admin.spans([where for where in present if where != source])
        spans = {
            topic: found[p]
            for topic in topics.inputs
            if (p := Partition(topic, partition)) in found
        }
        positions = {topic: span.first for topic, span in spans.items()}

        def by_time(ends: Mapping[str, int]) -> Iterator[Record]:
            queues = queues_of(
                {t: positions[t] for t in spans if t in ends}, topics.inputs, decoder
            )
            for topic, queue in queues.items():
                queue.end = min(ends[topic], spans[topic].stable)
            while any(queue.position < queue.end for queue in queues.values()):
                for topic, queue in queues.items():
                    if len(queue.records) < STEP and queue.read < queue.end:
                        end = min(queue.read + STEP, queue.end)
                        records = ranges.read(Partition(topic, partition), queue.read, end)
                        for record in records:
                            record.source = topics.inputs[topic]
                        queue.add(records)
                        queue.read = end
                yield from merge(list(queues.values()), STEP)

        for entry in entries:
            entry.stretches = [each for each in entry.stretches if each.topic in spans]
            if any(each.start > positions[each.topic] for each in entry.stretches):
                yield from by_time({each.topic: each.start for each in entry.stretches})
            yield from journal.records_of(entry, ranges, partition, spans)[0]
            positions |= {s.topic: max(s.end, positions[s.topic]) for s in entry.stretches}
        yield from by_time({topic: span.stable for topic, span in spans.items()})
