"""One event in five hundred is positive, with a probability that the tests know."""

import numpy as np
import pytest
from scipy.special import expit

from tests.shards import answers, shard
from tests.stream.explain.asking import learned

COSTS = {"false_positive": 1, "false_negative": 98, "true_positive": -1}


def chance(a, b):
    return expit(-8 + 1.8 * a + 0.8 * b)


@pytest.fixture(scope="module")
def stream():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 30_000))
    labels = rng.random(len(a)) < chance(a, b)
    task = {"threshold": "profit", "costs": COSTS}
    model = shard({"m": {"type": "logistic", "rate": 0.02}}, "classification", task=task)
    columns = (each.tolist() for each in (a, b, c, labels))
    said = answers(
        model, [dict(zip("abcy", row, strict=True)) for row in zip(*columns, strict=True)]
    )
    return model, a, b, said


def test_the_threshold_for_profit_is_where_both_decisions_cost_the_same(stream):
    *_, said = stream
    assert all(each.prediction == (each.probabilities["true"] >= 0.01) for each in said[5000:])


def test_a_model_takes_over_from_the_baseline_and_saves_money(stream):
    model, a, b, said = stream
    late = slice(20_000, None)
    flagged, p = np.array([each.prediction for each in said[late]]), chance(a, b)[late]
    assert model.view().tasks["y"].champion == "m"
    assert np.where(flagged, (1 - p) - p, 98 * p).sum() < 0.8 * 98 * p.sum()


def test_an_effect_is_about_as_large_as_the_true_one(stream):
    model, a, b, _ = stream
    true = abs(chance(np.roll(a, 1), b) - chance(a, b)).mean()
    assert true / 2 < learned(model).effects.features["a"] < 2 * true


@pytest.mark.parametrize(
    ("usual", "task", "said"),
    [
        ("legit", {"costs": COSTS}, True),
        ("legit", {"costs": COSTS, "positive": "fraud"}, False),
        ("legit", {}, False),
        ("ok", {"costs": COSTS}, False),
    ],
)
def test_costs_for_a_positive_class_that_was_only_guessed_are_a_problem(usual, task, said):
    model = shard(kind="classification", features={}, task=task)
    answers(model, [{"y": y} for y in (usual, "fraud", usual)])
    assert any("take 'legit' for the positive" in each for each in model.problems()) == said
