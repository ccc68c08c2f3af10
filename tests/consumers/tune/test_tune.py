import functools
import itertools
import statistics

import numpy as np
import pytest

from headrace.consumers.tune.tune import Plan, tune
from headrace.stream.errors import HeadraceError
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from tests.consumers.replay.streams import LATE, QUICK, records

RATES = [0.02, 0.3, 0.95]
RATE = "tasks.y.models.s.rate"
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=500).tolist()
WALK = (RNG.normal(size=500).cumsum() * 100).tolist()


def smoothing(**tables):
    models = {"s": {"type": "smoothing", "initial": 0.0, "rate": RATES}}
    task = {"kind": "regression", "drift": "off", "models": models}
    return Pipeline.from_dict({"name": "p", "tasks": {"y": task}} | tables)


def as_records(rows):
    return [Record(row, offset=offset) for offset, row in enumerate(rows)]


def series(labels):
    return as_records({"y": y, "t": 1.7e9 + n} for n, y in enumerate(labels))


def errors(labels, rate):
    levels = itertools.accumulate(labels, lambda b, y: (1 - rate) * b + rate * y, initial=0.0)
    return [abs(y - level) for y, level in zip(labels, levels, strict=False)]


def curves(winner, task=0):
    return {curve.setting: curve for curve in winner.tunings[task].curves}


def test_it_chooses_on_the_16_percent_after_the_first_64_and_tests_on_the_last_20():
    # A level that wanders under noise, which smoothing follows better than any baseline.
    labels = [level / 250 + noise for level, noise in zip(WALK, NOISE, strict=True)]
    winner = tune(smoothing(), series(labels), Plan())
    assert winner.split == {"train": 320, "validation": 80, "test": 100}
    expected = [statistics.fmean(errors(labels, rate)[320:400]) for rate in RATES]
    assert curves(winner)[RATE].validation == pytest.approx(expected)
    assert winner.settings == {RATE: 0.3}
    [tuning] = winner.tunings
    assert tuning.test == pytest.approx(statistics.fmean(errors(labels, 0.3)[400:]))
    assert tuning.baseline_name == "last_label"
    assert tuning.baseline == pytest.approx(statistics.fmean(errors(labels, 1)[400:]))


@pytest.mark.parametrize(
    ("plan", "other"),
    [
        (Plan(), WALK[400:]),
        (Plan(folds=3), WALK[400:]),
        (Plan(delay=Delay(events=3)), WALK[400:]),
        (Plan(), [None] * 100),
        (Plan(), ["garbage"] * 100),
    ],
)
def test_changing_the_labels_of_the_test_part_cannot_change_the_pick(plan, other):
    pipeline = smoothing(tune={"tasks.y.blend": [False, True]})
    original = tune(pipeline, series(NOISE), plan)
    changed = tune(pipeline, series(NOISE[:400] + other), plan)
    assert changed.settings == original.settings
    assert changed.tunings[0].trials == original.tunings[0].trials
    assert changed.tunings[0].test != original.tunings[0].test


def test_the_same_change_in_the_validation_part_does_change_the_pick():
    labels = NOISE[:320] + WALK[320:400] + NOISE[400:]
    assert tune(smoothing(), series(labels), Plan()).settings == {RATE: 0.95}


def test_folds_chain_forward_and_give_a_spread():
    curve = curves(tune(smoothing(), series(NOISE), Plan(folds=3)))[RATE]
    folds = [statistics.fmean(errors(NOISE, 0.3)[at : at + 100]) for at in (100, 200, 300)]
    assert curve.validation[1] == pytest.approx(statistics.fmean(folds))
    assert curve.spread[1] == pytest.approx(statistics.stdev(folds))


def test_the_split_is_by_time_even_if_the_file_is_not():
    pipeline = smoothing(input={"time": "t"})
    newest_first = tune(pipeline, series(WALK)[::-1], Plan())
    assert newest_first.tunings == tune(pipeline, series(WALK), Plan()).tunings


def test_overfitting_and_underfitting_show_in_the_two_curves():
    x = np.random.default_rng(1).uniform(-3, 3, (500, 2)).tolist()
    rows = as_records({"a": a, "b": b, "y": a + b + e} for (a, b), e in zip(x, NOISE, strict=True))
    models = {"knn": {"type": "knn", "weights": "uniform", "k": [1, 10, 300]}}
    tasks = {"y": {"kind": "regression", "models": models}}
    features = {"a": "number", "b": "number"}
    pipeline = Pipeline.from_dict({"name": "p", "features": features, "tasks": tasks})
    [curve] = curves(tune(pipeline, rows, Plan())).values()
    assert curve.learned[0] < curve.learned[1] < curve.learned[2]
    assert curve.learned[0] < curve.validation[0] / 2
    assert curve.validation[1] < min(curve.validation[0], curve.validation[2])


