import math
import random

import pytest
from typer.testing import CliRunner

from headrace import InputError, Learner, UsageError
from headrace.cli.main import app
from headrace.stream import snapshot, statefile
from headrace.stream.explain.effects import effects
from headrace.stream.explain.sample import ROWS
from headrace.stream.shard import Shard
from tests.shards import NUMBERS, answers, apply, command, pinned, pipeline, records, rows, shard
from tests.stream.explain.asking import explained, learned, parts

EXACT = {"m": {"type": "ridge", "solver": "exact"}}


def trained(data, models=EXACT, *args, **tables):
    learner = pinned(shard(models, *args, **tables))
    apply(learner, records(data))
    return learner


def test_the_sample_is_bounded_recent_and_the_same_however_events_are_batched_or_restored():
    data = records(rows(3000))
    whole, pieces = shard(), shard()
    apply(whole, data)
    for start in range(0, 3000, 7):
        apply(pieces, data[start : start + 7])
        if start == 2100:
            pieces = snapshot.load(snapshot.dump(pieces), pieces.pipeline)
    ours, theirs = (each.tasks["y"].sample.events() for each in (whole, pieces))
    assert ours["numbers"].tolist() == theirs["numbers"].tolist()
    assert ours["numbers"][:, 0, 0].tolist() == [data[n].value["a"] for n in ours["serials"]]
    assert len(ours["serials"]) == ROWS and ours["serials"].min() > 1500
    assert len(set(ours["serials"] % 24)) > 20


def test_an_edit_of_the_features_starts_a_new_sample():
    before = shard(EXACT, features={"b": "number"})
    apply(before, records(rows(500)))
    after = snapshot.load(snapshot.dump(before), pipeline(EXACT), discard=True)
    assert effects(after.tasks["y"], "m") is None
    apply(after, records(rows(100)))
    found = effects(after.tasks["y"], "m")
    assert found.events == 100 and found.features.keys() == NUMBERS.keys()


def test_a_model_from_before_an_edit_is_explained_by_the_features_that_it_still_reads():
    before = trained(rows(500), features={"a": "number", "b": "number"})
    after = snapshot.load(
        snapshot.dump(before), pipeline(EXACT, features={"c": "number", "a": "number"})
    )
    apply(after, records(rows(10)))
    assert learned(after).effects.features == {"a": pytest.approx(2, abs=1), "c": 0}
    assert list(parts(after, {"a": 3, "c": 1})) == ["a", "c"]


@pytest.mark.parametrize("kind", ["regression", "classification"])
def test_a_shadow_and_a_fitted_model_are_ranked_too(kind, tmp_path):
    data = rows(300, classes=2 * (kind == "classification"))
    tree = "DecisionTreeRegressor" if kind == "regression" else "DecisionTreeClassifier"
    (tmp_path / "old.py").write_text(
        f"from sklearn.tree import {tree}\n"
        f"def fitted():\n    return {tree}().fit([[-1, 0, 0], [1, 0, 0]], "
        f"{[0, 1] if kind == 'regression' else ['p', 'q']})\n"
    )
    models = {"m": {"type": "old.py:fitted"}, "k": {"type": "knn", "shadow": True}}
    learner = trained(data, models, kind, task={"blend": True}, folder=tmp_path)
    for model in "m", "k", "blend":
        assert next(iter(learned(learner, model).effects.features)) == "a"
    assert parts(learner, {"a": 1, "b": 50, "c": 0})["a"].contribution > 0.2


def test_explaining_changes_nothing_that_follows():
    models = EXACT | {"k": {"type": "knn", "per_key": True}, "b": {"type": "boosting", "trees": 3}}
    data = [row | {"k": str(n % 3)} for n, row in enumerate(rows(600))]
    tables = {"input": {"key": "k"}, "task": {"blend": True}}
    asked, alone = (pinned(trained(data[:300], models, **tables), "blend") for _ in range(2))
    for model in asked.pipeline.tasks["y"].contenders:
        assert learned(asked, model).effects
    assert parts(asked, data[0] | {"k": "new"}) and parts(asked, data[0])
    assert answers(asked, data[300:]) == answers(alone, data[300:])


