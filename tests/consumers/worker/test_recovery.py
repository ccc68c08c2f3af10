import json

import numpy
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from headrace.consumers.record import recorded
from headrace.consumers.worker import consent, journal, store
from headrace.stream import snapshot
from headrace.stream.errors import StateError, WouldDiscardState
from headrace.stream.records import Command
from tests.consumers.worker.rig import LEVEL, smoothed
from tests.topics import eventually

HOARDER = """
import numpy
from river import base

class Hoarder(base.Regressor):
    def __init__(self):
        self.rows = []

    def learn_one(self, x, y):
        random = numpy.random.default_rng(len(self.rows))
        self.rows.append(random.integers(256, size=int(y), dtype="u1"))

    def predict_one(self, x):
        return float(sum(int(row.sum()) for row in self.rows))

class Dice(Hoarder):
    def predict_one(self, x):
        return numpy.random.default_rng().random()

class Sticky(Hoarder):
    def learn_one(self, x, y):
        if y == 100:
            self.rows = (row for row in ())
"""


@pytest.fixture
def kafka(broker):
    """What an operator does with Kafka's own tools."""
    return AdminClient({"bootstrap.servers": broker})


def done(futures):
    for future in futures.values():
        future.result()


def expire(kafka, topic, offset):
    done(kafka.delete_records([TopicPartition(topic, 0, offset)]))


def refusal(rig):
    with pytest.raises(WouldDiscardState) as caught, rig.worker() as host:
        host.wait(lambda: False)
    assert "--discard-state" in str(caught.value)
    return str(caught.value)


def offsets(rig):
    return [each["offset"] for each in rig.outputs()]


def expire_all(rig, kafka, topic):
    """Compacted topics take no deletions, so this one is made anew."""
    done(kafka.delete_topics([topic]))
    eventually(lambda: not rig.admin.partition_counts([topic]))
    rig.create()


def test_after_a_crash_the_journal_is_relearned_even_if_the_group_has_expired(rig, crash, kafka):
    rig.create()
    rig.labelled(8, 2)
    crash()
    assert [each.events for each in rig.operations.generations()[0]] == [0]
    done(kafka.delete_consumer_groups([rig.topics.group]))
    rig.labelled(5)
    assert rig.run().status.digest_mismatches == 0
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2, 5)


@pytest.mark.long
def test_a_shard_with_50_mb_of_state_snapshots_and_restores(rig, crash, connection):
    (rig.folder / "mine.py").write_text(HOARDER)
    rig.edit({"hoarder": {"type": "mine.py:Hoarder"}})
    rig.create()
    rig.operations.order(Command("promote", "y", "hoarder"))
    rig.labelled(50_000_000)
    rig.run(connection)
    assert rig.operations.generations()[0][0].size > 50_000_000
    rig.send([{}])
    crash(connection=connection)
    expected = numpy.random.default_rng(0).integers(256, size=50_000_000, dtype="u1").sum()
    assert rig.outputs()[-1]["tasks"]["y"]["prediction"] == expected


def test_a_model_that_is_not_deterministic_is_reported_and_goes_on(rig, crash, caplog):
    (rig.folder / "mine.py").write_text(HOARDER)
    rig.edit({"dice": {"type": "mine.py:Dice"}})
    rig.create()
    rig.operations.order(Command("promote", "y", "dice"))
    rig.labelled(1, 1, 1)
    crash()
    assert rig.run().status.digest_mismatches > 0
    assert "not deterministic" in caplog.text


@pytest.mark.parametrize("part", ["0", "manifest"])
def test_a_damaged_snapshot_falls_back_to_the_one_before(rig, kafka, monkeypatch, part):
    messages = store.messages

    def damaged(*arguments):
        return [
            (key, value[:-9] if value and key.endswith(f"/{part}".encode()) else value)
            for key, value in messages(*arguments)
        ]

    rig.create()
    rig.labelled(8)
    rig.run()
    rig.labelled(2)
    with monkeypatch.context() as patch:
        patch.setattr(store, "messages", damaged)
        rig.run()
    rig.labelled(5)
    rig.run()
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2, 5)


