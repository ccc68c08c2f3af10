import json
from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from headrace.consumers.host import PartitionStatus, Status
from headrace.consumers.page.overview import overview
from tests.consumers.page.streams import (
    CLASS,
    FEATURE,
    KEY,
    NOISY,
    PIPELINE,
    TASK,
    answers,
    learn,
    readings,
)


def seen(shards, key=None):
    """The overview of one worker for each shard, and its tasks by name."""
    workers = [
        (
            Status(None, len(shards), partitions={shard.partition: PartitionStatus({"events": 7})}),
            [shard.view(detail=True)],
        )
        for shard in shards
    ]
    data = json.loads(json.dumps(overview(PIPELINE, workers, key), allow_nan=False))
    return data, {task["name"]: task for task in data["tasks"]}


@pytest.fixture(scope="module")
def learned():
    return learn(readings(1000), shards=2)


def test_counts_cover_every_worker(learned):
    data, _ = seen(learned[0])
    assert [data[name] for name in ("events", "lag", "keys", "workers")] == [1000, 14, 4, 2]


def test_the_matrix_over_shards_is_scikit_learns_with_classes_in_order(learned):
    shards, pairs = learned
    scored = answers(pairs, TASK)
    classes = ["9", "10", CLASS]
    expected = confusion_matrix(
        [row[TASK] for row, _ in scored], [str(a.prediction) for _, a in scored], labels=classes
    )
    task = seen(shards)[1][TASK]
    assert task["classes"] == classes
    assert task["served"]["overall"]["confusion"] == expected.tolist()


def test_every_threshold_counts_what_the_served_probabilities_give(learned):
    shards, pairs = learned
    window = answers(pairs, "alarm")[-600:]
    labels = np.array([row["alarm"] for row, _ in window])
    chances = np.array([answer.probabilities["true"] for _, answer in window])
    [curve] = seen(shards)[1]["alarm"]["curves"]["rolling"]
    called = chances >= np.array(curve["thresholds"])[:, None]
    assert curve["true_positives"] == (called & labels).sum(axis=1).tolist()
    assert curve["false_positives"] == (called & ~labels).sum(axis=1).tolist()
    assert curve["auc"] == pytest.approx(roc_auc_score(labels, chances))


def test_keys_are_ranked_by_their_error(learned):
    shards, pairs = learned
    errors = defaultdict(list)
    for row, answer in answers(pairs, "level"):
        errors[row["key"]].append(abs(row["level"] - answer.prediction))
    worst = seen(shards)[1]["level"]["worst"]
    assert worst[0]["key"] == NOISY
    assert {each["key"]: each["error"] for each in worst} == pytest.approx(
        {key: fmean(values) for key, values in errors.items()}
    )


def test_a_trace_is_what_was_served_to_the_key(learned):
    shards, pairs = learned
    own = [(row, answer) for row, answer in answers(pairs, "level") if row["key"] == NOISY]
    [trace] = seen(shards, NOISY)[1]["level"]["traces"]
    assert trace["x"] == [row["time"] for row, _ in own]
    assert trace["actual"] == [row["level"] for row, _ in own]
    assert trace["predicted"] == [answer.prediction for _, answer in own]
    assert (trace["low"][-1], trace["high"][-1]) == own[-1][1].interval
    assert seen(shards, "nobody")[1]["level"]["traces"] == []


def test_the_error_line_ends_on_the_mean_of_the_last_labels():
    shards, pairs = learn(readings(201))
    errors = [abs(row["level"] - answer.prediction) for row, answer in answers(pairs, "level")]
    chart = seen(shards)[1]["level"]["errors"]["overall"]
    served = next(line["y"] for line in chart["lines"] if line["name"] == "served")
    assert chart["reach"] == 10
    assert served[-1] == pytest.approx(fmean(errors[-10:]), rel=1e-4)


@pytest.mark.parametrize("clock_runs", [True, False])
def test_a_drift_is_marked_soon_after_it_happens(clock_runs):
    rows = [row if clock_runs else row | {"time": 1.7e9} for row in readings(1600, drift_at=1200)]
    chart = seen(learn(rows)[0])[1]["level"]["errors"]["overall"]
    place = (lambda number: rows[number]["time"]) if clock_runs else (lambda number: number)
    drifts = [mark["x"] for mark in chart["marks"] if mark["kind"] == "drift"]
    assert chart["timed"] == clock_runs
    assert any(place(1200) <= x <= place(1500) for x in drifts)


def test_a_keys_error_is_its_share_of_wrong_classes(learned):
    shards, pairs = learned
    wrong = [str(a.prediction) != row[TASK] for row, a in answers(pairs, TASK) if row["key"] == KEY]
    [worst] = [each for each in seen(shards)[1][TASK]["worst"] if each["key"] == KEY]
    assert (worst["n"], worst["error"]) == (len(wrong), pytest.approx(fmean(wrong)))


def test_a_noisy_shard_does_not_hide_anothers_rejections():
    rows = [{"key": KEY, "time": 1.7e9, FEATURE: "bad" if n % 2 or not n else n} for n in range(80)]
    data, _ = seen(learn(rows, shards=2)[0])
    assert data["rejected"] == {"value": 41}
    assert [(each["partition"], each["offset"]) for each in data["rejections"][:3]] == [
        (0, 0),
        (1, 79),
        (1, 77),
    ]
