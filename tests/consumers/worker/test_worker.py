import base64
import json
import os
import threading
import time

import pytest
from confluent_kafka import Producer

from headrace.consumers.worker import loop
from headrace.consumers.worker.queue import Queue
from headrace.consumers.worker.topics import addresses
from headrace.consumers.worker.transaction import Transaction
from headrace.producers.fleet import Fleet, with_late_labels
from headrace.stream.errors import HeadraceError
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Partition
from tests.chaos import stream
from tests.consumers.worker.rig import smoothed
from tools.broker import free_ports


def offsets(outputs):
    return [each["offset"] for each in outputs]


def shards(host):
    with host.turn() as owned:
        return set(owned)


def test_a_live_run_on_four_partitions_replays_to_identical_predictions(rig, connection):
    rig.edit(**stream.pipeline(rig.name).to_dict())
    rig.create(4)
    rows = list(with_late_labels(Fleet(8).readings(1500), 40))

    def send(part):
        for source, row in part:
            rig.producer.send(
                f"{rig.name}.{source}", row["unit"].encode(), json.dumps(row).encode()
            )
        rig.producer.flush()

    send(rows[:1000])
    with rig.worker(connection, address="a:1") as first:
        rig.catch_up(first)
        with rig.worker(connection, address="b:2") as second:
            for start in range(1000, 2000, 100):
                send(rows[start : start + 100])
            first.wait(lambda: len(shards(first)) == len(shards(second)) == 2)
            assert addresses(rig.admin, rig.pipeline) == {"a:1", "b:2"}
        send(rows[2000:])
        rig.catch_up(first)
    live = [rig.raw(rig.topics.predictions, n) for n in range(4)]
    assert sum(map(len, live)) == 1500
    assert live == [rig.replayed(n) for n in range(4)]
    assert first.status.failed_commits == first.status.digest_mismatches == 0


def test_a_backlog_of_events_does_not_outrun_its_labels(rig):
    rig.edit(input={"id": "id", "time": "t"}, labels={"topic": f"{rig.name}.y", "wait": "10s"})
    rig.create()
    rig.send({"id": n, "t": 1e9 + n} for n in range(5000))
    rig.send(({"id": n, "t": 1e9 + n + 5, "y": 1} for n in range(5000)), f"{rig.name}.y")
    rig.run()
    [(_, shard)] = rig.operations.shards()
    assert shard.view().labels["matched"] == 5000


def test_a_pipeline_keeps_its_state_when_it_changes_client(rig):
    rig.create()
    for client, y in [("kafka-python", 8), ("confluent-kafka", 2), ("kafka-python", 5)]:
        rig.labelled(y)
        rig.run(Connection(rig.connection.broker, client))
    assert offsets(rig.outputs()) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2, 5)


@pytest.mark.parametrize("committed", [False, True])
def test_a_commit_that_fails_teaches_nothing_twice(rig, monkeypatch, committed):
    commit, failures = Transaction.commit, []

    def fail_once(self, writer, assignment):
        if self.timestamps and not failures:
            failures.append(commit(self, writer, assignment) if committed else None)
            raise StartOver("no answer")
        commit(self, writer, assignment)

    monkeypatch.setattr(Transaction, "commit", fail_once)
    rig.create()
    rig.labelled(8, 2, 5)
    assert rig.run().status.failed_commits == 1
    assert offsets(rig.outputs()) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2, 5)


def test_a_commit_that_hangs_is_given_up_and_cannot_land_later(rig, monkeypatch):
    commit, hung = Transaction.commit, []

    def hang_once(self, writer, assignment):
        if self.timestamps and not hung:
            hung.append(lambda: commit(self, writer, assignment))
            self.overdue = lambda seconds: Transaction.overdue(self, 100 * seconds)
            released.wait(60)
        else:
            commit(self, writer, assignment)

    released = threading.Event()
    monkeypatch.setattr(Transaction, "commit", hang_once)
    rig.create()
    rig.labelled(8)
    with rig.worker() as host:
        rig.catch_up(host)
        with pytest.raises(StartOver):
            hung[0]()
    released.set()
    assert offsets(rig.outputs()) == [0]


def test_aborted_input_is_not_learned_and_markers_leave_no_lag(rig, connection):
    rig.create()
    producer = Producer({"bootstrap.servers": connection.broker, "transactional.id": rig.name})
    producer.init_transactions()
    for y, end in [(8, "commit"), (1000, "abort"), (2, "commit"), (1000, "abort")]:
        producer.begin_transaction()
        producer.produce(rig.topics.events, json.dumps({"y": y}), "k", partition=0)
        producer.flush()
        getattr(producer, f"{end}_transaction")()
    with rig.worker(connection) as host:
        where = Partition(rig.topics.events, 0)
        host.wait(lambda: rig.admin.spans([where])[where].stable == 8)
        rig.catch_up(host)
        host.wait(lambda: host.status.partitions[0].lag == {"events": 0, "commands": 0})
    assert offsets(rig.outputs()) == [0, 4]
    assert rig.replayed() == rig.raw(rig.topics.predictions)