def test_learned_is_a_second_pass_over_the_validation_events():
    labels, rate = WALK, 0.3

    def level(seen):
        return functools.reduce(lambda b, y: (1 - rate) * b + rate * y, seen, 0.0)

    again = [abs(labels[n] - level(labels[:400] + labels[320:n])) for n in range(320, 400)]
    learned = curves(tune(smoothing(), series(labels), Plan()))[RATE].learned
    assert learned[RATES.index(rate)] == pytest.approx(statistics.fmean(again))


def test_a_model_that_cannot_memorise_shows_no_gap_where_the_validation_part_is_harder():
    x = np.random.default_rng(2).normal(size=2001).tolist()
    noise = np.random.default_rng(3).normal(size=2000) * np.repeat([0.1, 1], [1280, 720])
    rows = as_records({"x": x[n + 1], "y": 5 * x[n] + e} for n, e in enumerate(noise.tolist()))
    ridge = {"type": "ridge", "solver": "exact", "l2": [0.01, 1000.0]}
    tasks = {"y": {"kind": "regression", "drift": "off", "models": {"r": ridge}}}
    features = {"x": {"type": "number", "lags": [1]}}
    pipeline = Pipeline.from_dict({"name": "p", "features": features, "tasks": tasks})
    [tuning] = tune(pipeline, rows, Plan()).tunings
    assert tuning.validation == pytest.approx(abs(noise[1280:1600]).mean(), rel=0.03)
    assert tuning.learned == pytest.approx(tuning.validation, rel=0.03)
    assert tuning.fit.startswith("It does not overfit")
    assert tuning.warnings == []


def memorising(**models):
    models["knn"] = {"type": "knn", "weights": "uniform", "k": 1, "window": [300, 400]}
    tasks = {"y": {"kind": "regression", "models": models}}
    x = np.random.default_rng(1).uniform(-3, 3, 2000).tolist()
    rows = as_records({"x": a, "y": 9 * a + e} for a, e in zip(x, NOISE * 4, strict=True))
    return Pipeline.from_dict({"name": "p", "features": {"x": "number"}, "tasks": tasks}), rows


def test_a_winner_that_memorises_overfits_though_validation_is_longer_than_its_window():
    [tuning] = tune(*memorising(), Plan(folds=2)).tunings
    assert tuning.learned < tuning.validation / 5
    assert tuning.fit.startswith("It overfits")


def test_a_model_that_memorises_and_is_not_served_does_not_count_against_the_winner():
    exact = {"type": "ridge", "solver": "exact", "l2": [0.01]}
    [tuning] = tune(*memorising(r=exact), Plan()).tunings
    assert tuning.fit.startswith("It does not overfit")


def test_labels_that_come_too_late_to_be_learned_give_no_verdict_on_overfitting():
    [tuning] = tune(smoothing(), series(NOISE), Plan(delay=Delay(events=60))).tunings
    assert (tuning.learned, tuning.fit[:20]) == (None, "Labels come too late")


def test_a_choice_that_the_test_part_belies_is_warned_of():
    [tuning] = tune(smoothing(), series(NOISE[:400] + WALK[:100]), Plan()).tunings
    worse, higher, baseline = tuning.warnings
    assert "last_label after the test" in baseline
    assert "worse than the baseline last_label" in worse
    assert "higher on test" in higher


def test_the_winner_is_compared_with_the_best_baseline():
    [tuning] = tune(smoothing(), series(NOISE), Plan()).tunings
    assert tuning.baseline_name in ("running_mean", "running_median")
    assert tuning.baseline == pytest.approx(statistics.fmean(map(abs, NOISE[400:])), rel=0.02)


def occupancy(quiet):
    """A room whose light says that it is in use, and which is empty for the events in `quiet`."""
    used = [n % 10 < 3 and n not in quiet for n in range(500)]
    rows = as_records({"x": 3 * y + e, "y": y} for y, e in zip(used, NOISE, strict=True))
    models = {"knn": {"type": "knn", "weights": "uniform", "k": [1, 15]}}
    tasks = {"y": {"kind": "classification", "models": models}}
    return Pipeline.from_dict({"name": "p", "features": {"x": "number"}, "tasks": tasks}), rows


def test_a_validation_part_of_one_class_gives_way_to_folds():
    winner = tune(*occupancy(range(320, 400)), Plan())
    assert winner.split == {"train": 80, "validation": 320, "test": 100}
    assert "the class false in 80 of its 80 labels" in winner.widened
    assert winner.tunings == tune(*occupancy(range(320, 400)), Plan(folds=4)).tunings
    assert tune(*occupancy(()), Plan()).widened is None


