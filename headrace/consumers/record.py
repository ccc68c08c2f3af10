"""A pipeline's topics as the records of a recording."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import islice
from math import inf

from headrace.consumers.worker import journal
from headrace.consumers.worker.history import History
from headrace.consumers.worker.journal import Entry, Stretch
from headrace.consumers.worker.last_records import replaced
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.sharding import find
from headrace.consumers.worker.topics import Topics, spans_of
from headrace.stream.errors import HeadraceError, nearest
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Admin, Partition, Span

logger = logging.getLogger(__name__)

# Shards take turns, so that a replay can give them to several cores. Each holds a client.
SHARDS_AT_ONCE = 8
TURN = 128


def recorded(
    connection: Connection, pipeline: Pipeline, since: float | None = None
) -> Iterator[Record]:
    """The records of every input that Kafka holds, each shard's in the order applied."""
    topic, topics = pipeline.events_topic, Topics(pipeline)
    with closing(connection.admin()) as admin:
        counts = admin.partition_counts([topic, topics.journal])
        if topic not in counts:
            hint = nearest(topic, admin.topics())
            raise HeadraceError(f"Kafka at {connection.broker} has no topic {topic}{hint}")
        # The journal also has what shards applied that a reshard has since retired.
        count = max(find(admin, connection, topics).count, counts.get(topics.journal, 0))
    waiting = (applied(connection, pipeline, shard, since) for shard in range(count))
    turns = deque(islice(waiting, SHARDS_AT_ONCE))
    while turns:
        records = turns.popleft()
        if run := list(islice(records, TURN)):
            yield from run
            turns.append(records)
        else:
            turns.extend(islice(waiting, 1))


def applied(
    connection: Connection, pipeline: Pipeline, shard: int, since: float | None = None
) -> Iterator[Record]:
    """All that Kafka now holds of the shard's inputs, less events and labels before `since`.

    Those that the journal does not cover are merged by time, as a worker would merge them.
    """
    topics = Topics(pipeline)
    with closing(connection.admin()) as admin, closing(RangeReader(connection)) as ranges:
        # The journal's end is taken first, so that the inputs' ends are past all that it names.
        logs = spans_of(admin, [Partition(topics.journal, shard)])
        sharding = find(admin, connection, topics)
        sizes = sharding.sizes.items()
        spans = spans_of(admin, [Partition(topic, n) for topic, size in sizes for n in range(size)])
        positions = {where: span.first for where, span in spans.items()}
        history = History(pipeline, ranges)
        cutoffs = {} if since is None else history.starts(admin, spans, since)
        positions, begun = positions | cutoffs, not cutoffs

        def by_time(ends: Mapping[Partition, int], shards: int) -> Iterator[Record]:
            stable = {where: min(end, spans[where].stable) for where, end in ends.items()}
            return history.by_time(positions, stable, shard, shards)

        for log, span in logs.items():
            for entry in _entries(log, span, spans, ranges, admin):
                stretches = [each for each in entry.stretches if each.where in spans]
                begun = begun or any(s.end > cutoffs.get(s.where, s.end) for s in stretches)
                if not begun:
                    continue
                if entry.cut != "reshard":
                    starts = {each.where: each.start for each in stretches}
                    yield from by_time(starts, entry.shards)
                firsts = {(s.input, s.partition): cutoffs.get(s.where, 0) for s in entry.stretches}
                records = journal.records_of(entry, shard, ranges, spans)[0]
                yield from (r for r in records if r.offset >= firsts[r.source, r.partition])
                positions |= {
                    each.where: max(each.end, positions[each.where]) for each in stretches
                }
        if shard < sharding.count:
            ends = {p: spans[p].stable for p in sharding.partitions(shard) if p in spans}
            yield from by_time(ends, sharding.count)


def _entries(
    log: Partition, span: Span, spans: Mapping[Partition, Span], ranges: RangeReader, admin: Admin
) -> Iterator[Entry]:
    """The journal, less what it says of topics that were since made anew, with other records."""

    def entries() -> Iterator[Entry]:
        return journal.entries(ranges.forwards(log, span.first, span.stable), log)

    latest: dict[Partition, Stretch] = {}
    renewed: dict[Partition, float] = {}
    for place, entry in enumerate(entries()):
        for each in entry.stretches:
            if each.where in latest and each.start < latest[each.where].end:
                renewed[each.where] = place
            latest[each.where] = each
    known = {where: each.last for where, each in latest.items() if each.last}
    renewed |= dict.fromkeys(replaced(known, spans, ranges, admin), inf)
    for topic in sorted({where.topic for where in renewed}):
        logger.warning("%s was made anew, so the recording lacks its earlier records", topic)
    for place, entry in enumerate(entries()):
        gone = [n for n, each in enumerate(entry.stretches) if place < renewed.get(each.where, 0)]
        entry.order = [run for run in entry.order if run[0] not in gone]
        for n in gone:
            entry.stretches[n].start = entry.stretches[n].end = 0
        yield entry
