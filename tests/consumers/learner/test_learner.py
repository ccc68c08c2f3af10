import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score

import headrace
from headrace import Learner
from tests.consumers.replay.streams import LATE, QUICK, records, replayed

ROWS = list(headrace.Fleet(units=4).readings(300))
FRAME = pd.DataFrame(ROWS)
BARE = {"name": "p", "features": {"x": "number"}, "tasks": {"y": {"kind": "regression"}}}


@pytest.fixture(scope="module")
def result():
    return headrace.replay(QUICK, FRAME)


def test_the_scores_are_those_of_the_predictions(result):
    both = FRAME.join(result.predictions.drop(columns=["id", "time"]))
    beta = both.dropna(subset="beta.prediction")
    mae = mean_absolute_error(beta["beta"], beta["beta.prediction"])
    assert result.scores.loc[("beta", "served"), "mae"] == pytest.approx(mae)
    override = both.dropna(subset="override.prediction")
    area = roc_auc_score(override["override"], override["override.p.true"])
    accuracy = accuracy_score(override["override"], override["override.prediction"])
    assert result.scores.loc[("override", "served"), "accuracy"] == pytest.approx(accuracy)
    rolling = result.learner.scores(rolling=True)
    assert rolling.loc[("override", "served"), "roc_auc"] == pytest.approx(area)


@pytest.mark.parametrize("form", ["dicts", "file", "typed frame"])
def test_every_form_of_data_gives_the_same_predictions(result, form, tmp_path):
    FRAME.to_csv(tmp_path / "data.csv", index=False)
    typed = FRAME.convert_dtypes().assign(time=pd.to_datetime(FRAME["time"])).set_index("time")
    data = {"dicts": iter(ROWS), "file": tmp_path / "data.csv", "typed frame": typed}[form]
    predictions = headrace.replay(QUICK, data).predictions
    assert predictions.reset_index(drop=True).equals(result.predictions)


def test_predictions_and_rejections_keep_the_index_of_the_frame():
    data = pd.DataFrame({"x": [1, "warm", pd.NA, 4], "y": [5, 6, 7, np.nan]}, index=list("abcd"))
    result = headrace.replay(BARE, data)
    assert result.predictions["y.prediction"].fillna(0).to_dict() == {"a": 0, "c": 5, "d": 7}
    assert "'warm'" in result.rejected.loc["b", "reason"]


def test_a_generator_may_reuse_its_dict():
    def rows():
        row = {"x": 0}
        for row["y"] in range(4):
            yield row

    assert headrace.replay(BARE, rows()).predictions["y.prediction"].tolist()[1:] == [0, 1, 2]


def test_one_event_at_a_time_is_the_same_as_a_replay(result):
    learner = Learner(QUICK)
    predictions = [learner.feed(row).tasks["beta"].prediction for row in ROWS]
    assert predictions[1:] == result.predictions["beta.prediction"].tolist()[1:]
    assert learner.summary() == result.summary


def test_predict_says_what_feed_would_and_changes_nothing(result):
    learner = Learner(QUICK)
    for row in ROWS:
        assert learner.predict(row) == learner.predict(row) == learner.feed(row)
    assert learner.summary() == result.summary


def test_a_label_scores_the_prediction_that_was_made_for_its_id():
    learner = Learner(BARE | {"input": {"id": "id"}, "labels": {}})
    learner.feed({"id": "a", "x": 1, "y": 10})
    assert learner.feed({"id": "b", "x": 1}).tasks["y"].prediction == 10
    learner.feed({"id": "c", "x": 1, "y": 10})
    learner.label({"id": "b", "y": 14})
    assert learner.scores().loc[("y", "served"), ["n", "mae"]].tolist() == [2, 2]


def test_a_saved_learner_goes_on_as_if_it_had_not_stopped(result, tmp_path):
    headrace.replay(QUICK, FRAME[:100]).learner.save(tmp_path / "state")
    resumed = Learner.load(QUICK, tmp_path / "state").replay(FRAME[100:])
    assert resumed.predictions.equals(result.predictions[100:])
    assert resumed.summary == result.summary


