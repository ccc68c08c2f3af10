import time
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient

from headrace.consumers.worker import inputs
from headrace.consumers.worker.inputs import Replacements, compacted
from headrace.consumers.worker.last_records import LastRecord
from headrace.consumers.worker.ranges import RangeReader
from headrace.stream.errors import WouldDiscardState
from headrace.stream.transport.kafka.interface import Partition
from tests.topics import eventually


def problems(host):
    with host.turn() as shards:
        return [problem for shard in shards.values() for problem in shard.problems()]


def test_a_compacted_topic_of_events_is_a_problem_from_the_start(rig):
    rig.admin.create(rig.topics.events, 1, {"cleanup.policy": "compact,delete"})
    with rig.worker() as host:
        host.wait(lambda: problems(host))
        [problem] = problems(host)
    assert f"{rig.topics.events} is compacted" in problem


@pytest.mark.long
def test_a_topic_made_anew_under_a_running_worker_never_goes_unsaid(rig, connection, monkeypatch):
    """The worker stops if it sees the topic gone or short. If all is too quick, it tells later."""
    monkeypatch.setattr(inputs, "CHECK_SECONDS", 0)
    kafka, topic = AdminClient({"bootstrap.servers": connection.broker}), rig.topics.events
    rig.create()
    rig.labelled(8, 2)
    try:
        with rig.worker(connection) as host:
            rig.catch_up(host)
            time.sleep(2)
            assert not problems(host)
            kafka.delete_topics([topic])[topic].result()
            eventually(lambda: not rig.admin.partition_counts([topic]))
            rig.admin.create(topic, 1)
            with closing(connection.producer()) as rig.producer:
                rig.labelled(5, 3, 1)
            host.wait(lambda: problems(host))
            [said] = problems(host)
    except WouldDiscardState as refusal:
        said = str(refusal)
    assert topic in said
    assert "was made anew" in said


@pytest.mark.parametrize(("lag", "problems"), [(86_399_999, 1), (86_400_000, 0)])
def test_labels_may_be_compacted_after_a_day_and_a_source_at_once(rig, lag, problems):
    sources = {"weather": {"topic": f"{rig.name}.weather"}}
    rig.edit(
        input={"id": "id"},
        labels={"topic": f"{rig.name}.labels"},
        sources=sources,
        features={"weather.temp": "number"},
    )
    compact = {"cleanup.policy": "compact"}
    rig.admin.create(f"{rig.name}.weather", 1, compact)
    rig.admin.create(rig.pipeline.labels_topic, 1, compact | {"min.compaction.lag.ms": str(lag)})
    rig.create()
    assert len(compacted(rig.admin, rig.topics)) == problems


def test_a_record_that_is_another_at_the_next_look_is_reported(rig):
    rig.create()
    rig.labelled(8, 2, 5)
    where = Partition(rig.topics.events, 0)
    with closing(RangeReader(rig.connection)) as ranges:
        first, second, third = map(LastRecord.of, ranges.read(where, 0, 3))
    live = SimpleNamespace(last_records={})
    watch, clock = Replacements(rig.connection, [live], 0), count(step=inputs.CHECK_SECONDS)
    for each in (first, second._replace(checksum=first.checksum)):
        live.last_records[where] = each
        assert not watch.problems(next(clock))
    live.last_records[where] = third
    [problem] = eventually(lambda: watch.problems(next(clock)))
    assert f"{where.topic} was made anew" in problem
