import random

import numpy as np
import pytest
from sklearn.metrics import f1_score

from headrace.stream import snapshot
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.tasks.threshold import Threshold
from tests.shards import answers, apply, command, pinned, predictions, rows, scores, shard

SMOOTHING = {"type": "smoothing"}
EXACT = {"type": "ridge", "solver": "exact"}


def marks(model, kind):
    return [mark for mark in model.view().tasks["y"].marks if mark.kind == kind]


def flipped(count):
    return [row | {"y": 5 - row["y"]} for row in rows(count, seed=1)]


def rare(count):
    """About 3% positives."""
    rng = random.Random(0)
    return [row | {"y": rng.random() < 1 / (1 + np.exp(5 - 2 * row["a"]))} for row in rows(count)]


def test_the_model_with_the_lowest_recent_loss_is_served():
    model = shard({"level": SMOOTHING, "ridge": EXACT})
    assert answers(model, rows(200))[-1].model == "ridge"
    steps = [row | {"y": float(i // 50)} for i, row in enumerate(rows(600))]
    assert answers(model, steps)[-1].model == "last_label"


def test_two_equal_models_do_not_take_turns():
    rng = random.Random(1)
    model = shard({"s": SMOOTHING | {"rate": [0.01, 0.011]}}, features={})
    predictions(model, [{"y": rng.gauss(0, 1)} for _ in range(20_000)])
    turns = [m.subject for m in marks(model, "champion") if m.event > 500]
    # The mean and the median are as good again, and each of the four may have a spell or two.
    assert len(turns) <= 10


def test_the_blend_beats_models_that_err_in_different_ways():
    model = shard({"knn": {"type": "knn", "k": 3}, "ridge": EXACT}, task={"blend": True})
    predictions(model, rows(1500))
    assert scores(model, "blend")["mae"] < min(
        scores(model, name)["mae"] for name in ("knn", "ridge")
    )
    assert sum(model.explain("y", "blend").weights.values()) == pytest.approx(1)


def test_promote_pins_a_champion_until_it_is_released():
    model = pinned(shard({"ridge": EXACT}), "last_label")
    assert {answer.model for answer in answers(model, rows(200))[1:]} == {"last_label"}
    assert answers(model, [command("promote", "y"), *rows(1)])[0].model == "ridge"


def test_a_frozen_task_predicts_and_scores_but_learns_nothing_until_it_thaws():
    model, probe = shard({"ridge": EXACT}), [rows(1)[0] | {"y": None}]
    predictions(model, [*rows(200), command("freeze")])
    before = predictions(model, probe)
    predictions(model, flipped(300))
    assert predictions(model, probe) == before
    assert scores(model)["n"] == 499
    predictions(model, [command("thaw"), *flipped(20)])
    assert predictions(pinned(model, "ridge"), probe) != before


def test_one_model_can_be_frozen_while_the_others_learn():
    model = shard({"m": SMOOTHING, "n": SMOOTHING}, features={})
    predictions(model, [{"y": 1}, command("freeze", "y", "m"), {"y": 11}])
    assert [model.explain("y", name).levels["level"] for name in "mn"] == [1, 2]


def test_a_command_for_an_unknown_model_is_rejected_with_the_nearest_name():
    [rejection] = apply(shard({"ridge": EXACT}), [command("promote", "y", "rigde")])
    assert "did you mean 'ridge'" in rejection.reason


def test_after_a_drift_a_fresh_challenger_replaces_the_stale_model():
    errors = {}
    for response in ("respond", "watch"):
        model = shard({"ridge": EXACT}, task={"drift": response})
        predictions(model, rows(3000))
        assert not marks(model, "drift")
        model.reset_scores()
        predictions(model, flipped(2000))
        assert marks(model, "drift")[0].event < 3300
        assert bool(marks(model, "replaced")) == (response == "respond")
        errors[response] = scores(model)["mae"]
    assert errors["respond"] < errors["watch"] / 2


@pytest.mark.parametrize("start", [1500, 1532, 1564, 1596])
def test_a_sudden_drift_does_not_wait_for_the_next_review(start):
    data = rows(start) + flipped(150)
    whole, pieces = shard({"m": EXACT}), shard({"m": EXACT})
    cut = [each for at in range(0, len(data), 50) for each in predictions(pieces, data[at:][:50])]
    assert predictions(whole, data) == cut
    assert start < marks(whole, "drift")[0].event < start + 64


def test_a_challenger_that_is_no_better_changes_nothing():
    data = rows(3000) + [
        row | {"y": row["y"] + random.Random(i).gauss(0, 2)} for i, row in enumerate(rows(300))
    ]
    respond, off = (
        pinned(shard({"m": EXACT}, task={"drift": each})) for each in ("respond", "off")
    )
    assert predictions(respond, data) == predictions(off, data)
    assert len(respond.tasks["y"].ensemble.trials) == 1


def test_a_model_that_lost_its_place_in_a_passing_burst_comes_back():
    data = rows(2000) + flipped(150) + rows(2500, seed=2)
    respond, off = (pinned(shard({"m": EXACT}, task={"drift": d})) for d in ("respond", "off"))
    assert predictions(respond, data)[-500:] == predictions(off, data)[-500:]
    assert len(marks(respond, "replaced")) == 2
    assert not respond.tasks["y"].ensemble.trials


def test_intervals_keep_their_coverage_when_the_noise_grows():
    rng = random.Random(0)
    data = [{"y": rng.gauss(0, 1 + i / 1000)} for i in range(6000)]
    model = shard({"m": SMOOTHING}, features={}, task={"interval": 0.8})
    hits = [
        answer.interval[0] <= row["y"] <= answer.interval[1]
        for answer, row in zip(answers(model, data), data, strict=True)
        if answer.interval
    ]
    assert np.mean(hits) == pytest.approx(0.8, abs=0.015)
    assert scores(model)["coverage"] == pytest.approx(np.mean(hits))


@pytest.mark.parametrize("balance", ["weights", "oversample", "undersample"])
def test_balanced_models_answer_at_the_true_rate(balance):
    data = rare(8000)
    model = pinned(shard({"m": {"type": "logistic"}}, "classification", task={"balance": balance}))
    chances = [answer.probabilities["true"] for answer in answers(model, data)[4000:]]
    assert np.mean(chances) == pytest.approx(np.mean([row["y"] for row in data]), rel=0.3)


def test_a_threshold_for_f1_raises_f1():
    plain, tuned = (
        shard({"m": {"type": "logistic"}}, "classification", task={"threshold": each})
        for each in (0.5, "f1")
    )
    for model in (plain, tuned):
        predictions(model, rare(6000))
    assert scores(tuned)["f1"] > scores(plain)["f1"] + 0.05


def test_the_threshold_is_the_best_of_all_cuts():
    rng = np.random.default_rng(0)
    chances = rng.random(300).round(2)
    truth = rng.random(300) < chances**3
    cut = Threshold(TaskSpec(kind="classification", target="y", threshold="f1"))
    cut.review(chances, truth.astype(float))

    def merit(at):
        return f1_score(truth, chances >= at)

    assert merit(cut.value) == max(map(merit, np.unique(chances)))


def test_a_fixed_threshold_applies_to_the_declared_positive_class():
    model = pinned(
        shard(
            {"m": {"type": "logistic"}}, "classification", task={"threshold": 0.2, "positive": "p"}
        )
    )
    for answer in answers(model, rows(300, classes=2))[20:]:
        assert (answer.prediction == "p") == (answer.probabilities["p"] >= 0.2)


@pytest.mark.parametrize("late", [{}, {"labels": {"wait": "10s", "default": {"y": "c0"}}}])
def test_an_event_with_a_class_past_the_limit_is_predicted_and_not_learned(late):
    tables = {"limits": {"classes": 3}, "input": {"id": "t", "time": "t"}} | late
    model = shard({"m": {"type": "logistic"}}, "classification", {"a": "number"}, **tables)
    labels = [f"c{i % 3 if i % 2 else i}" for i in range(500)]
    said = answers(model, [{"t": 1e9 + t, "a": 1, "y": y} for t, y in enumerate(labels)])
    assert len(said) == 500 and said[-1].probabilities.keys() == {"c0", "c1", "c2"}
    assert (
        len(snapshot.load(snapshot.dump(model), model.pipeline).tasks["y"].objective.classes) == 3
    )
    assert 230 < scores(model)["n"] < 253
    assert any("not being learned; raise limits.classes" in each for each in model.problems())


def test_freezing_holds_the_blend_and_the_transformers_too():
    steps = {"steps": [{"type": "river.preprocessing.MaxAbsScaler"}]}
    model = shard({"ridge": EXACT, "knn": {"type": "knn"}}, task={"blend": True}, transform=steps)
    probe = [rows(1)[0] | {"y": 0}] * 2
    predictions(pinned(model, "blend"), [*rows(300), command("freeze")])
    before = predictions(model, probe)[1]
    predictions(model, [row | {"a": 50} for row in flipped(300)])
    assert predictions(model, probe)[1] == before


def test_a_challenger_gets_its_trial_however_late_labels_are(monkeypatch):
    monkeypatch.setattr("headrace.stream.tasks.trial.LABELS", 200)
    model = pinned(shard({"m": EXACT}, input={"id": "id"}, labels={}))
    data = [row | {"id": str(i)} for i, row in enumerate(rows(2000) + flipped(1000))]
    for event, earlier in zip(data, [None] * 300 + data, strict=False):
        label = [{"id": earlier["id"], "y": earlier["y"]}] if earlier else []
        predictions(model, [event | {"y": None}, *label])
    assert marks(model, "replaced")


def test_a_stray_third_class_leaves_the_threshold_at_work():
    model = pinned(shard({"m": {"type": "knn"}}, "classification", task={"threshold": 0.1}))
    data = rare(1000)
    said = answers(model, [*data[:500], data[0] | {"y": "typo"}, *data[500:]])[501:]
    assert [a.prediction is True for a in said] == [a.probabilities["true"] >= 0.1 for a in said]
    assert any(a.prediction is True and a.probabilities["true"] < 0.5 for a in said)
