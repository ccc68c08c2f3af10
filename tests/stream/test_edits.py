"""An edit of the pipeline costs no model, and can be undone."""

import random
import time

import numpy as np
import pytest

from headrace.stream import snapshot
from headrace.stream.errors import WouldDiscardState
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.reshard import reshard
from headrace.stream.shard import Shard
from tests.shards import (
    NUMBERS,
    answers,
    apply,
    judged,
    pinned,
    pipeline,
    predictions,
    records,
    rows,
    scores,
)

MODELS = {
    "level": {"type": "smoothing"},
    "knn": {"type": "knn", "window": 100},
    "tree": {"type": "hoeffding_tree"},
    "boost": {"type": "boosting", "trees": 5},
    "own": {"type": "ridge", "per_key": True},
    "m": {"type": "ridge", "solver": "exact"},
}
ONE = {"m": MODELS["m"]}
FEW = {"b": "number", "c": "number"}
LATE = {"input": {"id": "id"}, "labels": {}}


def trained(made, count=300):
    shard = Shard(made)
    predictions(shard, rows(count))
    return shard


def edited(shard, made):
    return snapshot.load(snapshot.dump(shard), made)


def errors(shard, data):
    return np.abs(np.array(predictions(shard, data)) - [row["y"] for row in data])


def outdated(shard):
    return [name for name, model in shard.view().tasks["y"].models.items() if model.outdated]


def trace(shard, data):
    """What each model says of these events."""
    with judged(shard) as said:
        apply(shard, records(data))
    return {name: said[name] for name in MODELS}


@pytest.fixture(scope="module")
def blob():
    return snapshot.dump(trained(pipeline(MODELS, transform={"interactions": True})))


@pytest.mark.parametrize(
    ("features", "successors"),
    [
        (dict(reversed(NUMBERS.items())), False),
        ({"d": "number", "e": "category", "f": "text"} | NUMBERS, True),
        (NUMBERS | {"a": {"lags": [1]}}, True),
    ],
)
def test_models_go_on_as_if_features_had_not_been_added_or_reordered(blob, features, successors):
    made = pipeline(MODELS, features=features, transform={"interactions": True})
    after = snapshot.load(blob, made)
    unedited = snapshot.load(blob, pipeline(MODELS, transform={"interactions": True}))
    assert outdated(after) == [name for name in MODELS if name != "level" and successors]
    assert not after.problems()
    data = [row | {"d": 1, "e": "x", "f": "some words"} for row in rows(60, seed=1)]
    assert trace(edited(after, made), data) == trace(unedited, data)


def test_a_removed_feature_is_imputed_for_the_models_that_knew_it(blob):
    terms = {"transform": {"interactions": True}}
    after = snapshot.load(blob, pipeline(MODELS, features=FEW, **terms))
    unedited = snapshot.load(blob, pipeline(MODELS, **terms))
    data = rows(60, seed=1)
    assert trace(after, data) == trace(unedited, [row | {"a": None} for row in data])


@pytest.mark.parametrize("model", ["own", "knn"])
def test_trained_models_keep_their_scaling_when_it_is_edited(model):
    models, stream = {"m": MODELS[model]}, records(late(rows(700), 100))
    shard = pinned(Shard(pipeline(models, **LATE)))
    apply(shard, stream[:1100])
    after = edited(shard, pipeline(models, transform={"scaling": "minmax"}, **LATE))
    said = [
        [each.tasks["y"].prediction for each in apply(s, stream[1100:])] for s in (after, shard)
    ]
    assert np.abs(np.subtract(*said)).mean() < 0.1


def test_a_model_with_a_useful_new_feature_takes_over_and_an_undo_brings_the_old_one_back():
    old, new = pipeline(ONE, features=FEW), pipeline(ONE)
    shard = pinned(trained(old))
    unedited = edited(shard, old)
    shard = edited(shard, new)
    assert errors(shard, rows(400, seed=1))[-100:].mean() < 0.8
    assert not outdated(shard)

    shard = edited(shard, old)
    assert not outdated(shard)
    data = rows(20, seed=2)
    assert predictions(shard, data) == pytest.approx(predictions(unedited, data))
    # The successor is parked too, and proves itself again at the next review.
    assert errors(edited(shard, new), rows(200, seed=3))[-50:].mean() < 0.8


