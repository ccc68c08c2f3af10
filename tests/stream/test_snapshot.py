import copy
import pickle

import pytest
import zstandard

from headrace.stream import pickling, snapshot, statefile
from headrace.stream.errors import PipelineError, StateError
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.shard import Shard
from tests.shards import (
    apply,
    pinned,
    pipeline,
    predictions,
    preview,
    records,
    rows,
    scores,
    shard,
)

MODELS = {
    "level": {"type": "smoothing"},
    "knn": {"type": "knn", "window": 100},
    "tree": {"type": "hoeffding_tree"},
    "m": {"type": "ridge"},
}
MINE = """
import fractions

class Mean:
    def __init__(self, keep=None):
        self.total, self.count = 0.0, 0
        self.extra = {"lambda": lambda: 0, "fraction": fractions.Fraction(1, 3)}.get(keep)
    def learn_one(self, x, y):
        self.total, self.count = self.total + y, self.count + 1
    def predict_one(self, x):
        return self.total / self.count
"""


@pytest.fixture(scope="module")
def blob():
    trained = shard(MODELS)
    predictions(trained, rows(300))
    return snapshot.dump(trained)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path


def test_a_new_model_and_a_new_task_start_cold_beside_the_others(blob):
    document = pipeline({"new": {"type": "ridge"}} | MODELS).to_dict()
    document["tasks"]["z"] = {"kind": "regression", "history": {"lags": [1]}}
    edited = pinned(snapshot.load(blob, Pipeline.from_dict(document)))
    unedited = pinned(snapshot.load(blob, pipeline(MODELS)))
    assert predictions(edited, rows(50, seed=1)) == predictions(unedited, rows(50, seed=1))
    assert (scores(edited, "new")["n"], scores(edited, "m")["n"]) == (49, 349)


def test_settings_that_can_change_do_so_under_what_was_learned(blob):
    models = copy.deepcopy(MODELS)
    models["level"]["rate"], models["m"]["rate"], models["tree"]["tau"] = 0.5, 0.2, 0.3
    models["knn"] |= {"window": 10, "k": 1}
    edited = snapshot.load(
        blob, pipeline(models, task={"window": 50, "interval": 0.9, "blend": True})
    )
    level = edited.explain("y", "level").levels["level"]
    predictions(edited, [{"a": 0, "y": 100}])
    live = {name: each.model for name, each in edited.tasks["y"].ensemble.items()}
    assert edited.explain("y", "level").levels["level"] == pytest.approx((level + 100) / 2)
    assert (live["m"].estimator.optimizer.learning_rate, live["tree"].estimator.tau) == (0.2, 0.3)
    assert [label for _, label in live["knn"].engine.items][-10:-1] == [
        r["y"] for r in rows(300)[-9:]
    ]


@pytest.mark.parametrize(
    "edit", [{"features": {"a": "number"}}, {"kind": "classification", "models": {}}]
)
def test_predictions_that_wait_through_an_edit_do_no_harm(edit):
    late = {"input": {"id": "id"}, "labels": {}, "models": MODELS}
    data = [row | {"id": str(i)} for i, row in enumerate(rows(40))]
    before = shard(**late)
    predictions(before, data[:30] + [row | {"y": None} for row in data[30:]])
    after = snapshot.load(snapshot.dump(before), pipeline(**late | edit), discard=True)
    apply(after, records([{"id": row["id"], "y": 1} for row in data[30:]] + [{"a": 1, "y": 2}] * 3))
    assert scores(after)["n"] == (42 if "features" in edit else 2)
    assert not any(each.errors for each in after.view().tasks["y"].models.values())


def test_a_rollback_takes_the_earlier_models_and_keeps_the_present_counts(blob):
    earlier, present = (snapshot.load(blob, pipeline(MODELS)) for _ in range(2))
    predictions(present, [row | {"y": -999} for row in rows(200)])
    present.adopt(snapshot.load(blob, pipeline(MODELS)))
    assert (present.view().events, scores(present)["n"]) == (500, 499)
    later = rows(20, seed=2)
    assert predictions(present, later) == predictions(earlier, later)


