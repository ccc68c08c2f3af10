import numpy as np
import pytest

from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.tasks.extent import Extent
from headrace.stream.tasks.threshold import Threshold
from tests.shards import answers, pinned, predictions, rows, shard

RARE = {"kind": "classification", "target": "y", "threshold": "f1"}


@pytest.mark.parametrize("blend", [False, True])
def test_one_keys_wild_label_does_not_change_what_another_is_served(blend):
    def error(wild):
        data = [row | {"key": "pq"[i % 2]} for i, row in enumerate(rows(1500))]
        for before, row in zip(data, data[2:], strict=False):
            row["y"] += before["y"] - 0.5
        data[600]["y"] += wild
        models = {"m": {"type": "ridge", "solver": "exact", "stop_after": 400}}
        task = {"blend": blend, "learn": "change"}
        model = shard(models, task=task, input={"key": "key"})
        served = np.array(predictions(model, data)[1001::2])
        return abs(served - [row["y"] for row in data[1001::2]]).mean()

    assert error(4e9) < 1.1 * error(0)


def test_the_extent_doubles_for_a_stray_label_and_follows_a_lasting_move():
    extent, usual = Extent(), np.linspace(10, 20, 50)
    extent.add(usual)
    extent.add(np.append(usual, 1e9))
    assert extent.limits(usual) == (-10, 50)
    assert extent.limits(np.append(usual, 1000 * usual[::2]))[1] > 20_000


@pytest.mark.parametrize(("positive", "said"), [("yes", True), ("q", False)])
def test_a_positive_class_that_no_label_has_is_a_problem(positive, said):
    task = {"kind": "classification", "positive": positive}
    answers(model := shard({"m": {"type": "logistic"}}, task=task), rows(50, classes=2))
    assert any("positive class" in each for each in model.tasks["y"].problems()) == said


@pytest.mark.parametrize(
    ("labels", "lost"), [("pqr", []), ("prq", ["models.m"]), ("qp", ["models.m", "history"])]
)
def test_a_task_says_what_it_cannot_take_from_a_shard_with_other_class_numbers(labels, lost):
    def learned(labels):
        task = {"kind": "classification", "history": {"lags": [1]}}
        model = shard({"m": {"type": "logistic", "per_key": True}}, task=task)
        answers(model, [rows(1)[0] | {"y": label} for label in labels])
        return model.tasks["y"]

    said = learned("pqr").unabsorbed(learned(labels))
    assert [each.split(":")[0] for each in said] == [f"tasks.y.{part}" for part in lost]


def test_a_champion_that_tells_nothing_leaves_no_cut_that_alarms_on_everything():
    rng, cut = np.random.default_rng(0), Threshold(TaskSpec(**RARE))
    cut.review(rng.normal(0.03, 0.002, 1000), 1.0 * (np.arange(1000) % 33 == 0))
    assert cut.value > 0.05


def test_the_f1_cut_parts_the_classes_even_if_all_probabilities_are_timid():
    cut, positives = Threshold(TaskSpec(**RARE)), 1.0 * (np.arange(1000) % 33 == 0)
    cut.review(0.02 + 0.2 * positives, positives)
    assert 0.02 < cut.value < 0.22


@pytest.mark.parametrize("learn", ["value", "change"])
@pytest.mark.parametrize("wild", [4e9, -4e9])
def test_one_keys_wild_label_does_not_spoil_exact_ridge_for_another(learn, wild):
    def error(wild):
        data = [row | {"key": "pq"[i % 2]} for i, row in enumerate(rows(800))]
        data[300]["y"] += wild
        models, task = {"m": {"type": "ridge", "solver": "exact"}}, {"learn": learn, "drift": "off"}
        model = pinned(shard(models, task=task, input={"key": "key"}))
        served = np.array(predictions(model, data)[301::2])
        return abs(served - [row["y"] for row in data[301::2]]).mean()

    assert error(wild) < 1.1 * error(0)


def test_exact_ridge_follows_labels_that_move_far_for_good():
    model = pinned(shard({"m": {"type": "ridge", "solver": "exact"}}, task={"drift": "off"}))
    data = rows(50) + [row | {"y": 1e6} for row in rows(950)]
    assert np.mean(predictions(model, data)[-50:]) == pytest.approx(0.95e6, rel=0.05)