def test_a_successor_that_is_worse_never_serves_and_one_that_is_as_good_does():
    rng, noise = random.Random(0), [f"n{n}" for n in range(8)]
    data = [row | {n: rng.random() for n in noise} for row in rows(2400, seed=1)]
    knn, frozen = {"knn": MODELS["knn"]}, {"task": {"drift": "off"}}
    shard = trained(pipeline(knn, **frozen))
    shard = edited(
        shard, pipeline(knn, features=NUMBERS | dict.fromkeys(noise, "number"), **frozen)
    )
    predictions(shard, data)
    assert outdated(shard) == ["knn"]

    shard = edited(trained(pipeline(knn)), pipeline(knn, features=NUMBERS | {"flat": "number"}))
    predictions(shard, [row | {"flat": 1} for row in data] + rows(300, seed=2))
    assert not outdated(shard)


@pytest.mark.parametrize(
    "edit",
    [
        {"models": {"level": MODELS["level"]}},
        {"models": {"m": {"type": "knn"}}},
        {"models": ONE, "task": {"learn": "change"}},
        {"models": {}, "task": {"target": "other"}, "features": FEW},
    ],
)
def test_what_an_edit_removes_comes_back_when_it_is_undone(edit, caplog):
    made = pipeline(ONE)
    shard = trained(made)
    unedited = pinned(edited(shard, made))
    shard = edited(edited(shard, pipeline(**edit)), pipeline(**edit))
    assert caplog.text.count("parked until") == 1
    predictions(shard, [{"a": None, "b": None, "c": None}])
    data = rows(20, seed=2)
    assert predictions(pinned(edited(shard, made)), data) == predictions(unedited, data)


def test_a_champion_that_comes_back_soon_serves_again():
    made = pipeline(ONE)
    shard = edited(trained(made, 2000), pipeline())
    predictions(shard, rows(100, seed=1))
    shard = edited(shard, made)
    predictions(shard, rows(300, seed=2))
    assert shard.view().tasks["y"].champion == "m"


def test_a_pinned_model_that_starts_cold_is_not_served():
    shard = pinned(trained(pipeline(ONE | {"other": ONE["m"]})))
    shard = edited(shard, pipeline({"m": {"type": "knn"}, "other": ONE["m"]}))
    assert {each.model for each in answers(shard, rows(20, seed=1))} == {"other"}


def test_parking_ends_and_that_is_logged_once(monkeypatch, caplog):
    limits, made = {"limits": {"parked": "1h"}}, pipeline(ONE)
    shard = edited(trained(made), pipeline(**limits))
    assert answers(pinned(edited(shard, made)), rows(1))[0].model == "m"
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3601)
    assert answers(pinned(edited(shard, made)), rows(1))[0].model != "m"
    snapshot.dump(shard)
    assert caplog.text.count(f"version {made.version}, since limits.parked has passed") == 1


def mine(folder, name, **others):
    """A pipeline whose model `m` is a mean, of a class with this name."""
    code = f"from river import dummy, stats\nclass {name}(dummy.StatisticRegressor): pass\n"
    (folder / "mine.py").write_text(code + f"def make(): return {name}(stats.Mean())\n")
    return pipeline({"m": {"type": "mine.py:make"}} | others, folder=folder)


def test_a_model_whose_class_has_gone_is_the_only_loss(tmp_path):
    shard, data = trained(mine(tmp_path, "Old", ridge=ONE["m"])), rows(20, seed=2)
    blob, expected = snapshot.dump(shard), predictions(pinned(shard, "ridge"), data)
    made = mine(tmp_path, "New", ridge=ONE["m"])
    with pytest.raises(WouldDiscardState, match=r"models\.m: it cannot be loaded.*Old") as refusal:
        snapshot.load(blob, made)
    assert len(refusal.value.losses) == 1
    assert predictions(pinned(snapshot.load(blob, made, discard=True), "ridge"), data) == expected