def test_a_users_model_moves_between_folders_and_is_never_loaded_once_removed(
    folder, tmp_path_factory
):
    models, elsewhere = {"m": {"type": "mine.py:Mean"}}, tmp_path_factory.mktemp("elsewhere")
    (elsewhere / "mine.py").write_text(MINE)
    trained = pinned(shard(models, folder=folder))
    predictions(trained, [{"a": 1, "y": 1}, {"a": 1, "y": 5}])
    moved = snapshot.load(snapshot.dump(trained), pipeline(models, folder=elsewhere))
    assert predictions(moved, [{"a": 1}]) == [3]
    assert snapshot.load(snapshot.dump(trained), pipeline(), discard=True).events == 2


def test_a_model_that_cannot_be_saved_or_loaded_is_found_at_start_up(folder):
    def mine(keep, **tables):
        return pipeline({"m": {"type": "mine.py:Mean", "keep": keep}}, folder=folder, **tables)

    with pytest.raises(PipelineError, match=r"tasks\.y\.models\.m cannot be saved"):
        snapshot.check(mine("lambda"))
    with pytest.raises(PipelineError, match=r"fractions\.Fraction.*trusted_modules"):
        snapshot.check(mine("fraction"))
    snapshot.check(mine("fraction", trusted_modules=["fractions"]))


@pytest.mark.parametrize(
    "name",
    [
        *("forest.ARFRegressor", "forest.AMFRegressor", "forest.OXTRegressor", "rules.AMRules"),
        *("tree.HoeffdingAdaptiveTreeRegressor", "tree.SGTRegressor", "ensemble.SRPRegressor"),
        *("neighbors.KNNRegressor", "linear_model.BayesianLinearRegression"),
        *("forest.ARFClassifier", "forest.AMFClassifier", "naive_bayes.GaussianNB"),
        *("tree.ExtremelyFastDecisionTreeClassifier", "linear_model.SoftmaxRegression"),
        *("linear_model.PAClassifier", "facto.FMClassifier", "ensemble.SRPClassifier"),
    ],
)
def test_rivers_estimators_go_on_exactly_after_a_snapshot_or_a_preview(name):
    regression = name.endswith(("Regressor", "Rules", "LinearRegression"))
    spec = pipeline(
        {"m": {"type": f"river.{name}"}}, "regression" if regression else "classification"
    )
    data, original = rows(150, classes=0 if regression else 3), pinned(Shard(spec))
    predictions(original, data[:120])
    restored = snapshot.load(snapshot.dump(original), spec)
    preview(restored, records(data)[0])
    assert apply(restored, records(data[120:])) == apply(original, records(data[120:]))
    assert original.view().tasks["y"].models["m"].last_error is None


@pytest.mark.parametrize("kind", ["regression", "classification"])
def test_a_tree_at_its_greatest_depth_survives_a_snapshot(kind):
    table = {"type": "hoeffding_tree", "max_depth": 50, "grace_period": 12, "tau": 5.0}
    spec = pipeline({"m": table}, kind, {"a": "number", "room": "category"}, {"drift": "off"})
    data = [
        {"a": i, "room": "x", "y": i if kind == "regression" else i // 7 % 2} for i in range(4000)
    ]
    original = pinned(Shard(spec))
    predictions(original, data[:3900])
    assert original.tasks["y"].ensemble["m"].model.estimator.height > 25
    restored = snapshot.load(snapshot.dump(original), spec)
    assert predictions(restored, data[3900:]) == predictions(original, data[3900:])


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("pathlib", "Path.touch"),
        ("builtins", "eval"),
        ("river.stream", "Cache"),
        ("river.drift.datasets", "Apple"),
        ("river.base.base", "inspect.getsource"),
        ("river.base.base", "Base.clone.__globals__"),
    ],
)
def test_a_snapshot_that_names_other_code_is_refused(blob, module, name):
    foreign = b"\x80\x04c" + f"{module}\n{name}\n.".encode()
    body = snapshot.PREFIX.size + snapshot.PREFIX.unpack_from(blob)[2]
    with pytest.raises(StateError, match="which the pipeline does not name"):
        snapshot.load(blob[:body] + zstandard.compress(foreign), pipeline(MODELS))


