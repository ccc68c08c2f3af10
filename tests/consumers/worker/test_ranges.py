from contextlib import closing
from random import Random

from headrace.consumers.worker.ranges import RangeReader
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.kafka.reader import BaseReader


def test_the_tails_of_many_partitions_are_fetched_once_and_the_rest_when_asked(rig, connection):
    rig.create(3)
    rig.send([b"a", b"b", b"c", b"d"], partition=0)
    rig.send([b"e"], partition=1)
    long, short, empty = partitions = [Partition(rig.topics.events, n) for n in range(3)]
    polls = []
    with closing(RangeReader(connection, lambda: polls.append(1))) as ranges:

        def values(partition, start, end):
            return b"".join(record.value for record in ranges.read(partition, start, end))

        ranges.read_tails(rig.admin.spans(partitions))
        polls.clear()
        assert [values(long, 2, 4), values(long, 2, 3), values(long, 3, 4)] == [b"cd", b"c", b"d"]
        assert [values(short, 0, 1), values(empty, 0, 0)] == [b"e", b""]
        assert not polls
        rig.send([b"f"], partition=1)
        assert [values(long, 1, 4), values(short, 0, 2)] == [b"bcd", b"ef"]


def test_ranges_of_a_topics_partitions_can_be_read_in_any_order(rig, connection):
    rig.create(2)
    rows = [[b"%d-%d" % (number, offset) for offset in range(30)] for number in range(2)]
    for number, values in enumerate(rows):
        rig.send(values[:20], partition=number)
    random = Random(0)
    with closing(RangeReader(connection)) as ranges:
        for held in (20, 30):
            for _ in range(15):
                number, (start, end) = random.randrange(2), sorted(random.sample(range(held), 2))
                found = ranges.read(Partition(rig.topics.events, number), start, end)
                assert [record.value for record in found] == rows[number][start:end]
            for number, values in enumerate(rows):
                rig.send(values[held:], partition=number)


def test_a_backlog_after_a_range_is_not_read(rig, connection, monkeypatch):
    rig.create(2)
    for number in range(2):
        rig.send([b"x"] * 3000, partition=number)
    partitions, polled, poll = (
        [Partition(rig.topics.events, n) for n in (0, 1)],
        [],
        BaseReader.poll,
    )

    def counted(*arguments):
        polled.extend(map(len, (arrived := poll(*arguments)).values()))
        return arrived

    monkeypatch.setattr(BaseReader, "poll", counted)
    with closing(RangeReader(connection)) as ranges:
        ranges.read_together(dict.fromkeys(partitions, range(5, 6)))
        assert sum(polled) < 10
        for start in range(0, 100, 10):
            for where in partitions:
                found = ranges.read(where, start, start + 10)
                assert [each.offset for each in found] == list(range(start, start + 10))
    assert sum(polled) < 1000
