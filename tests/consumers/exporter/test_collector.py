import math
import subprocess
import time

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sklearn import metrics

from headrace.consumers.exporter.collector import CATALOGUE, Collector
from headrace.consumers.host import PartitionStatus, Status
from headrace.producers.fleet import Fleet
from headrace.stream import snapshot
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from tests.consumers.shard_views import PIPELINE, airco, learned, served, tiny
from tests.deploy.promtool import INSTALL
from tests.programs import need
from tests.shards import apply


def exposition(pipeline, workers):
    return generate_latest(Collector(pipeline, workers)).decode()


def scrape(pipeline, workers):
    """A function from a metric's name and some labels to the values that match."""
    families = text_string_to_metric_families(exposition(pipeline, workers))
    samples = [sample for family in families for sample in family.samples]
    series = [(sample.name, frozenset(sample.labels.items())) for sample in samples]
    assert len(set(series)) == len(series)
    return lambda name, **labels: [
        sample.value
        for sample in samples
        if sample.name == f"headrace_{name}" and labels.items() <= sample.labels.items()
    ]


def test_gauges_cover_all_the_workers_behind_the_port():
    views, pairs = airco()
    values = scrape(PIPELINE, [(Status(), [view]) for view in views])
    labels, answers = served(pairs, "beta")
    mae = metrics.mean_absolute_error(labels, [answer.prediction for answer in answers])
    assert values("rolling_mae", pipeline="airco", model="served") == [pytest.approx(mae)]
    loss, scored = (sum(values(name, task="beta")) for name in ("loss_total", "scored_total"))
    assert loss / scored == pytest.approx(mae)

    labels, answers = served(pairs, "override")
    auc = metrics.roc_auc_score(labels, [each.probabilities.get("true", 0) for each in answers])
    assert values("rolling_roc_auc", task="override", model="served") == [pytest.approx(auc)]
    cells = metrics.confusion_matrix(labels, [answer.prediction for answer in answers])
    assert values("rolling_confusion", task="override", model="served") == cells.ravel().tolist()
    mistakes = values("loss_total", task="override")
    assert sum(mistakes) == cells[0, 1] + cells[1, 0]

    assert values("events_total") == [700, 300]
    assert sorted(values("rejected_total", partition="1")) == [0] * 10 + [1]
    assert sum(values("champion", task="mode")) == 2


def test_a_shard_that_two_workers_show_counts_once():
    pipeline = tiny("regression")
    behind, ahead = (learned(pipeline, [{"y": 1}] * count)[0] for count in (5, 8))
    values = scrape(pipeline, [(Status(), [ahead]), (Status(), [behind])])
    assert (values("events_total"), values("shards")) == ([8], [1])


def test_a_workers_status_is_exported():
    partition = PartitionStatus({"events": 12}, snapshot_time=time.time() - 600, snapshot_bytes=99)
    status = Status(None, 4, partitions={3: partition}, rebalances=2, latency_sum=7.5)
    status.latencies = {0.1: 5, 1.0: 2, math.inf: 1}
    values = scrape(PIPELINE, [(Status(), []), (status, [])])
    assert values("ready") == [0, 1]
    assert values("lag_records", partition="3", source="events") == [12]
    assert values("snapshot_age_seconds") == [pytest.approx(600, abs=60)]
    assert values("snapshot_size_bytes") == [99]
    assert values("rebalances_total", worker="1") == [2]
    assert values("latency_seconds_bucket", worker="1") == [5, 7, 8]
    assert values("latency_seconds_bucket", le="+Inf") == values("latency_seconds_count") == [0, 8]
    assert values("latency_seconds_bucket", le="1.0") == [7]
    assert values("latency_seconds_sum") == [0, 7.5]


def test_a_later_scrape_has_the_new_values_and_not_the_series_that_are_gone():
    workers = [(Status(commits=1), []), (Status(commits=2), [])]
    collector = Collector(tiny("regression"), workers)
    generate_latest(collector)
    workers[:] = [(Status(commits=3), [])]
    families = text_string_to_metric_families(generate_latest(collector).decode())
    [commits] = [family.samples for family in families if family.name == "headrace_commits"]
    assert [(each.labels["worker"], each.value) for each in commits] == [("0", 3)]


def test_an_undefined_metric_is_absent():
    pipeline = tiny("classification")
    values = scrape(pipeline, [(Status(), [learned(pipeline, [{"y": False}] * 5)[0]])])
    assert values("rolling_accuracy", model="served") == [1]
    assert values("rolling_roc_auc") == values("rolling_precision") == []


def test_any_text_can_be_a_class():
    name, pipeline = 'a"} 1\nup{x="\\é', tiny("classification")
    values = scrape(pipeline, [(Status(), [learned(pipeline, [{"y": name}] * 3)[0]])])
    assert values("rolling_confusion", model="served", actual=name, predicted=name) == [2]


def limited(excess):
    """The pipeline with a limit that its scrape exceeds by this factor, and that limit."""
    limit = round(series(PIPELINE) / excess)
    return Pipeline.from_dict(PIPELINE.to_dict() | {"limits": {"series": limit}}), limit


def series(pipeline):
    lines = exposition(pipeline, [(Status(), airco()[0])]).splitlines()
    return sum(line[0] != "#" for line in lines)


@pytest.mark.parametrize("excess", [1.01, 1.1, 2])
def test_past_the_limit_whole_models_of_the_largest_metric_are_left_out(excess, caplog):
    pipeline, limit = limited(excess)
    values, whole = (scrape(each, [(Status(), airco()[0])]) for each in (pipeline, PIPELINE))
    assert 0.85 * limit < series(pipeline) <= limit
    assert values("left_out") == values("left_out", metric="headrace_rolling_score_bins") == [1]
    assert "limits.series" in caplog.text
    for task in ("mode", "override"):
        for model in ("served", *PIPELINE.tasks[task].models):
            bins = whole("rolling_score_bins", task=task, model=model)
            allowed = [bins] if model == "served" else [bins, []]
            assert values("rolling_score_bins", task=task, model=model) in allowed


@pytest.mark.parametrize("excess", [1, 20, 40])
def test_the_series_that_name_what_is_left_out_fit_the_limit_too(excess):
    pipeline, limit = limited(excess)
    assert 0.9 * limit < series(pipeline) <= limit


def test_promtool_finds_no_fault_in_the_exposition():
    text = exposition(PIPELINE, [(Status(), airco()[0])])
    command = [need("promtool", INSTALL), "check", "metrics"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_shards_counters_go_on_after_a_restore_and_only_its_seconds_start_from_zero():
    shard = Shard(PIPELINE, timer=time.perf_counter)
    apply(shard, [Record(row) for row in [*Fleet().readings(200), b"not JSON"]])
    restored = snapshot.load(snapshot.dump(shard), PIPELINE, timer=time.perf_counter)
    before, after = (scrape(PIPELINE, [(Status(), [each.view()])]) for each in (shard, restored))
    names = [f.name for f in CATALOGUE if f.type == "counter" and "partition" in f.labels]
    assert [name for name in names if before(name) != after(name)] == ["model_seconds_total"]
    assert not any(after("model_seconds_total"))