def test_a_new_model_starts_beside_the_old_ones_even_after_a_crash(rig, crash):
    rig.create()
    rig.labelled(8, 2)
    crash()
    rig.edit({"level": LEVEL, "slow": LEVEL | {"rate": 0.1}})
    rig.labelled(5)
    assert crash().status.digest_mismatches == 0
    assert rig.run().status.digest_mismatches == 0
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2, 5)


def test_a_dropped_model_comes_back_with_the_older_pipeline(rig, crash):
    both = {"level": LEVEL, "slow": LEVEL | {"rate": 0.25}}
    rig.edit(both)
    rig.create()
    rig.labelled(8)
    rig.run()
    rig.edit()
    rig.labelled(2)
    crash()
    rig.edit(both)
    assert rig.run().status.digest_mismatches == 0
    [(_, shard)] = rig.operations.shards()
    # It was parked at 2, and learns the tail that the other pipeline left.
    assert list(shard.explain("y", "slow", "k").levels.values()) == [0.75 * 2 + 0.25 * 2]
    assert rig.level() == smoothed(8, 2)


def test_consent_does_not_cover_a_loss_long_after_the_start(rig, kafka, monkeypatch):
    monkeypatch.setattr(consent, "CONSENT_SECONDS", 0)
    rig.create()
    rig.labelled(8)
    rig.run()
    expire_all(rig, kafka, rig.topics.state)
    with pytest.raises(WouldDiscardState, match="has no snapshot"):
        rig.run(discard_state=True)


@pytest.mark.parametrize("log", ["state", pytest.param("journal", marks=pytest.mark.long)])
def test_a_flag_that_is_left_on_loses_nothing_more(rig, crash, kafka, log):
    rig.create()
    rig.labelled(8)
    rig.run()
    rig.labelled(100, 2)
    expire(kafka, rig.topics.events, 2)
    rig.run(discard_state=True)
    rig.labelled(4)
    crash(discard_state=True)
    expire_all(rig, kafka, getattr(rig.topics, log))
    with pytest.raises(WouldDiscardState, match="headrace state discard"):
        rig.run(discard_state=True)
    rig.operations.discard()
    rig.run(discard_state=True)
    assert offsets(rig) == [0, 2, 3]


def test_the_flag_counts_again_after_an_idle_run_without_it(rig, kafka):
    rig.create()
    rig.labelled(8)
    rig.run(discard_state=True)
    rig.run()
    rig.labelled(100, 2)
    expire(kafka, rig.topics.events, 2)
    rig.run(discard_state=True)
    assert rig.level() == smoothed(8, 2)


def test_a_model_that_is_unsaveable_at_a_stop_costs_only_itself(rig):
    (rig.folder / "mine.py").write_text(HOARDER)
    rig.edit({"level": LEVEL, "sticky": {"type": "mine.py:Sticky"}})
    rig.create()
    rig.labelled(8, 100)
    rig.run()
    rig.labelled(2)
    rig.run()
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(8, 100, 2)
    [(_, shard)] = rig.operations.shards()
    assert "'sticky' is suspended" in shard.problems()[0]


def test_a_change_of_topic_and_back_keeps_the_models_and_repeats_nothing(rig, crash):
    for topic, y in [("a", 8), ("b", 2), ("a", 5)]:
        rig.edit(input={"topic": f"{rig.name}.{topic}"})
        rig.create()
        rig.labelled(y)
        crash()
    assert offsets(rig) == [0, 0, 1]
    assert rig.level() == smoothed(8, 2, 5)


