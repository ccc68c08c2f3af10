from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from headrace.consumers.worker.journal import Entry, Stretch, order_of, records_of
from headrace.consumers.worker.ranges import FORMAT, parse
from headrace.stream.records import Record
from headrace.stream.transport.kafka.interface import Partition, Span

SOURCES = ["events", "labels", "commands"]
JOURNAL = Partition("journal", 0)


@given(st.lists(st.tuples(st.sampled_from(SOURCES), st.integers(1, 120))))
def test_an_entry_gives_back_the_order_that_it_was_made_from(runs):
    topics, records = {source: [] for source in SOURCES}, []
    for source, count in runs:
        for _ in range(count):
            records.append(Record(None, source, offset=len(topics[source])))
            topics[source].append(records[-1])
    stretches = [Stretch(name, name, 0, len(held)) for name, held in topics.items()]
    _, value = Entry(FORMAT, 1, stretches, order_of(records), 0).message()
    ranges = SimpleNamespace(read=lambda where, start, end: topics[where.topic][start:end])
    spans = {name: Span(0, len(held), len(held)) for name, held in topics.items()}
    assert records_of(parse(Record(value), Entry, JOURNAL), ranges, 0, spans) == (records, [])


@given(st.binary() | st.none())
def test_stray_bytes_are_no_entry(value):
    assert parse(Record(value), Entry, JOURNAL) is None


def test_format_1_stays_readable():
    value = b'{"format":1,"number":7,"stretches":[["events","t",3,8]],"order":"e5","digest":9}'
    expected = Entry(1, 7, [Stretch("events", "t", 3, 8)], "e5", 9)
    assert parse(Record(value), Entry, JOURNAL) == expected
