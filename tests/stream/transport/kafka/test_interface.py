"""The contract of topics, producers and readers, on a real broker, once with each client."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import confluent_kafka
import pytest
from kafka import KafkaAdminClient, TopicPartition

from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from headrace.stream.transport.kafka.errors import GiveUp, OffsetGone, TryAgain
from headrace.stream.transport.kafka.interface import Partition, Span
from tests.topics import UNFENCED, eventually, read_topic, take, values


def fill(producer, partition, count):
    for number in range(count):
        producer.send(partition.topic, None, b"%d" % number, partition.number)
    producer.flush()


def test_a_topic_is_made_once_with_its_configs_and_can_grow(admin, name):
    assert admin.partition_counts([name]) == {}
    assert admin.create(name, 3, {"cleanup.policy": "compact"}) == 3
    assert admin.create(name, 5) == 3
    admin.grow(name, 4)
    admin.grow(name, 4)
    assert admin.partition_counts([name, f"{name}-not"]) == {name: 4}
    assert name in admin.topics()
    configs = admin.configs(name)
    assert (configs["cleanup.policy"], configs["max.message.bytes"]) == ("compact", "1048588")


@pytest.mark.parametrize("suffix, configs", [(" x", {}), ("", {"cleanup.policy": "never"})])
def test_a_topic_that_kafka_refuses_is_not_asked_for_again(admin, name, suffix, configs):
    with pytest.raises(GiveUp):
        admin.create(name + suffix, 1, configs)


def test_records_come_back_as_they_were_sent(connection, partition, opened):
    sent = [(b"k", b"v", 5000), (None, b"", 1000), (b"", None, 2**40), (None, None, 7)]
    sent.append((os.urandom(300), os.urandom(600_000), 1))
    producer = opened(connection.producer())
    for key, value, timestamp in sent:
        producer.send(partition.topic, key, value, timestamp=timestamp)
    producer.flush()
    reader = opened(connection.reader({partition.topic: "labels"}))
    reader.seek({partition: 0})
    assert take(reader, partition, 5) == [
        Record(value, "labels", 0, offset, key, timestamp)
        for offset, (key, value, timestamp) in enumerate(sent)
    ]


def test_the_brokers_timestamp_is_read_where_a_topic_uses_it(connection, admin, name, opened):
    admin.create(name, 1, {"message.timestamp.type": "LogAppendTime"})
    producer = opened(connection.producer())
    before = time.time()
    for timestamp in (1000, 9000):
        producer.send(name, None, b"v", timestamp=timestamp)
    producer.flush()
    stamps = [record.timestamp / 1000 for record in read_topic(connection, name)]
    assert [before - 1 < stamp < time.time() + 1 for stamp in stamps] == [True, True]


def test_every_codec_is_read_and_headers_are_passed_over(connection, broker, partition):
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        stock = confluent_kafka.Producer({"bootstrap.servers": broker, "compression.type": codec})
        for _ in range(3):
            stock.produce(partition.topic, codec.encode() * 500, headers={"trace": b"abc"})
        assert stock.flush(30) == 0
    expected = [codec.encode() * 500 for codec in codecs for _ in range(3)]
    assert values(connection, partition.topic) == expected


def test_keys_go_where_librdkafkas_java_compatible_partitioner_puts_them(
    connection, admin, broker, name, opened
):
    admin.create(name, 7)
    keys = [b"unit-%d" % number for number in range(100)] + [b"\xff" * n for n in range(1, 9)]
    stock = confluent_kafka.Producer({"bootstrap.servers": broker, "partitioner": "murmur2"})
    producer = opened(connection.producer())
    for key in keys:
        stock.produce(name, b"theirs", key)
        producer.send(name, key, b"ours")
    assert stock.flush(30) == 0
    producer.flush()
    records = read_topic(connection, name)
    ours, theirs = (
        {record.key: record.partition for record in records if record.value == sender}
        for sender in (b"ours", b"theirs")
    )
    assert ours == theirs
    assert set(ours.values()) == set(range(7))


def test_threads_share_a_producer_and_each_keeps_its_order(connection, partition, opened):
    producer = opened(connection.producer())

    def write(key):
        for number in range(200):
            producer.send(partition.topic, key, b"%d" % number)
            if number % 50 == 49:
                producer.flush()

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, [b"a", b"b", b"c"]))
    records = read_topic(connection, partition.topic)
    for key in (b"a", b"b", b"c"):
        assert [int(record.value) for record in records if record.key == key] == list(range(200))


def test_a_producer_names_a_missing_topic_or_partition(connection, partition, opened):
    producer = opened(connection.producer())
    with pytest.raises(GiveUp, match=f"no topic {partition.topic}x"):
        producer.send(partition.topic + "x", None, b"")
    with pytest.raises(GiveUp, match="none is numbered 1"):
        producer.send(partition.topic, None, b"", 1)


def test_a_refused_record_fails_every_later_flush(connection, admin, name, opened):
    admin.create(name, 1, {"max.message.bytes": "1000"})
    producer = opened(connection.producer())
    with pytest.raises(GiveUp):
        producer.send(name, None, os.urandom(5000))
        producer.flush()
    with pytest.raises(GiveUp):
        producer.flush()


def test_a_reader_starts_inside_a_batch_and_can_go_back(connection, partition, opened):
    fill(opened(connection.producer()), partition, 10)
    reader = opened(connection.reader())
    reader.seek({partition: 7})
    assert reader.position(partition) == 7
    assert [record.value for record in take(reader, partition, 3)] == [b"7", b"8", b"9"]
    assert reader.position(partition) == 10
    reader.seek({partition: 2})
    assert [record.offset for record in take(reader, partition, 8)] == list(range(2, 10))


def test_a_paused_partition_waits_while_others_flow(connection, admin, name, opened):
    admin.create(name, 2)
    paused, flowing = Partition(name, 0), Partition(name, 1)
    producer, reader = opened(connection.producer()), opened(connection.reader())
    reader.seek({paused: 0, flowing: 0})
    fill(producer, paused, 2)
    take(reader, paused, 2)
    reader.pause([paused])
    fill(producer, paused, 3)
    fill(producer, flowing, 1)
    assert list(eventually(lambda: reader.poll(0.05))) == [flowing]
    assert reader.position(paused) == 2
    reader.drop([flowing])
    reader.resume([paused])
    assert [record.offset for record in take(reader, paused, 3)] == [2, 3, 4]


def test_pausing_again_and_again_loses_and_doubles_nothing(connection, partition, opened):
    writer = opened(connection.writer(partition.topic))
    writer.send(partition, [(None, os.urandom(200)) for _ in range(20_000)])
    writer.commit({}, UNFENCED)
    reader = opened(connection.reader())
    reader.seek({partition: 0})
    offsets = []
    while len(offsets) < 20_000:
        offsets += [record.offset for record in take(reader, partition, 1)]
        reader.pause([partition])
        reader.resume([partition])
    assert offsets == list(range(20_000))


def test_records_deleted_unread_stop_the_reader(connection, admin, partition, opened):
    fill(opened(connection.producer()), partition, 5)
    stock = opened(KafkaAdminClient(bootstrap_servers=connection.broker))
    stock.delete_records({TopicPartition(*partition): 3})
    assert admin.spans([partition]) == {partition: Span(3, 5, 5)}
    reader = opened(connection.reader())
    reader.seek({partition: 1})
    with pytest.raises(OffsetGone, match=f"{partition} has no offset 1"):
        take(reader, partition, 1)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_missing_broker_is_one_clear_error_with_no_thread_left(client):
    threads = set(threading.enumerate())
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        connection = Connection(address, client, patience=0.6)
        for make in (
            connection.admin,
            connection.reader,
            connection.producer,
            lambda: connection.writer("id"),
            lambda: connection.member("group", ["topic"], "id"),
        ):
            with pytest.raises(TryAgain, match=f"no answer from Kafka at {address}"):
                make()
    eventually(lambda: set(threading.enumerate()) <= threads)


def test_a_producer_reaches_a_partition_that_was_added_later(connection, name):
    with closing(connection.admin()) as admin, closing(connection.producer()) as producer:
        admin.create(name, 1)
        producer.send(name, None, b"queued", 0)
        admin.grow(name, 2)
        producer.send(name, None, b"later", 1)
        producer.flush()
        spans = admin.spans([Partition(name, 0), Partition(name, 1)])
    assert [span.end for span in spans.values()] == [1, 1]
