"""Real Kafka and a real registry, with what Confluent's serialisers write."""

import json
from contextlib import closing, suppress
from dataclasses import replace

import pytest
from confluent_kafka.schema_registry import Schema as TheirSchema
from confluent_kafka.schema_registry import SchemaReference

from headrace.stream.errors import UsageError
from headrace.stream.events.payload import key_text, parse
from headrace.stream.pipeline.schema import Limits
from headrace.stream.schemas.schema import Framed, Reference, Schema, header
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.registry.protoc import compiled
from tests import serializers
from tests.stream.transport.registry.standin import StandIn
from tests.topics import eventually

PLACE = 'syntax = "proto3"; package geo; message Place { string room = 1; }'
READING = """syntax = "proto3"; import "geo/place.proto"; import "google/protobuf/timestamp.proto";
message Other {}
message Reading { double x = 1; geo.Place place = 2; google.protobuf.Timestamp t = 3; }
"""


def send(connection, topic, values, key=None):
    with closing(connection.admin()) as admin, closing(connection.producer()) as producer:
        admin.create(topic, 1)
        for value in values:
            producer.send(topic, key, value)
        producer.flush()


def opened(connection, topic):
    reader = connection.reader()
    reader.seek({Partition(topic, 0): 0})
    return closing(reader)


def take(reader, count):
    records = []

    def enough():
        records.extend(record for each in reader.poll(0.1).values() for record in each)
        return len(records) >= count

    eventually(enough)
    return records


def read(connection, topic, count):
    with opened(connection, topic) as reader:
        return take(reader, count)


@pytest.fixture(scope="module")
def every_format(registry):
    """Each value with the row that it holds. The schemas have references where they can."""
    theirs = serializers.client(registry)
    place = {"type": "record", "name": "geo.Place", "fields": [{"name": "room", "type": "string"}]}
    theirs.register_schema("place", TheirSchema(json.dumps(place), "AVRO"))
    old = serializers.avro_schema({"x": 1.0})
    new = old | {"fields": [*old["fields"], {"name": "place", "type": "geo.Place"}]}
    link = SchemaReference("geo.Place", "place", 1)

    imported = Reference("geo/place.proto", "", Schema("PROTOBUF", PLACE))
    descriptors = compiled(Schema("PROTOBUF", READING, (imported,)))
    reading = serializers.message_class(Schema("PROTOBUF", "", (), descriptors), "Reading")
    message = reading(place={"room": "a"}, t={"seconds": 60})
    written = serializers.protobuf(registry, "formats-protobuf", reading)(message)
    # Python registers a compiled schema, and Java its text.
    theirs.register_schema("place-text", TheirSchema(PLACE, "PROTOBUF"))
    links = [SchemaReference("geo/place.proto", "place-text", 1)]
    as_text = theirs.register_schema("formats-text", TheirSchema(READING, "PROTOBUF", links))

    row = {"x": 0.0, "place": {"room": "a"}}
    described = {"title": "Row", "type": "object", "properties": {"x": {"type": "number"}}}
    timed = row | {"t": "1970-01-01T00:01:00+00:00"}
    return [
        (serializers.avro(registry, "formats-avro", old)({"x": 1.5}), {"x": 1.5}),
        (serializers.avro(registry, "formats-avro", new, references=[link])(row), row),
        (written, timed),
        (header(as_text) + written[5:], timed),
        (serializers.json_schema(registry, "formats-json", described)(row), row),
        (b'{"x": 2}', {"x": 2}),
    ]


def test_one_topic_may_hold_every_format(connection, registry, name, every_format):
    values, rows = zip(*every_format, strict=True)
    key = serializers.avro(registry, name, serializers.avro_schema({"id": 1}), "key")({"id": 17})
    send(connection, name, values, key)
    records = read(replace(connection, registry=registry), name, len(values))
    assert tuple(parse(record.value, Limits()) for record in records) == rows
    assert tuple(record.value for record in records) == values
    assert {key_text(record.key) for record in records} == {"17"}


def test_what_is_sent_on_gets_the_ids_of_its_new_registry(
    default_connection, registry, name, every_format
):
    connection = replace(default_connection, registry=registry)
    values, rows = zip(*every_format, strict=True)
    send(connection, name, values)
    # As from a registry in which every id was another.
    foreign = [
        Framed(header(77_777) + value[5:], value.schema) if type(value) is Framed else value
        for value in (record.value for record in read(connection, name, len(values)))
    ]
    for number, (value, row) in enumerate(zip(foreign, rows, strict=True)):
        send(connection, topic := f"{name}.{number}", [value])
        assert parse(read(connection, topic, 1)[0].value, Limits()) == row
    assert f"{name}.1-value" in serializers.client(registry).get_subjects()
    with pytest.raises(UsageError, match="pass --registry"):
        send(default_connection, name, foreign)


def test_nothing_is_lost_while_the_registry_is_down(connection, name):
    send(connection, name, values := [header(1) + b"\2", header(2) + b"\4"])
    with StandIn() as server:
        connection, server.status = replace(connection, registry=server.url), 503
        with opened(connection, name) as reader:
            with pytest.raises(TryAgain, match="not in service"):
                take(reader, 1)
            with pytest.raises(TryAgain, match="not in service"):
                connection.reader()
            server.status = None
            assert [record.value for record in take(reader, 2)] == values


def test_a_framed_topic_with_no_registry_waits_unless_told_not_to(default_connection, name):
    send(default_connection, name, [header(1) + b"\2"] * 10)
    with pytest.raises(TryAgain, match=f"records of {name} .* Pass --registry URL"):
        read(default_connection, name, 10)
    told = replace(default_connection, registry_options={"unreadable": "reject"})
    assert len(read(told, name, 10)) == 10


def test_a_topic_that_turns_from_json_to_avro_waits(default_connection, name):
    send(default_connection, name, [b"{}", *[header(1)] * 50])
    with opened(default_connection, name) as reader:
        assert len(take(reader, 51)) == 51
        send(default_connection, name, [header(1)] * 1000)
        with pytest.raises(TryAgain, match="Pass --registry URL"):
            take(reader, 1000)


def test_a_wrong_registry_waits_and_a_long_run_of_junk_does_not(connection, name):
    junk = [header(1000 + number) + bytes(1000) for number in range(4500)]
    send(connection, name, junk)
    with StandIn() as server, opened(replace(connection, registry=server.url), name) as reader:
        with pytest.raises(TryAgain, match=r"no schema with the id \d+\. Check --registry"):
            take(reader, 1)
        send(connection, name, [header(1) + b"\2"])
        records = []

        def retried():
            with suppress(TryAgain):
                records.extend(take(reader, len(junk) + 1))
            return records

        eventually(retried)
        assert [record.value for record in records] == [*junk, header(1) + b"\2"]
        assert server.calls < 400


def test_a_key_that_only_looks_framed_is_left_alone(default_connection, name):
    """Kafka's own serialiser of longs starts with zeros."""
    send(default_connection, name, [b"{}"], key := (2**24 + 2**23 + 2**15 + 255).to_bytes(8))
    with StandIn() as server:
        [record] = read(replace(default_connection, registry=server.url), name, 1)
    assert key_text(record.key) == key.decode(errors="backslashreplace")
