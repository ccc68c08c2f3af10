"""Shards and partitions, on the real broker."""

import json
import random

import pytest

from headrace.consumers.record import recorded
from headrace.consumers.replay.shards import Shards
from headrace.consumers.worker import notices, worker
from headrace.consumers.worker.notices import Pace
from headrace.stream.errors import UsageError
from headrace.stream.records import Record
from tests.consumers.worker.rig import smoothed

START = 1.7e9


def problems(host):
    with host.turn() as shards:
        return " ".join(problem for shard in shards.values() for problem in shard.problems())


def late(rig, **tables):
    rig.edit(
        {"ridge": {"type": "ridge"}, "level": {"type": "smoothing"}},
        input={"id": "id", "key": "k", "time": "t"},
        labels={"topic": f"{rig.name}.y", "wait": "1h"},
        features={"a": {"lags": [1]}},
        **tables,
    )


def rows(count):
    """Events of eight keys, and each one's label half a minute later."""
    rng, made = random.Random(0), []
    for n in range(count):
        a = rng.random()
        made.append({"id": f"e{n}", "k": f"k{n % 8}", "t": START + n, "a": a})
        made.append({"id": f"e{n}", "t": START + n + 30.5, "y": 3 * a + n % 8})
    return sorted(made, key=lambda row: row["t"])


def send(rig, rows, partition):
    for row in rows:
        value = json.dumps(row).encode()
        if "y" in row:
            rig.producer.send(f"{rig.name}.y", row["id"].encode(), value)
        else:
            rig.producer.send(rig.topics.events, None, value, partition(row))
    rig.producer.flush()


def test_a_keyless_stream_on_24_partitions_predicts_as_the_same_rows_in_one_file(rig, connection):
    late(rig)
    rig.admin.create(f"{rig.name}.y", 5)
    rig.admin.create(rig.topics.events, 24)
    stream, rng = rows(3000), random.Random(1)
    send(rig, stream, lambda _: rng.randrange(23))
    host = rig.run(connection)
    in_one_file = Shards(rig.pipeline).apply([Record(row) for row in stream])
    assert [(each["id"], each["tasks"]["y"]["prediction"]) for each in rig.outputs()] == [
        (each.id, each.tasks["y"].prediction) for each in in_one_file
    ]
    [(_, shard)] = rig.operations.shards()
    assert (shard.view().labels["matched"], problems(host)) == (3000, "")