def test_a_parked_model_whose_code_has_gone_starts_cold(tmp_path, caplog):
    shard = edited(trained(mine(tmp_path, "Old")), pipeline())
    shard = pinned(edited(shard, mine(tmp_path, "New")))
    assert predictions(shard, [{"a": 1, "y": 5}] * 2)[1] == 5
    assert "what is parked of tasks.y.models.m cannot come back" in caplog.text


def test_what_is_parked_outlives_a_reshard():
    made = pipeline(ONE)
    shard, data = trained(made), rows(20, seed=2)
    _, new = reshard([edited(shard, pipeline())], 2)
    assert predictions(pinned(edited(new, made)), data) == predictions(pinned(shard), data)


def test_a_ninth_parked_version_drops_the_first_and_says_so(caplog):
    shard = trained(made := pipeline(ONE), 10)
    for n in range(9):
        assert "dropping" not in caplog.text
        shard = edited(shard, pipeline(features={f"x{n}": "number"}))
    assert f"dropping parked version {made.version}" in caplog.text


def rooms(order, count):
    """The label is the room's alone."""
    return [{"room": room, "y": 10 * "xyz".index(room)} for room in order * count]


ROOMS = {"models": {"m": {"type": "knn", "k": 1, "window": 3}}, "features": {"room": "category"}}


@pytest.mark.parametrize("change", ["import", "reshard"])
def test_events_that_wait_keep_their_categories_under_another_shards_models(change):
    made = pipeline(**ROOMS, input={"id": "id", "key": "k"}, labels={})
    shard, other = Shard(made), Shard(made, 1)
    stream = late([row | {"k": "ours"} for row in rooms("xyz", 1)], 3)
    apply(shard, records(stream[:3]))
    predictions(other, [row | {"id": f"o{n}", "k": "its"} for n, row in enumerate(rooms("yzx", 2))])
    if change == "import":
        shard.adopt(other)
    else:
        [shard] = reshard([shard, other], 1)
    apply(shard, records(stream[3:]))
    asked = [{"id": room, "k": "ours", "room": room} for room in "xyz"]
    assert predictions(pinned(shard), asked) == [0, 10, 20]


def test_a_parked_model_that_would_mistake_the_categories_does_not_come_back(caplog):
    made, bare = pipeline(**ROOMS), pipeline(features=ROOMS["features"])
    shard, other = Shard(made), Shard(bare)
    predictions(shard, rooms("xyz", 2))
    predictions(other, rooms("yzx", 2))
    shard = edited(shard, bare)
    shard.adopt(other)
    assert answers(pinned(edited(shard, made)), [{"room": "x"}])[0].model != "m"
    assert "number the values of 'room' otherwise" in caplog.text


def test_what_cannot_be_parked_needs_consent(blob):
    with pytest.raises(WouldDiscardState, match=r"(?s)input\.key changed.*--discard-state"):
        snapshot.load(blob, pipeline(MODELS, input={"key": "k"}))


def late(data, delay):
    events = [row | {"id": str(n), "y": None} for n, row in enumerate(data)]
    labels = [Record({"id": str(n), "y": row["y"]}, "labels") for n, row in enumerate(data)]
    pairs = zip(events + [None] * delay, [None] * delay + labels, strict=True)
    return [each for pair in pairs for each in pair if each]


def test_labels_of_events_from_before_an_edit_are_still_learned():
    old, new = pipeline(MODELS, **LATE), pipeline(MODELS, features={"d": "id"} | NUMBERS, **LATE)
    stream, shard = late([row | {"d": "x"} for row in rows(200)], 150), Shard(old)
    apply(shard, records(stream[:200]))
    after, unedited = edited(shard, new), edited(shard, old)
    for each in after, unedited:
        apply(each, records(stream[200:]))
    assert scores(after, "m") == scores(unedited, "m")
    assert trace(after, rows(5, seed=1)) == trace(unedited, rows(5, seed=1))


