"""Invariants, on a pipeline that uses nearly everything."""

import functools
import itertools
import random

import msgspec
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from headrace.producers.fleet import Fleet, with_late_labels
from headrace.stream import snapshot, wire
from headrace.stream.events import payload
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Prediction, Record
from headrace.stream.shard import Shard
from tests.shards import apply, command, preview, records, rows, shard

KNN, TREE = {"type": "knn", "window": 50}, {"type": "hoeffding_tree", "grace_period": 20}
EVERYTHING = {
    "name": "everything",
    "input": {"key": "unit", "time": "time", "id": "id"},
    "labels": {"wait": "2h"},
    "features": {
        "outdoor_temp": {"changes": [1], "means": [3]},
        "indoor_temp": "number",
        "humidity": "number",
        "window_open": "bool",
        "room": "category",
    },
    "transform": {
        "cycles": ["day"],
        "degree": 2,
        "steps": [{"type": "river.preprocessing.MaxAbsScaler"}],
    },
    "tasks": {
        "beta": {
            **{"kind": "regression", "blend": True, "interval": 0.9, "learn": "change"},
            "history": {"changes": [1], "means": [4]},
            "models": {
                "level": {"type": "smoothing", "rate": [0.1, 0.5]},
                "knn": KNN | {"dimensions": 4},
                "tree": TREE,
                "sgd": {"type": "ridge", "per_key": True},
                "exact": {"type": "ridge", "solver": "exact", "stop_after": 150},
            },
        },
        "override": {
            **{"kind": "classification", "threshold": "f1", "balance": "oversample"},
            "models": {"knn": KNN, "logistic": {"type": "logistic"}},
        },
        "mode": {
            **{"kind": "classification", "blend": True},
            "models": {"knn": KNN, "tree": TREE, "logistic": {"type": "logistic"}},
        },
        "soon": {
            **{"kind": "regression", "target": "indoor_temp", "horizon": "15m"},
            "history": {"lags": [1]},
            "models": {"knn": KNN, "pa": {"type": "river.linear_model.PARegressor"}},
        },
    },
}
PIPELINE = Pipeline.from_dict(EVERYTHING)
quick = settings(derandomize=True, max_examples=5, deadline=None, phases=[Phase.generate])


def stream(seed=1, events=250):
    pairs = with_late_labels(Fleet(units=3, seed=seed).readings(events), 7)
    made = [
        Record(msgspec.json.encode(value), source, offset=i)
        for i, (source, value) in enumerate(pairs)
    ]
    made[100:100] = [
        Record(b"{", offset=-1),
        command("freeze", "mode"),
        command("promote", "beta", "knn"),
    ]
    made[200:200] = [command("thaw")]
    return made


STREAM = stream()
cuts = st.lists(st.integers(0, len(STREAM)), min_size=1, max_size=4).map(sorted)


@functools.cache
def undisturbed():
    whole = Shard(PIPELINE)
    return apply(whole, STREAM), msgspec.json.encode(look(whole))


def look(model):
    view = model.view(detail=True)
    for task in view.tasks.values():
        for each in task.models.values():
            assert not each.errors, each.last_error
            each.size = None
    return view


@quick
@given(cuts, st.booleans())
def test_batches_looks_and_snapshots_change_nothing(cuts, crash):
    model, outputs = Shard(PIPELINE), []
    for start, stop in itertools.pairwise([0, *cuts, len(STREAM)]):
        outputs += apply(model, STREAM[start:stop])
        model.view()
        model = snapshot.load(snapshot.dump(model), PIPELINE) if crash else model
    assert (outputs, msgspec.json.encode(look(model))) == undisturbed()


@quick
@given(st.integers(1, len(STREAM) - 1), st.integers(2, 100))
def test_no_prediction_changes_when_later_events_or_labels_do(cut, seed):
    count = len(apply(Shard(PIPELINE), STREAM[:cut]))
    other = apply(Shard(PIPELINE), STREAM[:cut] + stream(seed)[cut:])
    assert other[:count] == undisturbed()[0][:count]


@quick
@given(st.integers(0, 199), st.floats(-1e6, 1e6), st.sampled_from(["cool", "new"]))
def test_no_prediction_depends_on_its_own_label(at, beta, mode):
    data = list(Fleet(units=3).readings(at + 1))
    changed = [*data[:-1], data[-1] | {"beta": beta, "mode": mode}]
    assert apply(Shard(PIPELINE), records(data)) == apply(Shard(PIPELINE), records(changed))


def test_a_preview_is_what_the_stream_gives_and_changes_nothing():
    model, outputs = Shard(PIPELINE), []
    stranger = Record(
        {"unit": "new", "room": "attic", "humidity": 1e9, "time": 4e9, "indoor_temp": 1}
    )
    for record in STREAM:
        preview(model, stranger)
        expected = preview(model, record) if record.source == "events" else None
        outputs += apply(model, [record])
        assert expected is None or expected == outputs[-1]
    assert (outputs, msgspec.json.encode(look(model))) == undisturbed()