def test_getattr_in_a_snapshot_reaches_only_methods():
    with pytest.raises(pickle.UnpicklingError, match="not a method"):
        pickling.loads(b"cbuiltins\ngetattr\n(I1\nV__class__\ntR.", pipeline())


def test_a_snapshot_names_none_of_the_projects_classes(blob):
    body = snapshot.PREFIX.size + snapshot.PREFIX.unpack_from(blob)[2]
    assert b"headrace" not in zstandard.decompress(blob[body:])


def test_damage_and_later_formats_are_named(blob):
    middle = len(blob) // 2
    for damaged in (
        b"",
        blob[:30],
        blob[:-1],
        blob[:middle] + bytes([blob[middle] ^ 1]) + blob[middle + 1 :],
    ):
        with pytest.raises(StateError, match="cannot be read"):
            snapshot.load(damaged, pipeline(MODELS))
    with pytest.raises(StateError, match=r"format 99.*upgrade"):
        snapshot.header(snapshot.PREFIX.pack(snapshot.MAGIC, 99, 0))
    assert statefile.unpack(statefile.pack({3: blob})) == {3: blob}
    with pytest.raises(StateError, match="cut short"):
        statefile.unpack(statefile.pack({3: blob})[:-1])


@pytest.mark.parametrize(
    "live", [["cold", "hot"], ["cold", "hot", "mild"], ["hot", "cold", "typo"]]
)
def test_adopted_models_keep_the_meaning_of_their_classes(live):
    spec = pipeline({"m": {"type": "knn"}}, "classification", input={"id": "id"}, labels={})
    data = [{"a": a, "y": "hot" if a > 0 else "cold"} for a in (1, -1) * 20]
    trained, present = Shard(spec), pinned(Shard(spec))
    predictions(trained, data)
    predictions(present, [*({"a": 0, "y": y} for y in live), {"id": "w", "a": 1}])
    present.adopt(trained)
    assert predictions(present, [{"id": "w", "y": "hot"}, *data[:3]]) == ["hot", "cold", "hot"]
    assert scores(present)["confusion"] == {
        "cold": {"cold": 1, "hot": 0},
        "hot": {"cold": 0, "hot": 2},
    }


def test_a_label_for_models_that_have_all_gone_leaves_the_ranking_sound():
    late = {"input": {"id": "id"}, "labels": {}}
    before = shard({"old": {"type": "smoothing", "initial": 0}}, **late)
    predictions(before, [{"id": "w", "a": 1}])
    after = snapshot.load(snapshot.dump(before), pipeline(MODELS, **late), discard=True)
    predictions(after, [{"id": "w", "y": 1}, *rows(300)])
    assert after.view().tasks["y"].champion != "last_label"


def test_a_label_that_outlived_an_edit_passes_a_knn_with_a_projection():
    models = {"m": {"type": "knn", "dimensions": 1}}
    late = {"input": {"id": "id"}, "labels": {}}
    before = shard(models, features={"a": "number", "b": "number"}, **late)
    apply(before, records([{"id": "1", "a": 1, "b": 2}]))
    after = snapshot.load(snapshot.dump(before), pipeline(models, **late), discard=True)
    assert apply(after, records([{"id": "1", "y": 3}])) == []
    assert after.view().labels["matched"] == 1


@pytest.mark.parametrize(
    "reading", [{}, {"fill": "1h"}, {"pivot": {"name": "n", "value": "v"}}], ids=str
)
def test_the_trial_at_start_up_reaches_a_model_behind_sources_and_pivots(tmp_path, reading):
    (tmp_path / "hoarder.py").write_text(
        "class Hoarder:\n"
        "    def predict_one(self, x): return 0\n"
        "    def learn_one(self, x, y): self.kept = lambda: y\n"
    )
    tables = {"input": {"key": "k", "time": "t"} | reading, "sources": {"sky": {"on": "city"}}}
    features = {"a": "number", "sky.sun": "number"}
    checked = pipeline(
        {"m": {"type": "hoarder.py:Hoarder"}}, "regression", features, None, tmp_path, **tables
    )
    with pytest.raises(PipelineError, match="a trial snapshot failed"):
        snapshot.check(checked)
