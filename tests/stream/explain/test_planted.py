"""Streams whose labels come from known features, in units that mislead a ranking of weights."""

import numpy as np
import pytest

from headrace.stream import catalogue
from tests.shards import apply, pinned, records, shard
from tests.stream.explain.asking import explained, learned, parts

FEATURES = dict.fromkeys(["tiny", "pressure", "temp", "huge"], "number") | {"colour": "category"}
SHARED = {
    "knn": {"type": "knn"},
    "tree": {"type": "hoeffding_tree", "grace_period": 50, "delta": 0.01},
    "boosting": {"type": "boosting", "trees": 20},
    "own": {"type": "knn", "per_key": True},
}
MODELS = {
    "regression": SHARED
    | {
        "ridge": {"type": "ridge"},
        "exact": {"type": "ridge", "solver": "exact"},
        "river": {"type": "river.linear_model.PARegressor", "C": 0.05, "mode": 1},
    },
    "classification": SHARED
    | {"logistic": {"type": "logistic"}, "river": {"type": "river.linear_model.ALMAClassifier"}},
}
CASES = [(kind, name) for kind, models in MODELS.items() for name in (*models, "blend")]
USUAL = {"unit": "u0", "tiny": 0.0, "pressure": 1e5, "temp": 20.0, "huge": 0.0, "colour": "red"}


def planted(kind, count=2000):
    """The label moves by 10 for a deviation of pressure, by 5 for one of temp, and by no other."""
    rng = np.random.default_rng(1)
    for n, (a, b, c, d, noise) in enumerate(rng.normal(size=(count, 5)).tolist()):
        row = {"tiny": 1e-6 * a, "pressure": 1e5 + 1e3 * b, "temp": 20 + 0.1 * c, "huge": 1e9 * d}
        y = 10 * b - 5 * c + noise
        label = y if kind == "regression" else "fault" if y > 0 else "ok"
        yield row | {"unit": f"u{n % 2}", "colour": str(rng.choice(["red", "blue"])), "y": label}


@pytest.fixture(scope="module")
def shards():
    def trained(kind):
        made = shard(MODELS[kind], kind, FEATURES, {"blend": True}, input={"key": "unit"})
        apply(made, records(planted(kind)))
        return made

    return {kind: trained(kind) for kind in MODELS}


def test_every_built_in_model_that_reads_features_is_tried():
    tried = {each["type"] for models in MODELS.values() for each in models.values()}
    assert catalogue.MODELS.keys() - tried == {"smoothing"}


@pytest.mark.parametrize(("kind", "model"), CASES)
def test_the_planted_features_are_ranked_first(shards, kind, model):
    effects = learned(pinned(shards[kind], model)).effects
    assert effects.model == model
    assert list(effects.features)[:2] == ["pressure", "temp"]


@pytest.mark.parametrize(("kind", "model"), CASES)
def test_the_planted_features_contribute_most_and_all_adds_up(shards, kind, model):
    event = USUAL | {"pressure": 101_200, "temp": 19.85, "tiny": 1e-6, "huge": -1e9}
    found = explained(pinned(shards[kind], model), event)
    answer, whole = found.tasks["y"], found.explanations["y"]
    assert answer.model == model
    first, second, *_ = whole.features
    assert (first.feature, first.value) == ("pressure", 101_200)
    assert (second.feature, second.value) == ("temp", 19.85) and second.contribution > 0
    served = answer.prediction if kind == "regression" else answer.probabilities["fault"]
    assert whole.class_ == (None if kind == "regression" else "fault")
    assert whole.prediction == served
    assert whole.base + sum(each.contribution for each in whole.features) == pytest.approx(served)


def test_a_linear_model_gives_the_figures_that_were_planted(shards):
    learner = pinned(shards["regression"], "exact")
    # Two normal values are 2/√π deviations apart on average.
    effects = learned(learner).effects.features
    assert effects["pressure"] == pytest.approx(10 * 2 / np.pi**0.5, rel=0.2)
    assert effects["tiny"] < 0.1
    low, high = (parts(learner, USUAL | {"pressure": each}) for each in (99_000, 101_000))
    assert high["pressure"].contribution - low["pressure"].contribution == pytest.approx(20, 0.02)
