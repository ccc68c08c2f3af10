import math
import multiprocessing
import random
import threading

import numpy as np
import pytest

from headrace.stream import snapshot
from headrace.stream.models import boosting
from headrace.stream.models.boosted.fit import fit
from headrace.stream.shard import Shard
from tests.shards import answers, pinned, pipeline, predictions, rows, scores, shard

MODEL = {"m": {"type": "boosting", "trees": 20}}
KEYED = {"input": {"key": "k"}, "task": {"learn": "change", "history": {"changes": [1]}}}


def mae(said, data):
    return np.mean([abs(each - row["y"]) for each, row in zip(said, data, strict=True)])


def test_it_learns_what_no_line_can_despite_wild_values():
    data = [row | {"y": abs(row["a"]) * (1 if row["b"] > 50 else -1)} for row in rows(1500)]
    data[100] |= {"a": 1e100}
    data[200] |= {"y": -1e100}
    said = predictions(pinned(shard(MODEL)), data)
    # The best line has an MAE of about 0.5.
    assert mae(said[-300:], data[-300:]) < 0.2


def test_labels_are_learned_between_refits():
    learner, data = pinned(shard(MODEL)), rows(750)
    predictions(learner, data[:640])
    # The next refit begins at 756 labels.
    shifted = [row | {"y": row["y"] + 2} for row in data[640:]]
    assert mae(predictions(learner, shifted)[-20:], shifted[-20:]) < 1


def test_a_class_that_comes_late_is_learned():
    data = rows(300, classes=2) + rows(900, classes=3, seed=1)
    said = predictions(pinned(shard(MODEL, "classification")), data)
    assert np.mean([a == row["y"] for a, row in zip(said[-300:], data[-300:], strict=True)]) > 0.8


def test_the_size_of_a_key_changes_nothing_for_the_others():
    def said(size):
        data = [
            row | {"k": i % 2, "y": (math.sin(i / 9) + row["a"]) * (size if i % 2 else 1)}
            for i, row in enumerate(rows(400))
        ]
        keyed = KEYED | {"input": {"key": "k", "believe": [1]}}
        return np.array(predictions(pinned(shard(MODEL, **keyed)), data)[300:])

    alike, apart = said(1), said(2**20)
    assert apart[::2] == pytest.approx(alike[::2], abs=0.2)
    assert apart[1::2] / 2**20 == pytest.approx(alike[1::2], abs=0.2)


def test_a_wild_first_label_is_soon_forgotten():
    data = [row | {"k": 0} for row in rows(600)]
    task = {"learn": "change", "history": {"lags": [1]}}
    said = predictions(pinned(shard(MODEL, task=task)), [data[0] | {"y": 4e9}, *data])
    # The last label has an MAE of about 2.4.
    assert mae(said[-100:], data[-100:]) < 1


def test_a_refit_holds_up_neither_events_nor_a_snapshot(monkeypatch):
    made, data = pipeline(MODEL), rows(500)
    expected = answers(pinned(Shard(made)), data)
    learner, go = pinned(Shard(made)), threading.Event()
    said = answers(learner, data[:255])
    monkeypatch.setattr(boosting, "fit", lambda *a, **k: go.wait(10) and fit(*a, **k))
    said += answers(learner, data[255:260])
    restored = snapshot.load(snapshot.dump(learner), made)
    go.set()
    rest = [each.prediction for each in expected[260:]]
    assert said == expected[:260]
    assert predictions(learner, data[260:]) == rest == predictions(restored, data[260:])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_refit_goes_on():
    learner, data = shard(MODEL), rows(400)
    predictions(learner, data[:256])
    child = multiprocessing.get_context("fork").Process(
        target=predictions, args=(learner, data[256:]), daemon=True
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_refit_that_fails_is_counted_and_the_older_trees_serve(monkeypatch):
    learner, data = shard(MODEL), rows(200)
    predictions(learner, data[:100])
    monkeypatch.setattr(boosting, "fit", lambda *a, **k: 1 / 0)
    predictions(learner, data[100:])
    assert learner.view().tasks["y"].models["m"].errors == 1
    assert scores(learner, "m")["n"] > 190


def test_the_window_bounds_a_snapshot():
    learner = shard({"m": {"type": "boosting", "trees": 2, "window": 100, "every": 100}})
    sizes = []
    for seed in range(3):
        predictions(learner, rows(400, seed=seed))
        snapshot.dump(learner)
        sizes.append(learner.view().tasks["y"].models["m"].size)
    assert max(sizes) < 1.01 * min(sizes)


def test_the_explanation_names_the_column_that_matters():
    learner = shard(MODEL)
    predictions(learner, [row | {"y": math.cos(row["b"] / 4)} for row in rows(800)])
    weights = learner.explain("y", "m", None).weights
    assert max(weights, key=weights.get) == "b"


@pytest.mark.parametrize(
    "model",
    [
        {"type": "smoothing"},
        {"type": "smoothing", "trend": 0.1},
        {"type": "ridge", "per_key": True, "solver": "exact"},
    ],
    ids=str,
)
def test_a_model_takes_in_the_keys_of_another(model):
    data = [row | {"k": i % 2} for i, row in enumerate(rows(100))]
    whole, even, odd = (pinned(shard({"m": model}, input={"key": "k"})) for _ in range(3))
    for learner, part in (whole, data[:80]), (even, data[:80:2]), (odd, data[1:80:2]):
        predictions(learner, part)
    even.tasks["y"].ensemble["m"].model.absorb(odd.tasks["y"].ensemble["m"].model)
    assert predictions(even, data[80:]) == pytest.approx(predictions(whole, data[80:]))


def test_smoothing_forecasts_a_trend_and_a_daily_shape():
    rng = random.Random(0)
    truth = [0.02 * hour + 5 * math.sin(hour * math.pi / 12) for hour in range(1206)]
    data = [{"t": 3600 * h + 1.7e9, "y": y + rng.gauss(0, 0.05)} for h, y in enumerate(truth)]
    model = {"m": {"type": "smoothing", "rate": 0.05, "trend": 0.05, "daily": 0.4}}
    learner = shard(model, features={}, task={"horizon": "6h"}, input={"time": "t"})
    assert predictions(pinned(learner), data[:1200])[-24:] == pytest.approx(truth[-24:], abs=0.3)