def test_a_large_rejected_record_goes_out_whole(rig, connection):
    junk = os.urandom(900_000)
    rig.create()
    rig.send([junk, {"y": 1}])
    rig.run(connection)
    [rejection] = rig.outputs(rig.topics.rejected)
    assert base64.b64decode(rejection["value_base64"]) == junk
    assert offsets(rig.outputs()) == [1]


def test_a_rejection_too_large_for_its_topic_is_cut_short(rig, connection):
    rig.admin.create(rig.topics.rejected, 1, {"max.message.bytes": "400000"})
    rig.create()
    rig.send([*(os.urandom(100_000) for _ in range(8)), os.urandom(900_000), {"y": 1}])
    rig.run(connection)
    rejections = rig.outputs(rig.topics.rejected)
    assert ["cut short" in each["reason"] for each in rejections] == [False] * 8 + [True]
    assert offsets(rig.outputs()) == [9]


def test_many_rejections_make_few_log_lines_and_one_loud_problem(rig, caplog):
    rig.create()
    rig.send([b"junk"] * 3000)
    with rig.worker() as host:
        host.wait(lambda: "the last at offset" in caplog.text)
        rig.catch_up(host)
        with host.turn() as owned:
            [problem] = owned[0].problems()
        host.wait(lambda: problem[-20:] in caplog.text)
    assert len(caplog.records) < 6
    assert sum(host.status.latencies.values()) == 3000


def test_a_missing_input_topic_is_created_and_a_likely_typo_is_named(rig, caplog):
    rig.admin.create(f"{rig.name}.readings", 1)
    rig.edit(input={"topic": f"{rig.name}.raedings"})
    with rig.worker(partitions=3) as host:
        host.wait(lambda: shards(host) == {0})
    assert f"did you mean '{rig.name}.readings'" in caplog.text
    assert host.status.partition_count == 3


def test_a_state_topic_that_expires_is_refused(rig):
    rig.admin.create(rig.topics.state, 1)
    with pytest.raises(HeadraceError, match=r"cleanup.policy=compact"):
        rig.create()


def test_a_missing_broker_is_waited_for(rig, caplog):
    [port] = free_ports(1)
    with rig.worker(Connection(f"127.0.0.1:{port}", "confluent-kafka")) as host:
        host.wait(lambda: str(port) in host.status.not_ready)
        host.wait(lambda: "retrying" in caplog.text)


def test_a_slow_backlog_holds_up_neither_other_shards_nor_a_stop(rig, monkeypatch):
    apply = Shard.apply

    def slowly(self, records):
        time.sleep(0.05 * len(records))
        return apply(self, records)

    monkeypatch.setattr(Shard, "apply", slowly)
    rig.create(2)
    rig.labelled(*range(3000))
    with rig.worker() as host:
        host.wait(rig.outputs)
        rig.labelled(1, partition=1)
        host.wait(lambda: rig.outputs(partition=1))
    assert len(rig.outputs()) == rig.operations.generations()[0][0].events < 3000


def test_events_that_a_producer_held_back_do_not_outrun_its_labels(rig, monkeypatch):
    """After an outage, a producer delivers all that it has queued, one partition at a time."""
    monkeypatch.setattr(loop, "LOOK_SECONDS", 3600)
    rig.edit(input={"id": "id", "time": "t"}, labels={"topic": f"{rig.name}.y", "wait": "100s"})
    rig.create()
    arrived, add = [], Queue.add
    monkeypatch.setattr(Queue, "add", lambda self, new, now: (add(self, new), arrived.extend(new)))
    with rig.worker() as host:
        rig.catch_up(host)
        rig.send({"id": n, "t": 1e9 + n} for n in range(500))
        host.wait(lambda: len(arrived) == 500)
        time.sleep(0.5)  # For a worker that would run ahead to do so.
        rig.send(({"id": n, "t": 1e9 + n + 5, "y": 1} for n in range(500)), f"{rig.name}.y")
        host.wait(lambda: len(arrived) == 1000)
        monkeypatch.undo()
        rig.catch_up(host)
    [(_, shard)] = rig.operations.shards()
    assert shard.view().labels["matched"] == 500
