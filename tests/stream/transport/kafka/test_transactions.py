"""The contract of groups and transactions, on a real broker, once with each client."""

import os
import time
from contextlib import closing
from dataclasses import replace

import confluent_kafka
import pytest
from kafka import KafkaAdminClient
from kafka.admin import MemberToRemove

from headrace.stream.transport.kafka.connection import CLIENTS
from headrace.stream.transport.kafka.errors import GiveUp, StartOver, TryAgain
from headrace.stream.transport.kafka.interface import Partition, Span
from tests.topics import UNFENCED, eventually, settle, take, values


def test_only_committed_records_are_read_and_the_position_passes_the_rest(
    connection, admin, partition, opened
):
    aborted = opened(connection.writer(partition.topic))
    aborted.send(partition, [(None, b"aborted")] * 2000)
    eventually(lambda: admin.spans([partition]) == {partition: Span(0, 0, 2000)})
    reader = opened(connection.reader())
    reader.seek({partition: 0})
    assert (reader.poll(0.3), reader.position(partition)) == ({}, 0)
    aborted.close()
    writer = opened(connection.writer(partition.topic))
    writer.send(partition, [(b"k", b"kept"), (None, None)])
    writer.commit({}, UNFENCED)
    records = take(reader, partition, 2)
    assert [(each.key, each.value) for each in records] == [(b"k", b"kept"), (None, None)]
    assert abs(records[0].timestamp / 1000 - time.time()) < 600
    eventually(lambda: not reader.poll(0.05) and reader.position(partition) == 2004)


def test_records_and_offsets_commit_together(connection, admin, partition, name, opened):
    [assignment] = settle(opened(connection.member(name, [name], "only")))
    writer = opened(connection.writer(name))
    assert admin.committed(name, [partition]) == {}
    chunks = [os.urandom(512 * 1024) for _ in range(3)]
    for offset, chunk in enumerate(chunks):
        writer.send(partition, [(b"chunk", chunk)])
        writer.commit({partition: offset}, assignment)
    assert admin.committed(name, [partition]) == {partition: 2}
    eventually(lambda: values(connection, name) == chunks)


def test_a_transaction_takes_large_records_and_more_than_the_queue_holds(
    connection, admin, name, opened
):
    admin.create(name, 1, {"max.message.bytes": "8000000"})
    sent = [os.urandom(7_000_000), *[os.urandom(512 * 1024)] * 140]
    writer = opened(connection.writer(name, timeout=60))
    writer.send(Partition(name, 0), [(None, value) for value in sent])
    writer.commit({}, UNFENCED)
    eventually(lambda: admin.spans([Partition(name, 0)])[name, 0].stable)
    assert [hash(value) for value in values(connection, name)] == [hash(value) for value in sent]


def test_members_get_the_same_numbers_of_every_topic_whichever_their_client(
    connection, admin, name, opened
):
    topics = [name, f"{name}.labels"]
    for topic in topics:
        admin.create(topic, 4)
    assert admin.peers(name) == []
    first = opened(connection.member(name, topics, "first"))
    [alone] = settle(first)
    assert len(alone.partitions) == 8
    assert first.poll() is alone
    [other_client] = set(CLIENTS) - {connection.client}
    second = replace(connection, client=other_client).member(name, topics, "second")
    eventually(lambda: second.poll() is None and first.poll() is None)
    shares = settle(first, second)
    for share in shares:
        numbers = {each.number for each in share.partitions}
        assert len(numbers) == 2
        assert share.partitions == {Partition(topic, n) for topic in topics for n in numbers}
    assert sorted(admin.peers(name)) == ["first", "second"]
    second.close()
    eventually(lambda: (now := first.poll()) and now.partitions == alone.partitions, seconds=9)


def test_a_member_gains_the_partitions_that_its_topic_grows(connection, admin, name, opened):
    admin.create(name, 1)
    ages = {
        "kafka-python": "metadata.max.age.ms",
        "confluent-kafka": "topic.metadata.refresh.interval.ms",
    }
    member = opened(
        replace(connection, options={ages[connection.client]: "200"}).member(name, [name], "only")
    )
    for count in range(2, 6):
        settle(member)
        admin.grow(name, count)
        eventually(lambda count=count: len(settle(member)[0].partitions) == count)


def test_a_member_with_no_partitions_notices_that_it_was_evicted(connection, admin, name, opened):
    admin.create(name, 1)
    members = {each: opened(connection.member(name, [name], each)) for each in "ab"}

    def shares():
        polled = {each: member.poll() for each, member in members.items()}
        held = [len(each.partitions) for each in polled.values() if each]
        return sorted(held) == [0, 1] and polled

    before = eventually(shares)
    [idle] = [each for each in members if not before[each].partitions]
    evict(connection, name, idle)
    eventually(lambda: (now := shares()) and now[idle] is not before[idle])
    assert sorted(admin.peers(name)) == ["a", "b"]