@pytest.mark.parametrize("plan", [Plan(), Plan(folds=2)])
def test_no_winner_is_chosen_on_folds_of_one_class(plan):
    with pytest.raises(HeadraceError, match=r"nothing can be chosen.* has the class false"):
        tune(*occupancy(range(80, 400)), plan)


def test_a_test_part_of_one_class_is_warned_of():
    [tuning] = tune(*occupancy(range(400, 500)), Plan()).tunings
    assert "class false in 100 of its 100 labels" in tuning.warnings[0]


def test_a_feature_setting_is_chosen_when_it_helps():
    rows = as_records({"x": now, "y": 5 * before} for before, now in itertools.pairwise(NOISE))
    tasks = {"y": {"kind": "regression", "models": {"r": {"type": "ridge", "solver": "exact"}}}}
    tables = {"features": {"x": "number"}, "tune": {"features.x.lags": [[], [1], [2]]}}
    winner = tune(Pipeline.from_dict({"name": "p", "tasks": tasks} | tables), rows, Plan())
    assert winner.shards.pipeline.features["x"].lags == [1]
    assert winner.shards.pipeline.tune == {}


def test_a_tie_keeps_the_present_setting():
    models = {"knn": {"type": "knn", "window": 2000}}
    tasks = {"y": {"kind": "regression", "models": models}}
    tables = {"features": {"t": "number"}, "tune": {"tasks.y.models.knn.window": [999, 2000, 3000]}}
    winner = tune(Pipeline.from_dict({"name": "p", "tasks": tasks} | tables), series(NOISE), Plan())
    assert list(winner.settings.values()) == [2000]
    [tuning] = winner.tunings
    assert tuning.tie
    assert [curve.chosen for curve in tuning.curves] == [None]
    assert not any(trial.chosen for trial in tuning.trials)


def test_a_tie_keeps_the_present_value_of_a_shared_setting():
    tables = {"features": {"t": "number"}, "tune": {"features.t.lags": [[1], [], [2]]}}
    winner = tune(smoothing(**tables), series(NOISE), Plan())
    assert winner.settings == {RATE: 0.02, "features.t.lags": []}
    assert {name: curve.chosen for name, curve in curves(winner).items()} == {
        RATE: 0,
        "features.t.lags": None,
    }


def test_all_cores_give_the_results_of_one_on_partitions_with_late_labels():
    space = {"tasks.beta.models.ridge.rate": [0.001, 0.05], "tasks.override.window": [50, 100]}
    pipeline, recording = Pipeline.from_dict(LATE | {"tune": space}), records(300, 2, delay=8)
    one, two = (tune(pipeline, recording, Plan(jobs=jobs)) for jobs in (1, 2))
    assert one.tunings == two.tunings
    assert one.split == {"train": 48, "validation": 192, "test": 60}
    assert sum(view.labels["matched"] for view in two.shards.views()) == 300


def test_a_score_is_maximised():
    task = {"kind": "classification", "models": {"knn": {"type": "knn", "k": [3, 300]}}}
    task["models"]["knn"]["weights"] = "uniform"
    features = {"outdoor_temp": "number", "sound": "number"}
    pipeline = Pipeline.from_dict(QUICK | {"features": features, "tasks": {"mode": task}})
    winner = tune(pipeline, records(400), Plan(metrics=["accuracy"]))
    [curve] = curves(winner).values()
    assert curve.validation[0] > curve.validation[1]
    assert list(winner.settings.values()) == [3]


@pytest.mark.parametrize(
    ("rows", "plan", "cause"),
    [
        (series(NOISE[:30]), Plan(), "30 events are too few"),
        (series(NOISE), Plan(folds=50), "too few"),
        (series(NOISE), Plan(metrics=["f1"]), "no task of this pipeline has the metric 'f1'"),
        (as_records([{"Y": 1}] * 100), Plan(), "did you mean 'Y'"),
        (series(NOISE[:50] + [None] * 450), Plan(), "validation part of y has no labels"),
        (series(NOISE[:50] + [3] * 350 + NOISE[:100]), Plan(), "has labels that do not vary"),
    ],
)
def test_a_search_that_could_mean_nothing_is_refused(rows, plan, cause):
    with pytest.raises(HeadraceError, match=cause):
        tune(smoothing(), rows, plan)


def test_a_limit_that_the_winner_has_met_is_said(caplog):
    rows = as_records({"y": y, "room": n % 3} for n, y in enumerate(NOISE))
    tune(smoothing(features={"room": "category"}, limits={"categories": 2}), rows, Plan())
    assert "raise limits.categories" in caplog.text