def test_a_prediction_has_the_contracts_shape():
    model = shard(kind="classification", input={"key": "k", "time": "t"})
    event = {"k": "unit-3", "t": "2022-01-01T01:00:00+01:00", "a": 1, "y": False}
    outputs = apply(model, records([event | {"y": True}, event, event]))
    assert isinstance(outputs[0], Prediction)
    assert msgspec.json.decode(wire.encode(outputs[0]))["tasks"]["y"]["prediction"] is None
    assert msgspec.json.decode(wire.encode(outputs[2])) == {
        **{"id": "2", "key": "unit-3", "time": "2022-01-01T00:00:00Z", "partition": 0, "offset": 2},
        "tasks": {
            "y": {
                "prediction": False,
                "model": "last_label",
                "probabilities": pytest.approx({"false": 1, "true": 0}, abs=0.02),
            }
        },
        "pipeline": model.pipeline.version,
    }


def test_a_rejection_holds_the_whole_record():
    [rejection] = apply(shard(), [Record(b"\xff\x00", key=b"k", offset=4)])
    sent = msgspec.json.decode(wire.encode(rejection))
    assert (sent["value_base64"], sent["key"], sent["offset"], sent["kind"]) == (
        "/wA=",
        "k",
        4,
        "json",
    )


def test_a_field_that_no_record_has_is_said_with_the_nearest_name():
    model = shard(features={"a": "number", "humidty": "number", "b": "number"})
    apply(model, records([row | {"humidity": 1, "b": None} for row in rows(100)]))
    assert model.problems() == [
        "the feature 'humidty' is in none of the records so far; did you mean 'humidity'?"
    ]


def test_time_is_reported_for_each_model_when_there_is_a_timer():
    ticks = itertools.count()
    model = Shard(PIPELINE, timer=lambda: next(ticks))
    assert apply(model, STREAM) == undisturbed()[0]
    assert model.view().tasks["beta"].models["tree"].seconds > 0


@pytest.mark.parametrize("delay", [0, 30])
def test_drifts_and_replacements_do_not_depend_on_batches(tmp_path, delay):
    (tmp_path / "mine.py").write_text(
        "from river.linear_model import BayesianLinearRegression as Base\n"
        "class Flaky(Base):\n"
        "    def predict_one(self, x):\n"
        "        return 1 / 0 if self._eta_arr[0] % 1 < 0.1 else super().predict_one(x)\n"
    )
    models = {"knn": KNN, "flaky": {"type": "mine.py:Flaky"}, "tree": TREE}
    settings = {"input": {"id": "id"}, "labels": {}, "task": {"blend": True}, "folder": tmp_path}
    data = [r | {"id": str(i), "y": r["y"] * (-1) ** (i // 400)} for i, r in enumerate(rows(1200))]
    if delay:
        late = [None] * delay + [{"id": row["id"], "y": row["y"]} for row in data]
        pairs = zip([row | {"y": None} for row in data], late, strict=False)
        data = [each for pair in pairs for each in pair if each]
    whole, single = shard(models, **settings), shard(models, **settings)
    expected = [output for record in records(data) for output in apply(single, [record])]
    assert apply(whole, records(data)) == expected
    view = whole.view().tasks["y"]
    assert view == single.view().tasks["y"]
    assert ("replaced", "flaky") in [(mark.kind, mark.subject) for mark in view.marks]
    assert view.models["flaky"].errors > 50


def test_a_stray_byte_does_not_make_features_seem_absent():
    model = shard(features={"a": "number", "gone": "number"})
    apply(model, [Record(b'{"a": 1, "y": 2, "caf\xe9": "B\xfcro"}')] * 100)
    assert model.problems() == ["the feature 'gone' is in none of the records so far"]
    assert snapshot.load(snapshot.dump(model), model.pipeline).problems() == model.problems()


def test_a_record_is_parsed_once_even_while_a_feature_is_absent(monkeypatch):
    parsed = []
    monkeypatch.setattr(payload, "loads", lambda value, _: parsed.append(value) or {"a": 1})
    apply(shard(features={"a": "number", "gone": "number"}), [Record(b'{"a": 1}')] * 300)
    assert len(parsed) == 300


@quick
@given(st.integers(0, 1000), st.integers(1, 40))
def test_limits_bite_at_the_same_record_however_records_are_batched(seed, size):
    rng, data = random.Random(seed), []
    for i, row in enumerate(rows(300)):
        row |= {"id": i, "k": rng.randint(0, 2 + i // 30), "y": rng.randint(0, 1 + i // 60)}
        late = {"id": rng.randint(i - 20, i + 3), "k": rng.randint(0, 40), "y": row["y"]}
        data += [row] if i % 3 else [row | {"y": None}, late]
    models = {"knn": KNN, "own": {"type": "logistic", "per_key": True}}
    tables = {
        **{"input": {"id": "id", "key": "k"}, "labels": {}, "features": {"a": {"lags": [1]}}},
        "limits": {"keys": 5, "model_keys": 2, "classes": 4, "waiting": 4},
        "task": {"history": {"lags": [1]}, "blend": True, "threshold": "f1"},
    }
    whole, cut = (shard(models, "classification", **tables) for _ in range(2))
    data = records(data)
    outputs = [
        each for at in range(0, len(data), size) for each in apply(cut, data[at : at + size])
    ]
    assert (outputs, look(cut)) == (apply(whole, data), look(whole))
    view = whole.view()
    assert view.evicted_keys and view.rejected["classes"] and view.labels["overflow"]
