import time

import pytest

from headrace.consumers.worker import takeover
from headrace.stream import snapshot
from headrace.stream.errors import HeadraceError, StateError, UsageError, WouldDiscardState
from headrace.stream.records import Command, Record
from headrace.stream.shard import Shard
from tests.consumers.worker.rig import smoothed
from tests.shards import apply


def trained(rig, *ys):
    shard = Shard(rig.pipeline)
    apply(shard, [Record({"y": y}, key=b"k") for y in ys])
    return snapshot.dump(shard)


def offsets(rig):
    return [each["offset"] for each in rig.outputs()]


def test_a_rollback_undoes_bad_labels_and_emits_nothing_twice(rig, crash):
    rig.create()
    rig.labelled(8, 2)
    rig.run()
    before = time.time()
    rig.labelled(1000, 1000)
    crash()
    assert rig.operations.rollback(before)[0].events == 2
    rig.labelled(5)
    crash()
    assert offsets(rig) == [0, 1, 2, 3, 4]
    assert rig.level() == smoothed(8, 2, 5)


def test_a_reset_starts_cold_from_the_present_and_can_be_undone(rig, crash):
    rig.create()
    rig.labelled(8, 2)
    crash()
    rig.operations.reset()
    reset, before = rig.operations.generations()[0][:2]
    assert (reset.cut, before.events) == ("reset", 2)
    rig.labelled(5)
    rig.run()
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(5)
    rig.operations.rollback(before.time)
    assert rig.level() == smoothed(8, 2)


def test_a_rollback_past_the_oldest_snapshot_changes_nothing(rig):
    rig.create()
    rig.labelled(8)
    rig.run()
    with pytest.raises(StateError, match="no snapshot from 1970"):
        rig.operations.rollback(0)
    assert rig.level() == smoothed(8)


def test_state_is_not_replaced_under_a_running_worker(rig, monkeypatch):
    monkeypatch.setattr(takeover, "LEAVE_SECONDS", 0)
    rig.create()
    rig.labelled(8)
    with rig.worker() as host:
        rig.catch_up(host)
        with pytest.raises(HeadraceError, match="stop them"):
            rig.operations.reset()
        assert rig.level() == smoothed(8)
    assert host.status.rebalances == 1


def test_one_replayed_shard_starts_every_shard(rig):
    rig.edit(shards=3)
    assert rig.operations.take_in({0: trained(rig, 8, 2)}, partitions=3) == 3
    rig.create(3)
    rig.labelled(5, partition=2)
    rig.run()
    assert [rig.level(n) for n in range(3)] == [smoothed(8, 2), smoothed(8, 2), smoothed(8, 2, 5)]


def test_an_import_can_skip_the_history_that_it_was_trained_on(rig):
    rig.create()
    rig.labelled(8, 2)
    rig.operations.take_in({0: trained(rig, 8, 2)}, skip_backlog=True)
    rig.labelled(5)
    rig.run()
    assert offsets(rig) == [2]
    with pytest.raises(WouldDiscardState, match="its own models"):
        rig.operations.take_in({0: trained(rig, 1)})
    with pytest.raises(UsageError, match=r"2 shards and the pipeline has 1"):
        rig.operations.take_in(dict.fromkeys([0, 1], trained(rig, 1)), discard=True)
    assert rig.level() == smoothed(8, 2, 5)


def test_an_import_asks_before_it_learns_a_history_twice(rig):
    rig.create()
    rig.labelled(8, 2)
    with pytest.raises(UsageError, match=r"may have learned.*--skip-backlog.*--learn-backlog"):
        rig.operations.take_in({0: trained(rig, 8, 2)})
    rig.operations.take_in({0: trained(rig, 4)}, skip_backlog=False)
    rig.run()
    assert rig.level() == smoothed(4, 8, 2)


def test_an_import_does_not_ask_about_events_that_are_newer_than_the_file(rig):
    def until(end):
        shard = Shard(rig.pipeline)
        apply(shard, [Record({"t": 1.7e9 + n, "y": 1}, key=b"k") for n in range(end)])
        return {0: snapshot.dump(shard)}

    rig.edit(input={"time": "t"})
    rig.create()
    rig.send({"t": 1.7e9 + n, "y": 1} for n in range(50, 100))
    with pytest.raises(UsageError, match="holds unread ones from 2023-11-14T22:14:10"):
        rig.operations.take_in(until(80))
    assert rig.operations.take_in(until(50)) == 1


def test_a_freeze_survives_a_crash_and_a_replay(rig, crash):
    rig.create()
    for command, y in [(None, 8), ("freeze", 1000), (None, 1000), ("thaw", 2)]:
        if command:
            rig.operations.order(Command(command))
            time.sleep(0.002)  # A tie between Kafka's timestamps goes to the event.
        rig.labelled(y)
        crash()
    assert rig.level() == smoothed(8, 2)
    assert rig.raw(rig.topics.predictions) == rig.replayed()


def test_a_pipeline_that_never_ran_is_named(rig):
    with pytest.raises(HeadraceError, match="ever run the pipeline"):
        rig.operations.reset()
    assert not rig.admin.partition_counts([rig.topics.events, *rig.topics.own])


def test_a_reset_keeps_tables_and_the_events_that_a_pivot_holds(rig):
    features = {"w.t": "number", "a": "number"}
    pivot = {"time": "t", "pivot": {"name": "n", "value": "v"}}
    rig.edit(input=pivot, features=features, sources={"w": {}})
    rig.create()
    rig.send([{"t": 7}], f"{rig.name}.w")
    rig.send([{"t": 1, "n": "y", "v": 8}])
    rig.run()
    rig.operations.reset()
    rig.send([{"t": 1, "n": "a", "v": 3}])
    rig.run()
    assert offsets(rig) == [0]
    [(_, shard)] = rig.operations.shards()
    assert not shard.assembly.absent()
