import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.consumers.worker import journal, store
from headrace.consumers.worker.generations import Generation
from headrace.consumers.worker.journal import FORMAT, Entry, Stretch
from headrace.stream.records import Record
from headrace.stream.transport.kafka.interface import Partition, Span

# Written by release 0.1.0 for shard 2 of 4, and never written again.
FIXTURES = Path(__file__).parents[2] / "fixtures/journal"
ENTRIES, MANIFESTS = (
    (FIXTURES / f"{kind}.v1.jsonl").read_bytes().splitlines() for kind in ("entries", "manifests")
)
READ = [("events", "a", 0), ("events", "a", 5), ("events", "b", 0), ("elsewhere", "c", 5)]


def entries(*values):
    return list(journal.entries(map(Record, values), Partition("p.journal", 2)))


def manifest(value):
    ranges = SimpleNamespace(backwards=lambda *_: [Record(value, key=b"1/manifest")])
    return store.newest_manifest(ranges, Partition("p.state", 2), Span(0, 1, 1))


def reread(entry, first=0):
    """From partitions that hold every offset from `first` on, each with its topic for a value."""

    def read(where, start, end):
        return [Record(where.topic, "?", where.number, offset) for offset in range(start, end)]

    spans = {each.where: Span(first, 10**6, 10**6) for each in entry.stretches}
    return journal.records_of(entry, 0, SimpleNamespace(read=read), spans)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 120))), st.integers(0, 150))
def test_an_entry_gives_back_its_records_in_order_but_for_those_that_expired(order, first):
    stretches, records = [Stretch(*each, 0, 0) for each in READ], []
    for index, count in order:
        each = stretches[index]
        for _ in range(count):
            records.append(Record(each.topic, each.input, each.partition, each.end))
            each.end += 1
    [entry] = entries(Entry(FORMAT, 1, stretches, order, 0).message()[1])
    lacking = [each.where for each in stretches if first and each.end]
    assert reread(entry, first) == ([each for each in records if each.offset >= first], lacking)


@given(st.binary() | st.none())
def test_stray_bytes_are_neither_entry_nor_manifest(value):
    assert (entries(value), manifest(value)) == ([], None)


anything = st.recursive(
    st.none() | st.integers(max_value=FORMAT) | st.text("elc1", max_size=3),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=8,
)


@given(st.data(), anything)
def test_a_changed_field_is_read_or_passed_over_and_never_raises(data, value):
    def changed(line):
        stored = json.loads(line)
        return json.dumps(stored | {data.draw(st.sampled_from(list(stored))): value}).encode()

    assert all(len(reread(entry)) == 2 for entry in entries(changed(ENTRIES[2])))
    found = manifest(changed(MANIFESTS[1]))
    assert found is None or found.generations


@pytest.mark.parametrize("order", [[[1, 1]], [[-1, 1]], [[0, 10**7]]])
def test_an_order_that_its_stretches_cannot_fill_is_damage(order):
    entry = {"format": 2, "number": 1, "stretches": [[*READ[0], 0, 1]], "digest": 0}
    assert entries(json.dumps(entry | {"order": [[0, 1]]}).encode())
    assert not entries(json.dumps(entry | {"order": order}).encode())


def test_entries_of_format_1_are_read_whole():
    start, *rest = read = entries(*ENTRIES)
    assert [(each.format, each.number) for each in read] == [(1, 1), (1, 2), (1, 3), (1, 4)]
    assert (start.cut, start.order, rest[0].cut, rest[0].digest) == ("start", [], None, 3703856550)
    assert rest[1].stretches == [
        Stretch("events", "p.events", 2, 93, 96),
        Stretch("labels", "p.labels", 2, 5, 9),
        Stretch("commands", "p.commands", 2, 0, 1),
    ]
    orders = ["".join(record.source[0] for record in reread(each)[0]) for each in rest]
    assert orders == ["eeeeeeeeeeeele", "lllceele", "ee"]


def test_a_manifest_of_format_1_is_read_whole():
    assert manifest(MANIFESTS[1]) == store.Manifest(
        format=1,
        shards=4,
        positions=[
            ("p.former", 2, 9),
            ("p.events", 2, 98),
            ("p.labels", 2, 9),
            ("p.commands", 2, 1),
        ],
        generations=[
            Generation(4, 1798900530.251, 18, 2130, 802749877, 5, 5),
            Generation(1, 1798900529.747, 0, 1782, 220034984, 0, 0, "start"),
        ],
    )