def test_several_topics_are_merged_by_time_and_relearned_after_a_crash(rig, crash):
    names = [f"{rig.name}.events", f"{rig.name}.more"]
    rig.edit(input={"topic": names, "time": "t"})
    rig.create(2, shards=1)
    for ys in (range(20), range(20, 40)):
        for n in range(4):
            rig.send(({"t": START + y, "y": y} for y in ys[n::4]), names[n // 2], n % 2)
        assert crash().status.digest_mismatches == 0
    assert [each["partition"] for each in rig.outputs()] == [0, 1] * 20
    assert rig.raw(rig.topics.predictions) == rig.replayed()
    assert rig.level() == smoothed(*range(40))


def test_partitions_can_be_added_while_it_runs_and_a_spare_worker_stands_by(rig):
    rig.create()
    rig.labelled(8)
    with rig.worker() as first, rig.worker() as second:
        rig.catch_up(first)
        rig.admin.grow(rig.topics.events, 3)
        rig.labelled(2, partition=2)
        rig.catch_up(first)
        second.wait(lambda: second.status.not_ready is None)
        assert len(first.status.partitions) + len(second.status.partitions) == 1
    assert rig.level() == smoothed(8, 2)


@pytest.mark.long
def test_partitions_that_are_added_during_a_flat_out_send_cost_no_label(rig, monkeypatch):
    # So that it is not by luck that the worker finds them in time.
    monkeypatch.setattr(worker, "CHECK_SECONDS", 10)
    late(rig)
    rig.edit(**rig.pipeline.to_dict() | {"labels": {"topic": f"{rig.name}.y", "wait": "2m"}})
    rig.create(2)
    stream = rows(1000)
    with rig.worker() as host:
        send(rig, stream[:200], lambda row: int(row["k"][1]) % 2)
        rig.catch_up(host)
        rig.admin.grow(rig.topics.events, 4)
        send(rig, stream[200:], lambda row: int(row["k"][1]) % 4)
        rig.catch_up(host)
    assert sum(shard.view().labels["matched"] for _, shard in rig.operations.shards()) == 1000


@pytest.mark.long
def test_reshards_lose_no_label_and_double_no_prediction(rig, crash):
    late(rig)
    rig.admin.create(f"{rig.name}.y", 5)
    rig.admin.create(rig.topics.events, 4)
    stream = rows(900)
    for part, count in enumerate([3, 2, None]):
        send(rig, stream[600 * part : 600 * (part + 1)], lambda row: int(row["k"][1]) % 4)
        host = crash()
        assert (host.status.digest_mismatches, problems(host)) == (0, "")
        if count:
            rig.operations.reshard(count)
    ids = [each["id"] for n in range(3) for each in rig.outputs(partition=n)]
    assert sorted(ids) == sorted(row["id"] for row in stream if "a" in row)
    views = [shard.view() for _, shard in rig.operations.shards()]
    assert [view.keys for view in views] == [4, 4]
    assert sum(view.labels["matched"] for view in views) == 900
    events = [r for r in recorded(rig.connection, rig.pipeline) if r.source == "events"]
    assert len(events) == 900


def test_a_count_that_the_state_does_not_have_is_refused_with_its_remedy(rig):
    rig.create(2, shards=1)
    rig.run()
    with pytest.raises(UsageError, match="3 shards need as many partitions"):
        rig.operations.reshard(3)
    rig.create(2, shards=2)
    with pytest.raises(UsageError, match="state reshard --shards 2"):
        rig.run()


def test_a_key_in_several_shards_is_a_problem(rig, monkeypatch):
    monkeypatch.setattr(notices, "FIRST_SAMPLE", 0.1)
    rig.edit(input={"key": "k"})
    rig.create(2)
    rig.send([{"k": "torn", "y": 1}, {"k": "whole", "y": 1}], partition=0)
    rig.send([{"k": "torn", "y": 1}], partition=1)
    with rig.worker() as host:
        host.wait(lambda: "several shards" in problems(host))
        assert "'torn'" in problems(host) and "whole" not in problems(host)


def test_a_keyless_label_that_fits_events_of_two_shards_is_a_problem(rig, monkeypatch):
    monkeypatch.setattr(notices, "FIRST_SAMPLE", 0.1)
    late(rig)
    rig.create(2)
    rig.send([{"id": "torn", "y": 1}], f"{rig.name}.y", key=None)
    for n in range(2):
        events = [{"id": id_, "k": f"k{n}", "t": START, "a": 1} for id_ in ("torn", f"own{n}")]
        rig.send(events, partition=n)
    with rig.worker() as host:
        host.wait(lambda: "several shards learn" in problems(host))
        assert "'torn'" in problems(host) and "'own" not in problems(host)


def test_readings_that_miss_the_shard_of_their_row_are_a_problem(rig, monkeypatch):
    monkeypatch.setattr(notices, "FIRST_SAMPLE", 0.1)
    rig.edit(input={"pivot": {"name": "n", "value": "v"}}, features={"a": "number"})
    rig.create(2)
    rig.send([{"n": "a", "v": 1}], partition=1)
    rig.send([{"n": "a", "v": 1}, {"n": "y", "v": 1}], partition=0)
    with rig.worker() as host:
        host.wait(lambda: "several shards" in problems(host))
        assert "no input.key" in problems(host)


def test_a_shard_says_when_it_falls_behind_and_not_while_it_catches_up():
    def said(lags):
        pace = Pace()
        return [pace.problems(lag, lag / 1000, 1, second) for second, lag in enumerate(lags)][-1]

    assert "headrace state reshard --shards 2" in said(range(0, 30_000, 1000))[0]
    assert not said(range(10**6, 10**6 - 30_000, -1000))
    assert not said(range(30))
