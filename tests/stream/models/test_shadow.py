import json
from pathlib import Path

import joblib
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_info, threadpool_limits

from headrace.stream import snapshot
from headrace.stream.errors import PipelineError, WouldDiscardState
from tests.cli.calling import headrace
from tests.shards import (
    NUMBERS,
    answers,
    apply,
    command,
    pinned,
    pipeline,
    predictions,
    rows,
    scores,
    shard,
)
from tests.test_docs import blocks

LOAD = "import joblib\ndef load(path): return joblib.load(path)\n"


def test_a_shadow_is_scored_and_changes_nothing_that_is_served():
    models, task = {"level": {"type": "smoothing"}, "knn": {"type": "knn"}}, {"blend": True}
    trial = {"trial": {"type": "ridge", "shadow": True}}
    data = rows(500) + [row | {"y": 30 - row["y"]} for row in rows(400, seed=1)]
    shadowed = shard(trial | models, task=task)
    assert answers(shadowed, data) == answers(shard(models, task=task), data)
    view = shadowed.view().tasks["y"]
    assert (view.drifts > 0, view.models["trial"].shadow) == (True, True)
    assert scores(shadowed, "trial")["mae"] < scores(shadowed, "level")["mae"] * 2
    [refusal] = apply(shadowed, [command("promote", "y", "trial")])
    assert "shadow" in refusal.reason


def test_a_shadow_that_is_let_out_has_all_that_it_learned():
    trained, twin = shard({"m": {"type": "ridge", "shadow": True}}), shard({"m": {"type": "ridge"}})
    for each in trained, twin:
        predictions(each, rows(200))
    out = snapshot.load(snapshot.dump(trained), twin.pipeline)
    assert predictions(pinned(out), rows(9, seed=1)) == predictions(pinned(twin), rows(9, seed=1))


@pytest.fixture
def racing(tmp_path):
    def made(estimator, **settings):
        (tmp_path / "old.py").write_text(LOAD)
        joblib.dump(estimator, path := tmp_path / "model.joblib")
        models = {"m": {"type": "old.py:load", "path": str(path)}}
        return pipeline(models, folder=tmp_path, **settings)

    return lambda estimator, **settings: pinned(snapshot.Shard(made(estimator, **settings)))


def test_a_fitted_regressor_predicts_what_it_does_in_production(racing):
    past, data = pd.DataFrame(rows(300)), rows(50, seed=1)
    fitted = LinearRegression().fit(past[["c", "a"]], past.y)
    race = racing(fitted, task={"learn": "change"})
    race = snapshot.load(snapshot.dump(race), race.pipeline)
    expected = fitted.predict(pd.DataFrame(data)[["c", "a"]])
    assert predictions(race, data) == pytest.approx(expected, rel=1e-6)


def test_a_fitted_classifier_is_scored_by_its_own_classes(racing):
    past, data = pd.DataFrame(rows(300, classes=3)), rows(200, classes=3, seed=1)
    fitted = LogisticRegression(max_iter=999).fit(past[list(NUMBERS)].to_numpy(), past.y)
    race = racing(fitted, kind="classification", task={"classes": list("rqp")})
    predictions(race, data)
    later = pd.DataFrame(data)
    expected = fitted.score(later[list(NUMBERS)].to_numpy(), later.y)
    assert scores(race, "m")["accuracy"] == pytest.approx(expected)


def test_an_event_that_a_fitted_model_refuses_costs_no_other(racing):
    encoder = make_column_transformer((OneHotEncoder(), ["k"]))
    fitted = make_pipeline(encoder, LinearRegression()).fit(pd.DataFrame({"k": [*"xy"]}), [1, 2])
    race = racing(fitted, features={"k": "category"})
    assert predictions(race, [{"k": k} for k in "xyzxy"]) == pytest.approx([1, 2, None, 1, 2])
    assert "unknown categories" in race.view().tasks["y"].models["m"].last_error


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (pd.DataFrame({"A": [0, 1]}), "'A', which is not a feature; did you mean 'a'"),
        ([[0], [1]], "1 unnamed"),
    ],
)
def test_a_fitted_model_that_does_not_fit_the_features_is_refused(racing, x, cause):
    with pytest.raises(PipelineError, match=cause):
        racing(LinearRegression().fit(x, [0, 1]))


def test_an_edit_cannot_swap_a_fitted_models_unnamed_columns(racing):
    fitted = LinearRegression().fit([[0, 1], [1, 0]], [0, 1])
    before, after = (
        racing(fitted, features=dict.fromkeys(each, "number")) for each in ("ab", "ba")
    )
    with pytest.raises(WouldDiscardState, match=r"would now get \['b', 'a'\]"):
        snapshot.load(snapshot.dump(before), after.pipeline)


def test_a_fitted_model_that_reads_an_id_or_is_of_another_kind_is_refused(racing):
    x = pd.DataFrame({"a": [0, 1]})
    with pytest.raises(PipelineError, match="cannot read 'a' as an id"):
        racing(LinearRegression().fit(x, [0, 1]), features={"a": "id"})
    with pytest.raises(PipelineError, match="it is a classifier"):
        racing(LogisticRegression().fit(x, [0, 1]))


def test_a_fitted_classifier_with_other_classes_than_the_labels_is_reported(racing):
    fitted = LogisticRegression().fit(pd.DataFrame({"a": [0, 1]}), [0, 1])
    race = racing(fitted, kind="classification")
    predictions(race, rows(40, classes=2))
    assert "its classes are [0, 1], and the labels' are [" in race.problems()[0]


def test_the_manuals_race_scores_the_model_as_production_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("production.py").write_text(blocks("docs/edits.md", "python")[0])
    Path("power.toml").write_text(blocks("docs/edits.md", "toml")[1])
    table = pd.DataFrame(rows(600)).set_axis(["humidity", "temperature", "c", "power"], axis=1)
    table = table.assign(meter="m", time=1_700_000_000 + 60 * table.index)
    past, later, columns = table[:300], table[300:], ["humidity", "temperature"]
    joblib.dump(fitted := LinearRegression().fit(past[columns], past.power), "production.joblib")
    later.to_csv("later.csv", index=False)
    models = json.loads(headrace("replay", "power.toml", "later.csv", "--json").out)["tasks"]
    mae = abs(fitted.predict(later[columns]) - later.power)[1:].mean()
    assert models["power"]["models"]["production"]["overall"]["mae"] == pytest.approx(mae, rel=1e-5)


def test_a_fitted_model_gets_one_thread(racing, monkeypatch):
    def most_threads(_, x):
        return [max(pool["num_threads"] for pool in threadpool_info())] * len(x)

    monkeypatch.setattr(LinearRegression, "predict", most_threads)
    with threadpool_limits(2):
        assert predictions(pinned(racing(LinearRegression())), rows(3)) == [1, 1, 1]
