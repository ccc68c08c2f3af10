import json
import time

import pytest

from headrace.consumers.record import recorded
from headrace.consumers.worker.operations import Operations
from headrace.stream.records import Command
from tests.chaos.verifier import read
from tests.consumers.worker.rig import LEVEL, smoothed
from tests.shards import answers, apply, command, scores


def now():
    """A time between two of Kafka's timestamps."""
    time.sleep(0.01)
    moment = time.time()
    time.sleep(0.01)
    return moment


def cuts(rig):
    return [cut for entry in rig.raw(rig.topics.journal) if (cut := json.loads(entry).get("cut"))]


def test_a_running_worker_takes_what_was_relearned_and_a_rollback_undoes_it(rig):
    rig.create()
    with rig.worker() as host:
        rig.labelled(1000)
        since = now()
        rig.labelled(8, 2)
        rig.catch_up(host)
        assert list(rig.operations.relearn(since)) == [(0, 2)]
        rig.labelled(4)
        rig.catch_up(host)
        host.wait(lambda: "relearn" in cuts(rig))
    assert rig.level() == smoothed(8, 2, 4)
    assert [each["offset"] for each in rig.outputs()] == [0, 1, 2, 3]
    assert rig.outputs(rig.topics.rejected) == []
    stored = {m.key(): m.value() for m in read(rig.connection.broker, rig.topics.state, 0)}
    assert {value for key, value in stored.items() if key.startswith(b"offer")} == {None}

    kept = rig.operations.generations()[0]
    before = kept[[each.cut for each in kept].index("relearn") + 1]
    rig.operations.rollback(before.time)
    assert rig.level() in (smoothed(1000, 8, 2), smoothed(1000, 8, 2, 4))


def test_models_wait_for_their_pipeline_and_learn_what_came_meanwhile(rig, crash):
    edited = {"level": LEVEL, "quick": LEVEL | {"rate": 0.75}}
    rig.create()
    rig.labelled(8)
    rig.run()
    rig.labelled(16)
    rig.edit(edited)
    assert list(rig.operations.relearn(0)) == [(0, 1)]
    rig.edit()
    rig.run()
    assert cuts(rig) == ["start"]
    rig.edit(edited)
    crash()
    rig.run()
    assert cuts(rig) == ["start", "relearn"]
    [(_, shard)] = rig.operations.shards()
    assert list(shard.explain("y", "quick", "k").levels.values()) == [0.25 * 6 + 0.75 * 16]
    assert rig.level() == smoothed(8, 16)


def test_scores_and_parked_models_outlive_a_relearn_that_meets_values_in_another_order(rig):
    def edit(**models):
        task = {"kind": "classification", "models": models}
        rig.edit(features={"room": "category"}, tasks={"y": task})

    edit(knn={"type": "knn", "k": 1})
    rig.create()
    events = [{"room": "x", "y": "cold"}, {"room": "z", "y": "warm"}]
    rig.send(events * 3)
    rig.run()
    edit()
    since = now()
    rig.send(events[::-1])
    rig.run()
    list(rig.operations.relearn(since))
    rig.run()
    edit(knn={"type": "knn", "k": 1})
    [(_, shard)] = rig.operations.shards()
    assert "relearn" in cuts(rig)
    assert scores(shard)["n"] == 7
    apply(shard, [command("promote", "y", "knn")])
    said = answers(shard, [{"room": "x"}, {"room": "z"}])
    assert [(each.model, each.prediction) for each in said] == [("knn", "cold"), ("knn", "warm")]


def test_a_rollback_to_before_a_model_was_removed_needs_no_consent(rig):
    rig.edit({"level": LEVEL, "quick": LEVEL | {"rate": 0.75}})
    rig.create()
    rig.labelled(8)
    rig.run()
    before = now()
    rig.edit()
    rig.labelled(1000)
    rig.run()
    rig.operations.rollback(before)
    assert rig.level() == smoothed(8)


def test_with_nothing_to_learn_from_the_models_stay(rig, connection):
    rig.create()
    rig.labelled(8)
    rig.run()
    assert list(Operations(rig.pipeline, connection).relearn(now())) == [(0, 0)]
    assert rig.level() == smoothed(8)


@pytest.mark.parametrize("journalled", [False, True])
def test_a_recording_since_a_time_keeps_earlier_commands(rig, connection, journalled):
    rig.create()
    rig.labelled(1)
    rig.operations.order(Command("freeze"))
    rig.labelled(2)
    since = now()
    rig.labelled(3, 4)
    if journalled:
        rig.run()
    places = [(each.source, each.offset) for each in recorded(connection, rig.pipeline, since)]
    assert places == [("commands", 0), ("events", 2), ("events", 3)]
