import json

import pytest

from benchmarks.speed import run, track
from benchmarks.speed.stock import Learner
from benchmarks.speed.workloads import MODELS, document, events
from headrace.consumers.summary import summarise
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from tests.shards import apply


def lap(*said):
    return track.Lap(1.0, [json.dumps({"id": id, "tasks": tasks}) for id, tasks in said])


@pytest.mark.parametrize("workload", MODELS)
def test_the_peers_models_score_as_headraces_do(workload):
    values = [value for _, value in events(1300)]
    shard, stock = Shard(Pipeline.from_dict(document("speed", workload))), Learner(workload)
    apply(shard, map(Record, values))
    for value in values:
        stock(json.loads(value))
    summary, scores = summarise([shard.view()]), stock.scores()
    assert [row for row in run.compare_scores(workload, summary, scores) if not row["agrees"]] == []
    scores["cooling"]["tree"] -= 0.05
    rows = run.compare_scores(workload, summary, scores)
    assert [row["model"] for row in rows if not row["agrees"]] == ["cooling.tree"]


def test_a_contender_that_skips_repeats_or_differs_is_caught():
    right = lap(("0", 1), ("1", 2))
    assert run.disagreements({"replay": [right], "quix": [lap(("0", 5), ("1", 6))]}, 2) == []
    for wrong in (lap(("0", 1)), lap(("0", 1), ("0", 1))):
        assert "each event once" in run.disagreements({"replay": [wrong]}, 2)[0]
    [fault] = run.disagreements({"replay": [right], "kafka-python": [lap(("0", 1), ("1", 3))]}, 2)
    assert "kafka-python predicts otherwise" in fault