def test_history_products_categories_and_words_count_for_the_feature_that_they_come_from():
    rng, data, before = random.Random(0), [], 0.0
    for row in rows(3000):
        room, memo = rng.choice(["attic", "hall"]), rng.choice(["all well", "door open"])
        y = 8 * before + 6 * (room == "attic") + 3 * (memo == "door open")
        data.append(row | {"room": room, "memo": memo, "on": rng.random() < 0.5, "y": y})
        before = row["a"]
    features = {"a": {"type": "number", "lags": [1]}, "b": "number", "on": "bool"}
    features |= {"room": "category", "memo": "text"}
    learner = trained(data, {"m": {"type": "ridge"}}, features=features, transform={"degree": 2})
    ranked = list(learned(learner).effects.features)
    assert ranked[:3] == ["a", "room", "memo"] and set(ranked) == features.keys()
    found = parts(learner, {"a": 0.5, "b": 50, "on": True, "room": "attic", "memo": "door open"})
    assert found["a"].derived == {"lag(a, 1)": before} and found["a"].value == 0.5
    assert found["on"].value is True and found["memo"].value == "door open"
    assert found["room"].contribution == pytest.approx(3, abs=1)


def test_the_key_the_time_and_earlier_labels_have_names_of_their_own():
    data = [
        {"k": key, "at": 3600 * n + 1.7e9, "y": level + math.sin(n * math.tau / 24)}
        for n in range(400)
        for key, level in (("low", 0), ("high", 10))
    ]
    models = EXACT | {"level": {"type": "smoothing", "rate": 0.01}}
    tables = {"input": {"key": "k", "time": "at"}, "transform": {"cycles": ["day"]}}
    task = {"horizon": ["1h", "2h"], "history": {"lags": [1]}}
    learner = trained(data, models, features={}, task=task, **tables)
    assert list(learned(learner, "level").effects.features) == ["k"]
    assert list(learned(learner, "last_label").effects.features) == ["earlier y"]
    found = parts(learner, {"k": "high", "at": "2023-12-01T15:00:00Z", "y": 10.5})
    assert list(found) == ["earlier y", "at"]
    assert (found["earlier y"].value, found["at"].value) == (10.5, "2023-12-01T15:00:00Z")


def test_among_many_classes_it_is_the_predicted_one_that_is_explained():
    learner = trained(rows(1000, classes=3), {"m": {"type": "logistic"}}, "classification")
    for a, name in ((-2, "p"), (3, "r")):
        event = {"a": a, "b": 50, "c": 0.005}
        assert explained(learner, event).explanations["y"].class_ == name
        assert parts(learner, event)["a"].contribution > 0.3


