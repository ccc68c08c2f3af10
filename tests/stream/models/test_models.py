import math
import random

import pytest
from river.neighbors import KNNClassifier

from headrace.stream import snapshot
from headrace.stream.errors import PipelineError
from headrace.stream.models.knn import Engine
from tests.shards import answers, apply, command, pinned, predictions, rows, scores, shard

REGRESSORS = [
    {"type": "smoothing"},
    {"type": "knn"},
    {"type": "hoeffding_tree"},
    {"type": "ridge"},
    {"type": "ridge", "solver": "exact"},
]
USERS = """
class Moody:
    def __init__(self, fault):
        self.fault, self.calls = fault, 0
    def learn_one(self, x, y):
        x.clear()
    def predict_one(self, x):
        self.calls += 1
        return 1 / 0 if self.fault == "raise" else float(self.fault)

class Rule:
    def learn_one(self, x, y):
        assert y in ("p", "q")
    def predict_one(self, x):
        return "q" if x["b"] > 50 else "p"
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(USERS)
    return tmp_path


@pytest.mark.parametrize("table", REGRESSORS)
def test_a_cold_model_abstains_and_is_not_scored(table):
    cold = shard({"m": table})
    first = answers(cold, rows(5))[0]
    assert (first.prediction, first.model) == (None, None)
    assert scores(cold, "m")["n"] == scores(cold)["n"] == 4


@pytest.mark.parametrize("fault", ["raise", "nan", "inf"])
def test_a_failing_model_is_counted_and_the_others_go_on(folder, fault):
    good = {"ridge": {"type": "ridge"}}
    both = shard({"bad": {"type": "mine.py:Moody", "fault": fault}} | good, folder=folder)
    assert predictions(both, rows(50))[-1] == predictions(shard(good), rows(50))[-1]
    bad = both.view().tasks["y"].models["bad"]
    assert bad.errors == 49
    assert ("ZeroDivision" if fault == "raise" else fault) in bad.last_error


def test_a_users_classifier_works_with_real_classes_and_raw_features(folder):
    mine = shard({"m": {"type": "mine.py:Rule", "inputs": "raw"}}, "classification", folder=folder)
    data = rows(60, classes=2)
    assert predictions(pinned(mine), data)[20:] == ["pq"[row["b"] > 50] for row in data[20:]]
    assert mine.view().tasks["y"].models["m"].errors == 0


def test_a_feature_that_is_constant_and_then_moves_does_not_make_sgd_diverge():
    features = {f"f{j}": "number" for j in range(40)}
    data = [
        dict.fromkeys(features, 1e-9 * (i % 2) if i < 500 else 1000.0 + i) | {"y": 20.0 + i % 2}
        for i in range(1000)
    ]
    assert (
        max(
            map(
                abs,
                predictions(pinned(shard({"m": {"type": "ridge"}}, features=features)), data)[1:],
            )
        )
        < 25
    )


def test_per_key_models_learn_only_their_own_key():
    data = [row | {"k": "ab"[i % 2]} for i, row in enumerate(rows(100))]
    keyed = {"input": {"key": "k"}, "features": {"on": "bool"}}
    data = [row | {"on": row["a"] > 0} for row in data]
    each = predictions(pinned(shard({"m": {"type": "ridge", "per_key": True}}, **keyed)), data)
    alone = predictions(pinned(shard({"m": {"type": "ridge"}}, **keyed)), data[::2])
    assert each[::2] == alone


def test_keys_past_the_limit_do_not_evict_busy_ones_but_take_an_idle_ones_place():
    limited = pinned(
        shard(
            {"m": {"type": "ridge", "per_key": True}}, input={"key": "k"}, limits={"model_keys": 2}
        )
    )
    in_turn = answers(limited, [row | {"k": "abc"[i % 3]} for i, row in enumerate(rows(30))])
    assert [answer.model for answer in in_turn[-3:]] == ["m", "m", "running_mean"]
    assert answers(limited, [row | {"k": "c"} for row in rows(30)])[-1].model == "m"
    assert len(limited.tasks["y"].ensemble["m"].model.models) == 2


def test_stop_after_ends_learning():
    stopped = pinned(
        shard({"m": {"type": "smoothing", "initial": 0, "rate": 0.5, "stop_after": 2}}, features={})
    )
    assert predictions(stopped, [{"y": 8}] * 5) == [0, 4, 6, 6, 6]


def test_learning_the_change_follows_a_trend_beyond_all_labels_seen():
    data = [{"a": i % 2, "y": 3.0 * i} for i in range(100)]
    change = shard(
        {"m": {"type": "hoeffding_tree"}}, features={"a": "number"}, task={"learn": "change"}
    )
    assert predictions(pinned(change), data)[-1] == pytest.approx(data[-1]["y"])


def test_logistic_goes_on_when_a_third_class_comes():
    three = pinned(shard({"m": {"type": "logistic", "rate": 0.1}}, "classification"))
    data = rows(300, classes=2) + rows(3000, classes=3, seed=1)
    right = [p == row["y"] for p, row in zip(predictions(three, data), data, strict=True)]
    assert sum(right[-500:]) > 350
    assert set(answers(three, data[-1:])[0].probabilities) == set("pqr")


def test_a_projection_keeps_what_matters_in_wide_data():
    features = {f"f{j}": "number" for j in range(60)}
    data = [
        {f"f{j}": row["a"] + row["c"] * j for j in range(60)} | {"y": row["a"]} for row in rows(400)
    ]
    narrow = shard({"m": {"type": "knn", "dimensions": 5}}, features=features)
    predictions(narrow, data)
    assert len(narrow.tasks["y"].ensemble["m"].model.window.points) == 5
    assert scores(narrow, "m")["r2"] > 0.9


def test_the_engine_supports_rivers_class_cleanup():
    knn = KNNClassifier(engine=Engine(window=3), cleanup_every=5)
    for label in range(10):
        knn.learn_one({}, label)
    assert knn.classes == {7, 8, 9}


@pytest.mark.parametrize("solver", ["sgd", "exact"])
def test_weights_are_explained_in_the_features_own_units(solver):
    linear = shard({"m": {"type": "ridge", "solver": solver}})
    predictions(
        linear,
        [row | {"y": 7 + 2 * row["a"] - 0.5 * row["b"] + 300 * row["c"]} for row in rows(5000)],
    )
    expected = {"(intercept)": 7, "a": 2, "b": -0.5, "c": 300}
    assert linear.explain("y", "m").weights == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("kind", ["regression", "classification"])
def test_a_tree_is_explained_as_rules_in_the_features_own_units(kind):
    model = shard({"m": {"type": "hoeffding_tree", "max_depth": 1}}, kind)
    predictions(model, [row | {"y": int(row["b"] > 55)} for row in rows(1000)])
    low, high = model.explain("y", "m").rules
    assert str(low).startswith("if b ≤ 5") and str(high).startswith("if b > 5")
    assert low.value < 0.2 and high.value > 0.6


def test_smoothing_is_explained_by_its_levels():
    model = shard({"m": {"type": "smoothing"}}, features={}, input={"key": "k"})
    predictions(model, [{"k": "a", "y": 1}, {"k": "b", "y": math.pi}])
    assert model.explain("y", "m").levels == {"a": 1, "b": math.pi}
    assert model.explain("y", "m", "b").levels == {"b": math.pi}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"type": "river.forest.ARFRegresor"}, "did you mean 'ARFRegressor'"),
        ({"type": "river.forest.ARFRegressor", "nmodels": 3}, "did you mean 'n_models'"),
        ({"type": "river.forest.ARFClassifier"}, "is not for regression"),
        ({"type": "river.preprocessing.StandardScaler"}, "a model has learn_one and predict_one"),
        ({"type": "river.datasets.Phishing"}, "not one of river's estimators"),
        ({"type": "mine.py:Moody"}, "raised TypeError"),
    ],
)
def test_a_model_that_cannot_be_built_is_named_with_the_cause(folder, table, message):
    with pytest.raises(PipelineError, match=f"tasks.y.models.m: .*{message}"):
        shard({"m": table}, folder=folder)


def test_knn_is_unmoved_by_a_task_that_has_other_labels():
    task = {"kind": "regression", "models": {"m": {"type": "knn", "k": 3, "window": 20}}}
    data = [row | {"z": None if i in (30, 31) else -row["y"]} for i, row in enumerate(rows(80))]
    both, alone = shard(tasks={"y": task, "z": task}), shard(tasks={"z": task})
    for each in (both, alone):
        apply(each, [command("promote", "z", "m")])
    assert predictions(both, data, "z") == predictions(alone, data, "z")


def test_a_users_file_is_read_once_with_the_pipeline(folder):
    table = {"m": {"type": "mine.py:Moody", "fault": "1"}}
    running = shard(table, folder=folder)
    (folder / "mine.py").unlink()
    predictions(running, rows(300) + [row | {"y": 100 * row["y"]} for row in rows(100)])
    assert running.view().tasks["y"].drifts
    assert snapshot.load(snapshot.dump(running), running.pipeline).events == 400
    with pytest.raises(PipelineError, match=r"mine\.py: No such file"):
        shard(table, folder=folder)


@pytest.mark.parametrize("seed", range(12))
def test_knn_is_unmoved_by_a_task_whose_labels_come_in_another_order(seed):
    task = {"kind": "regression", "models": {"m": {"type": "knn", "k": 3, "window": 20}}}
    data, stream = rows(60), []
    for start in range(0, 60, 4):
        ids = list(range(start, start + 4))
        stream += [data[i] | {"id": str(i)} for i in ids]
        random.Random(seed * start).shuffle(ids)
        stream += [{"id": str(i), "z": data[i]["y"]} for i in ids]
    late = {"input": {"id": "id"}, "labels": {}}
    both, alone = shard(tasks={"y": task, "z": task}, **late), shard(tasks={"z": task}, **late)
    for each in (both, alone):
        apply(each, [command("promote", "z", "m")])
    assert predictions(both, stream, "z") == predictions(alone, stream, "z")


def test_exact_ridge_with_no_features_predicts_the_mean():
    model = pinned(shard({"m": {"type": "ridge", "solver": "exact"}}, features={}))
    assert predictions(model, [{"y": y} for y in (1, 2, 6, 0)]) == [None, 1, 1.5, 3]


@pytest.mark.parametrize(
    "setting", [{}, {"huber": 1.0}, {"stop_after": 70}, {"per_key": True}, {"dimensions": 2}]
)
@pytest.mark.parametrize("learn", ["value", "change"])
def test_searching_a_whole_run_at_once_changes_no_prediction(setting, learn):
    rng, data = random.Random(0), []
    for i, row in enumerate(rows(200)):
        data.append(row | {"id": i, "k": rng.choice("ab"), "y": row["y"] if i % 3 else None})
        data += [{"id": rng.randint(max(i - 9, 0), i), "y": rng.random()}] * (i % 2)
    table = {"m": {"type": "knn", "k": 3, "window": 20} | setting}
    tables = {"input": {"id": "id", "key": "k"}, "labels": {}, "task": {"learn": learn}}
    ahead = predictions(pinned(shard(table, **tables)), data)
    single = pinned(shard(table, **tables))
    assert ahead == [each for row in data for each in predictions(single, [row])]
