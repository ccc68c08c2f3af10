import json
from types import SimpleNamespace

import pytest
from river.tree import HoeffdingTreeClassifier

from benchmarks.speed import bare, run, track
from benchmarks.speed.stock import TREE, Learner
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


def test_every_event_has_a_later_time_than_the_last():
    times = [json.loads(value)["time"] for _, value in events(100)]
    assert times == sorted(set(times))
    assert times[:2] == ["2022-01-01T00:00:00Z", "2022-01-01T00:00:15Z"]


def test_the_bare_loop_says_what_the_other_peers_say():
    values, stock, said = [value for _, value in events(500)], Learner("light"), []
    messages = [SimpleNamespace(value=lambda value=value: value) for value in values]
    producer = SimpleNamespace(produce=lambda topic, value, key: said.append(json.loads(value)))
    bare.answer(HoeffdingTreeClassifier(**TREE), messages, producer, "sink")
    assert said == [stock(json.loads(value)) for value in values]


def test_a_ratio_of_times_is_that_of_rates_upside_down():
    rates = {"confluent-kafka": 100, "quix": 50, "bare": 150}
    light = {"rates": {name: run.spread([rate]) for name, rate in rates.items()}}
    ratios = [(row["figure"], row["to"], row["median"]) for row in run.ratios({"light": light})]
    assert ratios == [("events/s", "quix", 2), ("time", "bare", 1.5)]
