import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from headrace.stream.errors import InputError
from headrace.stream.events.payload import key_text, parse
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable
from headrace.stream.transport.files import open_records
from headrace.stream.transport.formats.opened import Opened
from headrace.stream.transport.recording import RecordingWriter, read_recording

FIXTURE = Path(__file__).parents[2] / "fixtures" / "every-kind-of-record.v1.recording"
EVERY_KIND = [
    Record(b'{"id":"a","x":1.50}', "events", 2, 41, b"unit-1", 1_700_000_000_123),
    Record(b'{"id":"a","y":true}', "labels", 2, 7, b"unit-1", 1_700_000_060_000),
    Record(b'{"action":"freeze"}', "commands", 0, 0, None, None),
    Record(None, "events", 0, 2**40, b"\xff\x00", -1),
    Record(b"\x00\xfe not JSON\n", "events", 1, 3, b"", 0),
]


def recorded(records):
    out = io.BytesIO()
    with RecordingWriter(out) as writer:
        for record in records:
            writer.write(record)
    return out.getvalue()


def read(data):
    stream = io.BufferedReader(io.BytesIO(data))
    return list(read_recording(Opened("r", stream, stream, set())))


def test_a_recording_of_version_1_stays_readable():
    with open_records(FIXTURE) as records:
        assert list(records) == [replace(each, shard=each.partition) for each in EVERY_KIND]


def test_a_recording_of_version_2_stays_readable_with_its_schemas():
    stored = FIXTURE.with_name("every-kind-of-record.v2.recording").read_bytes()
    for records in (read(stored), read(recorded(read(stored)))):
        *plain, avro, protobuf, described, junk = records
        assert plain == EVERY_KIND
        assert [parse(each.value, Limits()) for each in (avro, protobuf, described)] == [
            {"x": 3, "place": {"room": "a"}},
            {"x": 3, "y": 0},
            {"x": 3},
        ]
        assert (avro.source, avro.shard, avro.shards, key_text(avro.key)) == ("weather", 1, 2, "m1")
        with pytest.raises(Unusable, match="no schema with the id 4"):
            parse(junk.value, Limits())


blobs, longs = st.none() | st.binary(), st.integers(-(2**63), 2**63 - 1)


@given(st.lists(st.builds(Record, blobs, st.text(), longs, longs, blobs, st.none() | longs)))
def test_any_records_come_back_exactly_and_in_order(records):
    assert read(recorded(records)) == records


def test_records_come_back_across_blocks_and_rows_become_json():
    many = [Record(b"x" * 100_000, offset=offset) for offset in range(25)]
    assert read(recorded([*many, Record({"x": 1})])) == [*many, Record(b'{"x":1}')]


def test_a_recording_cut_anywhere_or_with_any_byte_changed_is_refused():
    data = recorded(EVERY_KIND)
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]):
            with pytest.raises(InputError):
                read(damaged)


def test_a_recording_whose_writer_failed_does_not_look_whole():
    out = io.BytesIO()
    with pytest.raises(KeyboardInterrupt), RecordingWriter(out):
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="cut short"):
        read(out.getvalue())


def test_a_later_version_is_named():
    with pytest.raises(InputError, match="version '3'"):
        read(recorded([]).replace(b"2\n", b"3\n"))
