"""Each guard beside the stock client's fault. When a stock test fails, its guard can go."""

import os
import threading
import time
from concurrent.futures import wait
from contextlib import closing, contextmanager

import pytest
from kafka import (
    ConsumerGroupMetadata,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.sender import Sender

from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.kafka.python.guards import QUEUE_BYTES
from tests.topics import UNFENCED, eventually, values

MEGABYTE = bytes(1_000_000)


@pytest.fixture
def connection(default_connection):
    return default_connection


@pytest.fixture
def stock(broker, partition, name):
    """The client as it comes, in a transaction."""
    settings = {"transactional_id": name, "linger_ms": 100}
    with closing(KafkaProducer(bootstrap_servers=broker, **settings)) as producer:
        producer.init_transactions()
        producer.partitions_for(name)
        producer.config["max_block_ms"] = 100
        producer.begin_transaction()
        yield producer


@contextmanager
def stalled():
    """Producers send nothing, as if the broker were out of reach."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sender, "run_once", lambda sender: time.sleep(0.01))
        yield


def expire_every_batch(monkeypatch):
    monkeypatch.setattr(ProducerBatch, "has_reached_delivery_timeout", lambda *_, **__: True)


def test_1_stock_commits_the_offsets_of_an_aborted_transaction_with_the_next(stock, admin, name):
    """test_transactions.py has the guarded case."""
    admin.grow(name, 2)
    failed, later = Partition(name, 0), Partition(name, 1)
    stranger = ConsumerGroupMetadata(name, generation_id=7, member_id="stranger")
    with pytest.raises(errors.KafkaError):
        stock.send_offsets_to_transaction({TopicPartition(*failed): OffsetAndMetadata(5)}, stranger)
    stock.abort_transaction()
    stock.begin_transaction()
    stock.send_offsets_to_transaction({TopicPartition(*later): OffsetAndMetadata(1)}, name)
    stock.commit_transaction()
    assert admin.committed(name, [failed, later]) == {failed: 5, later: 1}


def test_2_stock_queues_without_bound(stock, name):
    with stalled():
        futures = [stock.send(name, MEGABYTE) for _ in range(2 * QUEUE_BYTES // len(MEGABYTE))]
        assert not any(future.is_done for future in futures)
    stock.abort_transaction()


def test_2_a_full_queue_makes_a_writer_wait(connection, partition, name, opened):
    writer = opened(connection.writer(name, timeout=1))
    writer.send(partition, [(None, b"")])
    with stalled(), pytest.raises(StartOver):
        writer.send(partition, [(None, MEGABYTE)] * (2 * QUEUE_BYTES // len(MEGABYTE)))


def test_3_stock_commits_without_a_record_that_expired(stock, connection, name, monkeypatch):
    with monkeypatch.context() as patch:
        expire_every_batch(patch)
        lost = stock.send(name, b"lost")
        eventually(lost.failed)
    stock.send(name, b"kept")
    stock.commit_transaction()
    assert eventually(lambda: values(connection, name)) == [b"kept"]


def test_3_a_record_that_expired_fails_its_transaction(connection, partition, name, monkeypatch):
    expire_every_batch(monkeypatch)
    with closing(connection.writer(name)) as writer, pytest.raises(StartOver, match="Expiring"):
        writer.send(partition, [(None, bytes(200_000))] * 4)
        writer.commit({}, UNFENCED)
    assert values(connection, name) == []


def test_4_stock_waits_for_a_commit_past_its_own_limit(stock, name):
    """test_secured.py has the guarded case."""
    with stalled():
        stock.send(name, b"")
        committed = in_daemon(stock.commit_transaction)
        assert not wait([committed], 1).done
    stock.flush()
    committed.result(60)


def test_5_stock_sends_on_after_a_close_that_timed_out(stock, name):
    with stalled():
        sent = stock.send(name, b"")
        with pytest.raises(errors.KafkaTimeoutError):
            stock.close(timeout=0)
    stock.flush()
    assert sent.succeeded()


def test_5_a_closed_producer_drops_what_is_queued(connection, name, partition):
    threads = set(threading.enumerate())
    producer = connection.producer()
    producer.send(name, None, b"sent")
    producer.flush()
    with stalled():
        producer.send(name, None, b"dropped")
        producer.close()
    eventually(lambda: set(threading.enumerate()) <= threads)
    assert values(connection, name) == [b"sent"]


def test_6_stock_refuses_a_record_with_neither_key_nor_value(stock, name):
    """test_interface.py has the guarded case."""
    with pytest.raises(ValueError, match="key or value"):
        stock.send(name)


def test_a_batch_above_the_topics_limit_is_split_and_all_of_it_is_committed(
    connection, admin, name, opened
):
    admin.create(name, 1, {"max.message.bytes": "5000"})
    sent, writer = [os.urandom(1000) for _ in range(20)], opened(connection.writer(name))
    writer.send(Partition(name, 0), [(None, value) for value in sent])
    writer.commit({}, UNFENCED)
    assert eventually(lambda: values(connection, name)) == sent


def test_stock_joins_again_if_a_join_ends_between_two_polls(broker, partition, name, opened):
    """Which is why a member makes one long poll of each join."""
    consumer = opened(KafkaConsumer(name, bootstrap_servers=broker, group_id=name))

    def generation():
        consumer.poll(0)
        time.sleep(0.3)
        return consumer.group_metadata().generation_id

    eventually(lambda: generation() > 2)
    assert not consumer.assignment()