@pytest.mark.parametrize(("expired", "again"), [(0, 2), pytest.param(1, 1, marks=pytest.mark.long)])
def test_a_source_that_an_older_pipeline_passed_over_is_read_when_it_returns(
    rig, crash, kafka, expired, again
):
    topic = f"{rig.name}.weather"
    newer = {"sources": {"weather": {"topic": topic}}, "features": {"weather.temp": "number"}}
    rig.edit(**newer)
    rig.create()
    rig.send([{"temp": 1}, {"temp": 2}], topic)
    rig.labelled(8)
    crash()
    expire(kafka, topic, expired)
    rig.edit()
    rig.run()
    rig.edit(**newer)
    rig.run()
    [(_, shard)] = rig.operations.shards()
    assert not any(shard.view().rejected.values())
    assert shard.assembly.sources["weather"].coverage.records == again
    assert rig.level() == smoothed(8)


def test_records_that_expire_unread_need_consent(rig, kafka):
    rig.create()
    rig.labelled(8)
    rig.run()
    rig.labelled(100, 100, 2)
    expire(kafka, rig.topics.events, 3)
    assert "offsets 1 to 2" in refusal(rig)
    rig.run(discard_state=True)
    assert offsets(rig) == [0, 3]
    assert rig.level() == smoothed(8, 2)


def test_records_that_expire_before_they_are_relearned_need_consent(rig, crash, kafka):
    rig.create()
    rig.labelled(100, 8)
    crash()
    expire(kafka, rig.topics.events, 1)
    assert f"gone from {rig.topics.events}" in refusal(rig)
    rig.labelled(2)
    rig.run(discard_state=True)
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2)


def test_lost_snapshots_need_consent_and_repeat_nothing(rig, kafka):
    rig.create()
    rig.labelled(8)
    rig.run()
    expire_all(rig, kafka, rig.topics.state)
    assert "has no snapshot" in refusal(rig)
    rig.labelled(2)
    rig.run(discard_state=True)
    assert offsets(rig) == [0, 1]
    assert rig.level() == smoothed(2)


def test_a_lost_journal_needs_consent_and_repeats_nothing(rig, crash, kafka):
    rig.create()
    rig.labelled(8)
    rig.run()
    rig.labelled(100)
    crash()
    expire_all(rig, kafka, rig.topics.journal)
    assert "offsets 1 to 1" in refusal(rig)
    rig.labelled(2)
    crash(discard_state=True)
    assert offsets(rig) == [0, 1, 2]
    assert rig.level() == smoothed(8, 2)


def test_a_newer_format_is_never_passed_over(rig):
    rig.create()
    rig.send([json.dumps({"format": 3}).encode()], rig.topics.state, key=b"9/manifest")
    with pytest.raises(StateError, match=r"format 3.*upgrade"):
        rig.run(discard_state=True)


@pytest.mark.parametrize("module", [journal, snapshot], ids=["journal", "snapshot"])
def test_what_an_earlier_format_stored_is_relearned_unchecked_and_saved_anew(
    rig, crash, monkeypatch, module
):
    (rig.folder / "mine.py").write_text(HOARDER)
    rig.edit({"level": LEVEL, "dice": {"type": "mine.py:Dice"}})
    rig.create()
    rig.operations.order(Command("promote", "y", "dice"))
    rig.labelled(8, 2, 5)
    crash()
    monkeypatch.setattr(module, "FORMAT", module.FORMAT + 1)
    assert crash().status.digest_mismatches == 0
    newest = rig.operations.generations()[0][0]
    assert (newest.cut, newest.events) == ("upgrade", 3)
    assert rig.level() == smoothed(8, 2, 5)


def test_a_topic_made_anew_and_filled_past_the_old_offset_needs_consent(rig, crash, kafka):
    rig.create()
    rig.labelled(8)
    rig.run()
    rig.labelled(100)
    crash()
    expire_all(rig, kafka, rig.topics.events)
    rig.labelled(2, 5, 3)
    assert "made anew" in refusal(rig)
    assert [each.offset for each in recorded(rig.connection, rig.pipeline)] == [0, 1, 2]
    rig.run(discard_state=True)
    assert [each.offset for each in recorded(rig.connection, rig.pipeline)] == [0, 1, 2]
    assert offsets(rig) == [0, 1, 0, 1, 2]
    assert rig.level() == smoothed(8, 2, 5, 3)
