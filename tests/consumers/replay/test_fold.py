import multiprocessing
import weakref

import pytest

from headrace.consumers import processes
from headrace.consumers.replay import batches, lanes
from headrace.consumers.replay.fold import fold
from headrace.consumers.replay.shards import Shards
from headrace.consumers.summary import summarise
from headrace.stream.errors import HeadraceError
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record, Rejection
from headrace.stream.shard import Shard
from tests.consumers.replay.streams import LATE, QUICK, records, replayed
from tests.shards import apply

PIPELINE = Pipeline.from_dict(LATE)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "RECORDS", 20)


@pytest.fixture(scope="module")
def recording():
    """Late labels, a bad record, and a partition that begins halfway."""
    made = records(600, partitions=4, delay=12)
    made = [each for n, each in enumerate(made) if each.partition < 3 or n > 600]
    made.insert(700, Record(b"not JSON", partition=1, offset=10_000))
    return made


def results(*arguments, **options):
    shards, outputs = replayed(*arguments, **options)
    return summarise(shards.views()), outputs


def test_each_partition_is_a_shard_of_its_own(recording):
    _, outputs = replayed(PIPELINE, recording)
    alone = apply(Shard(PIPELINE, 2), (each for each in recording if each.partition == 2))
    assert [each for each in outputs if getattr(each, "partition", None) == 2] == alone


def test_outputs_are_in_the_order_of_the_records(recording):
    _, outputs = replayed(PIPELINE, recording)
    origins = [each.record if isinstance(each, Rejection) else each for each in outputs]
    events = [each for each in recording if each.source == "events"]
    assert [(o.partition, o.offset) for o in origins] == [(e.partition, e.offset) for e in events]


@pytest.mark.parametrize("size", [1, 7, 100])
def test_results_do_not_change_with_batch_size(recording, monkeypatch, size):
    expected = results(PIPELINE, recording)
    monkeypatch.setattr(batches, "RECORDS", size)
    assert results(PIPELINE, recording) == expected


@pytest.mark.parametrize(("jobs", "start"), [(2, "fork"), (8, "fork"), (2, "spawn")])
def test_several_processes_give_the_results_of_one(
    recording, small_batches, monkeypatch, jobs, start
):
    monkeypatch.setattr(processes, "START_METHOD", start)
    shards, outputs, children = Shards(PIPELINE), [], 0
    for _, step in fold(shards, recording, jobs):
        outputs += step
        children = max(children, len(multiprocessing.active_children()))
    assert children == min(jobs, 4)
    assert (summarise(shards.views()), outputs) == results(PIPELINE, recording)
    assert not multiprocessing.active_children()


def test_postponed_labels_follow_their_shards_to_other_processes(small_batches):
    arguments = Pipeline.from_dict(QUICK), records(400, partitions=2), Delay(events=9)
    assert results(*arguments, jobs=2) == results(*arguments)


@pytest.mark.parametrize(("partitions", "size"), [(1, 20), (4, 2048)])
def test_one_shard_or_a_short_file_starts_no_process(monkeypatch, partitions, size):
    monkeypatch.setattr(batches, "RECORDS", size)
    for _ in fold(Shards(PIPELINE), records(300, partitions), jobs=4):
        assert not multiprocessing.active_children()


def test_a_child_that_dies_is_an_error_and_not_a_hang(recording, small_batches):
    with pytest.raises(HeadraceError, match="a child process died"):
        for _ in fold(Shards(PIPELINE), recording, jobs=2):
            for child in multiprocessing.active_children()[:1]:
                child.kill()
    assert not multiprocessing.active_children()


def test_stopping_halfway_leaves_no_child(recording, small_batches):
    steps = fold(Shards(PIPELINE), recording, jobs=2)
    while not multiprocessing.active_children():
        next(steps)
    steps.close()
    assert not multiprocessing.active_children()


class Row(dict):
    """A dict that can be watched with a weak reference."""


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_a_few_batches_are_in_memory_at_a_time(small_batches, jobs):
    alive = weakref.WeakValueDictionary()

    def source():
        for offset in range(3000):
            row = alive[offset] = Row(beta=offset)
            yield Record(row, partition=offset % 2, offset=offset)

    pipeline = Pipeline.from_dict({"name": "p", "tasks": {"beta": {"kind": "regression"}}})
    most = max(len(alive) for _ in fold(Shards(pipeline), source(), jobs))
    assert 0 < most <= (lanes.AHEAD + 8) * batches.RECORDS


def test_large_records_make_short_batches():
    large = [Record(bytes(1_000_000))] * 12
    assert [len(batch) for batch in batches.batches(large)] == [5, 5, 2]


def test_a_field_in_no_record_is_said_once_and_before_the_end(small_batches, caplog):
    pipeline = Pipeline.from_dict(QUICK | {"features": {"co2": "number", "solr": "number"}})
    said = ["did you mean 'solar'" in caplog.text for _ in fold(Shards(pipeline), records(400))]
    assert said.index(True) < len(said) / 2
    assert len(caplog.records) == 1


def test_each_problem_that_comes_and_goes_within_the_file_is_said(caplog):
    features, task = {"a": "category", "b": "category"}, {"y": {"kind": "regression"}}
    tables = {"name": "p", "features": features, "tasks": task, "limits": {"categories": 1}}
    rows = [{"a": n == 10, "b": n == 2010, "y": n} for n in range(4000)]
    shards, _ = replayed(
        Pipeline.from_dict(tables), [Record(row, offset=n) for n, row in enumerate(rows)]
    )
    assert not shards[0].problems()
    assert [each.message[:15] for each in caplog.records] == ["the feature 'a'", "the feature 'b'"]