def test_state_that_no_longer_fits_is_kept_until_the_caller_says_so(result, tmp_path):
    result.learner.save(tmp_path / "state")
    other = QUICK | {"input": QUICK["input"] | {"key": "room"}}
    with pytest.raises(headrace.WouldDiscardState, match=r"input\.key"):
        Learner.load(other, tmp_path / "state")
    assert Learner.load(other, tmp_path / "state", discard_state=True).summary()["events"] == 300


def test_with_the_state_of_several_partitions_a_key_goes_to_its_own_shard(tmp_path):
    pipeline = headrace.Pipeline.from_dict(LATE)
    made = records(208, partitions=4)
    (tmp_path / "state").write_bytes(replayed(pipeline, made[:200])[0].state())
    learner = Learner.load(pipeline, tmp_path / "state")
    fed = [learner.feed(row) for row in list(headrace.Fleet(units=8).readings(208))[200:]]
    assert [each.tasks for each in fed] == [e.tasks for e in replayed(pipeline, made)[1][200:]]


def test_a_file_is_shared_among_loaded_shards_as_its_rows_would_be(tmp_path):
    pipeline, state, path = headrace.Pipeline.from_dict(LATE), tmp_path / "s", tmp_path / "f.jsonl"
    state.write_bytes(replayed(pipeline, records(200, partitions=4))[0].state())
    rows = list(headrace.Fleet(units=8).readings(240))[200:]
    path.write_text("\n".join(map(json.dumps, rows)))
    of_file, of_rows = (Learner.load(pipeline, state).replay(each) for each in (path, rows))
    assert of_file.predictions.to_numpy().tolist() == of_rows.predictions.to_numpy().tolist()


def test_an_anomaly_task_is_not_explained_and_says_where_its_reasons_are():
    learner = Learner({"name": "p", "tasks": {"odd": {"kind": "anomaly", "fields": ["x"]}}})
    with pytest.raises(headrace.UsageError, match="reasons"):
        learner.explain("odd")


def test_a_pipeline_is_inferred_from_a_frame():
    pipeline = headrace.infer(FRAME, "mode", ignore=["beta", "override"])
    assert (pipeline.input.key, pipeline.input.time) == ("unit", "time")
    assert pipeline.tasks["mode"].kind == "classification"
    assert {"co2", "room"} <= set(pipeline.features) and "beta" not in pipeline.features


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: headrace.replay(BARE, []), "no events"),
        (lambda: headrace.replay(BARE, {"x": [1], "y": [2]}), "give a DataFrame"),
        (lambda: headrace.replay(BARE, [1, 2]), "not a mapping"),
        (lambda: headrace.replay(BARE, [{"X": 1, "y": 2}]), "did you mean 'X'"),
        (lambda: headrace.replay(BARE, pd.DataFrame([[1, 2]], columns=["x", "x"])), "named 'x'"),
        (lambda: Learner(BARE).feed({"x": "warm"}), "warm"),
        (lambda: Learner(BARE).label({"y": 1}), r"needs \[labels\]"),
        (lambda: Learner(BARE).explain("z"), "no task 'z'"),
        (lambda: Learner.load(BARE, "nowhere.state"), "nowhere.state"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_cause(call, message):
    with pytest.raises(headrace.HeadraceError, match=message):
        call()


def test_every_exported_name_exists():
    assert all(getattr(headrace, name).__name__ == name for name in headrace.__all__)


def test_importing_the_package_imports_nothing_heavy():
    code = "import headrace, sys; print({'numpy', 'pandas', 'river', 'pydantic'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("step", [60, -60])
def test_rows_whose_time_steps_back_are_warned_of(step, caplog):
    pipeline = {"name": "p", "input": {"time": "t"}, "tasks": {"y": {"kind": "regression"}}}
    headrace.replay(pipeline, [{"t": 1.7e9 + step * n, "y": n} for n in range(9)])
    assert ("time steps back" in caplog.text) == (step < 0)