def test_a_member_that_the_group_has_left_behind_cannot_commit(
    connection, admin, partition, name, opened
):
    zombie = connection.member(name, [name], "zombie")
    [stale] = settle(zombie)
    writer = opened(connection.writer(name))
    zombie.close()
    settle(opened(connection.member(name, [name], "heir")))
    writer.send(partition, [(None, b"twice")])
    with pytest.raises(StartOver):
        writer.commit({partition: 1}, stale)
    with pytest.raises(StartOver):
        writer.send(partition, [(None, b"more")])
    writer.close()
    eventually(lambda: (span := admin.spans([partition])[partition]).stable == span.end, seconds=8)
    assert values(connection, name) == []
    assert admin.committed(name, [partition]) == {}


def test_a_new_writer_fences_the_old_one_of_its_id(connection, partition, name, opened):
    old = opened(connection.writer(name))
    old.send(partition, [(None, b"first")])
    old.commit({}, UNFENCED)
    opened(connection.writer(name))
    with pytest.raises(StartOver):
        old.send(partition, [(None, b"second")])
        old.commit({}, UNFENCED)
    eventually(lambda: values(connection, name) == [b"first"])


def test_a_record_that_is_too_large_fails_its_transaction_for_good(connection, admin, name, opened):
    admin.create(name, 1, {"max.message.bytes": "1000"})
    writer = opened(connection.writer(name))
    with pytest.raises(GiveUp):
        writer.send(Partition(name, 0), [(None, b"fits"), (None, os.urandom(5000))])
        writer.commit({}, UNFENCED)


def evict(connection, group, client_id):
    with closing(KafkaAdminClient(bootstrap_servers=connection.broker)) as stock:
        members = stock.describe_groups([group])[group]["members"]
        [member] = [each for each in members if each["client_id"] == client_id]
        stock.remove_group_members(group, [MemberToRemove(member["member_id"])])


def test_an_evicted_member_is_fenced_though_its_client_has_forgotten_the_generation(
    connection, admin, partition, name, opened
):
    member = opened(connection.member(name, [name], "evicted"))
    [assignment] = settle(member)
    evict(connection, name, "evicted")
    eventually(lambda: member.poll() is None)
    writer = opened(connection.writer(name))
    with pytest.raises(StartOver):
        writer.commit({partition: 5}, assignment)
    writer.close()
    assert admin.committed(name, [partition]) == {}
    [again] = settle(member)
    opened(connection.writer(name)).commit({partition: 6}, again)
    assert admin.committed(name, [partition]) == {partition: 6}


def test_the_offsets_of_a_failed_transaction_do_not_ride_along_in_the_next(
    connection, admin, name, opened
):
    admin.create(name, 2)
    failed, later = Partition(name, 0), Partition(name, 1)
    member = opened(connection.member(name, [name], "only"))
    [stale] = settle(member)
    evict(connection, name, "only")
    current = eventually(lambda: (now := member.poll()) is not stale and now)
    writer = opened(connection.writer(name))
    with pytest.raises(StartOver):
        writer.commit({failed: 5}, stale)
    with pytest.raises(StartOver):
        writer.commit({later: 1}, current)
    opened(connection.writer(name)).commit({later: 2}, current)
    assert admin.committed(name, [failed, later]) == {later: 2}


def test_committed_offsets_are_not_given_while_a_transaction_may_change_them(
    connection, partition, name, opened
):
    settings = {"bootstrap.servers": connection.broker}
    group = opened(confluent_kafka.Consumer({**settings, "group.id": name}))
    stock = confluent_kafka.Producer({**settings, "transactional.id": name})
    stock.init_transactions(30)
    stock.begin_transaction()
    offsets = [confluent_kafka.TopicPartition(*partition, 9)]
    stock.send_offsets_to_transaction(offsets, group.consumer_group_metadata(), 30)
    hasty = opened(replace(connection, patience=1.5).admin())
    with pytest.raises(TryAgain):
        hasty.committed(name, [partition])
    stock.commit_transaction(30)
    assert opened(connection.admin()).committed(name, [partition]) == {partition: 9}


def test_a_session_timeout_that_the_broker_refuses_is_named(connection, partition, name, opened):
    member = opened(connection.member(name, [name], "hasty", session_timeout=0.9))
    with pytest.raises(GiveUp, match="Keep --session-timeout between"):
        eventually(member.poll)