def test_a_successor_learns_nothing_of_events_that_lack_its_new_column():
    shard = Shard(pipeline(ONE, features=FEW, **LATE))
    stream = late(rows(100), 100)
    apply(shard, records(stream[:60]))
    shard = edited(shard, pipeline(ONE, **LATE))
    apply(shard, records(stream[60:160]))
    assert not shard.tasks["y"].ensemble["m"].challenger.learned
    apply(shard, records(stream[160:162]))
    assert shard.tasks["y"].ensemble["m"].challenger.learned


@pytest.mark.parametrize("seed", range(4))
def test_any_series_of_edits_gives_one_result_however_it_is_batched_or_restored(seed):
    rng, kind = random.Random(seed), ("regression", "classification")[seed % 2]
    kinds = NUMBERS | {"a": {"lags": [1]}, "d": "category", "e": "id"}
    models = {"knn": MODELS["knn"], "tree": MODELS["tree"], "boost": MODELS["boost"]}
    data = rows(420, classes=2 * (seed % 2), seed=seed)
    stream = late([row | {"d": rng.choice("xyz"), "e": rng.choice("uv")} for row in data], 90)

    def version():
        features = dict(rng.sample(sorted(kinds.items()), rng.randint(1, 5)))
        chosen = dict(rng.sample(sorted(models.items()), 2))
        return pipeline(chosen, kind, features, {"blend": True}, **LATE)

    versions, stream = [version() for _ in range(3)], records(stream)
    whole = cut = Shard(versions[0])
    for start in range(0, len(stream), 120):
        made, at = rng.choice(versions), start + rng.randint(1, 119)
        whole, cut = edited(whole, made), edited(cut, made)
        first = apply(cut, stream[start:at])
        cut = edited(cut, made)
        assert first + apply(cut, stream[at : start + 120]) == apply(whole, stream[start:][:120])
        assert not any(each.errors for each in whole.view().tasks["y"].models.values())
    assert whole.view().labels["matched"] == len(data)


def test_an_anomaly_task_and_a_source_come_back():
    plain = {"name": "t", "input": {"key": "k", "time": "t"}, "features": {"a": "number"}}
    plain["tasks"] = {"y": {"kind": "regression"}}
    full = plain | {"sources": {"s": {"on": "k"}}, "features": {"a": "number", "s.v": "number"}}
    full["tasks"] = plain["tasks"] | {"odd": {"kind": "anomaly", "fields": ["a"]}}
    plain, full = Pipeline.from_dict(plain), Pipeline.from_dict(full)
    data = [row | {"k": f"k{n % 4}", "t": 1.7e9 + 60 * n} for n, row in enumerate(rows(3000))]
    shard = Shard(full)
    apply(shard, records([Record({"k": f"k{n}", "v": 7}, "s") for n in range(4)] + data[:2000]))
    shard = edited(shard, plain)
    apply(shard, records(data[2000:2900]))
    shard = edited(shard, full)
    *usual, last, alert = apply(shard, records([*data[2900:-1], data[-1] | {"a": 500}]))
    assert (len(usual), last.tasks["odd"].alert, alert.key) == (99, True, "k3")
    assert shard.view().features["s.v"].missing == 0


def test_a_prediction_names_the_version_of_the_pipeline_that_made_it(tmp_path):
    (tmp_path / "p.toml").write_text('name = "t" # one\n[tasks.y]\nkind = "regression"\n')
    made = Pipeline.load(tmp_path / "p.toml")
    same = Pipeline.from_dict({"name": "t", "tasks": {"y": {"kind": "regression"}}})
    versions = [
        apply(Shard(p), records([{"a": 1, "y": 1}]))[0].pipeline for p in (made, pipeline())
    ]
    assert versions == [same.version, pipeline().version]
    assert len(set(versions)) == 2