@pytest.mark.parametrize("first", [0, 1])
def test_rules_and_weights_are_about_the_positive_class_whichever_came_first(first):
    """The label stays for 50 events, so the last label tells the next, and `a` hints at it."""
    labels = [(first + n // 50) % 2 for n in range(3000)]
    data = [{"a": row["a"] + y, "y": y} for row, y in zip(rows(3000), labels, strict=True)]
    models = {"m": {"type": "hoeffding_tree", "max_depth": 1}, "l": {"type": "logistic"}}
    learner = trained(data, models, "classification", {"a": "number"}, {"history": {"lags": [1]}})
    lag = "label lag(y=1, 1)"
    low, high = learned(learner).rules
    assert [(r.conditions[0].feature, r.class_) for r in (low, high)] == [(lag, "1")] * 2
    assert low.conditions[0].operator in "<≤" and 0 < low.conditions[0].value < 1
    assert low.value < 0.1 and high.value > 0.9

    weights = learned(learner, "l").weights
    assert weights["1: a"] > 0 and weights[f"1: {lag}"] > 2
    assert parts(learner, {"a": 0})["earlier y"].derived == {lag: labels[-1]}
    ensemble = learner.tasks["y"].ensemble
    estimator, (mean, deviation) = ensemble["l"].model.estimator, ensemble.context.units()["a"]
    for last in (0, 1):
        odds = weights["1: (intercept)"] + weights["1: a"] * 2 + weights[f"1: {lag}"] * last
        x = {"a": (2 - mean) / deviation, "label lag(y, 1)": float(last != first)}
        assert 1 / (1 + math.exp(-odds)) == pytest.approx(estimator.predict_proba_one(x)[1 - first])


def test_a_model_that_remembers_the_sample_does_not_seem_to_need_every_feature():
    rng = random.Random(0)
    data = [{f"x{j}": rng.random() for j in range(8)} for _ in range(1000)]
    features, knn = dict.fromkeys(data[0], "number"), {"m": {"type": "knn"}}
    labelled = [row | {"y": row["x0"] + rng.gauss(0, 0.5)} for row in data]
    first, second, *_ = learned(trained(labelled, knn, features=features)).effects.features.items()
    assert first[0] == "x0" and first[1] > 1.7 * second[1]


def test_a_suspended_model_is_never_asked():
    learner = trained(rows(300), EXACT | {"k": {"type": "knn"}}, task={"blend": True})
    apply(pinned(learner, "blend"), [command("suspend", "y", "m")])
    learner.tasks["y"].ensemble["m"].model.predict = pytest.fail
    assert learned(learner, "m").effects is None
    assert next(iter(learned(learner).effects.features)) == "a"
    assert parts(learner, {"a": 2})["a"].contribution > 2


def test_a_task_that_has_seen_nothing_says_so():
    found = Learner(pipeline(EXACT)).explain_prediction({"a": 1, "b": 2, "c": 3})
    assert not found.explanations and "too few events" in found.warnings[0]


def test_too_many_features_are_refused_for_one_prediction_and_still_ranked():
    rng = random.Random(0)
    data = [{f"x{j}": rng.random() for j in range(750)} for _ in range(10)]
    features, models = dict.fromkeys(data[0], "number"), {"m": {"type": "smoothing"}}
    learner = trained([row | {"y": 1} for row in data], models, features=features)
    with pytest.raises(UsageError, match="too many features"):
        explained(learner, data[0])
    assert len(learned(learner).effects.features) == 750


def test_an_empty_shard_is_passed_over(tmp_path):
    (path := tmp_path / "p.toml").write_text(
        'name = "test"\nshards = 3\nfeatures = {a = "number"}\n'
        'tasks.y = {kind = "regression", models.m = {type = "ridge", solver = "exact"}}\n'
    )
    shards = [Shard(Learner(path).pipeline, number) for number in range(3)]
    apply(pinned(shards[1]), records([row | {"y": 2 * row["a"]} for row in rows(200)]))
    apply(shards[2], records([{"a": 1}] * 500))
    state = tmp_path / "state"
    state.write_bytes(statefile.pack({each.partition: snapshot.dump(each) for each in shards}))

    learner = Learner.load(path, state)
    assert learner.predict({"a": 1}).tasks["y"].prediction == pytest.approx(2, abs=0.05)
    assert learner.explain("y").weights["a"] == pytest.approx(2, abs=0.05)
    said = CliRunner().invoke(app, ["model", "explain", str(path), "--state", str(state)]).output
    assert "y: m, shard 1" in said and "100%  a" in said


def test_a_loaded_learner_gives_a_label_to_whichever_shard_has_its_event(tmp_path):
    late = pipeline(EXACT, shards=2, input={"key": "k", "id": "id"}, labels={})
    shards = [Shard(late, number) for number in range(2)]
    for each, key in zip(shards, "pq", strict=True):
        apply(each, records([{"k": key, "id": key, "a": 1}]))
    state = tmp_path / "state"
    state.write_bytes(statefile.pack({each.partition: snapshot.dump(each) for each in shards}))
    learner = Learner.load(late, state)
    learner.label({"id": "p", "y": 1})
    learner.label({"id": "q", "y": 2})
    assert [learner.predict({"k": k, "a": 1}).tasks["y"].prediction for k in "pq"] == [1, 2]
    with pytest.raises(InputError, match="rejected"):
        learner.label({"y": 2})
