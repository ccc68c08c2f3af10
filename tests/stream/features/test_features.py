import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import preprocessing

from headrace.stream.errors import PipelineError
from tests.shards import NUMBERS, answers, pinned, predictions, rows, seen, shard


@pytest.mark.parametrize(
    ("scaling", "scaler"),
    [("standard", preprocessing.StandardScaler), ("minmax", preprocessing.MinMaxScaler)],
)
def test_scaling_is_rivers_before_it_has_seen_the_event(scaling, scaler):
    data, reference = rows(200), scaler()
    for i, x in enumerate(seen(shard(transform={"scaling": scaling}), data)):
        raw = {name: data[i][name] for name in NUMBERS}
        if i > 1:
            expected = {n: min(max(v, -4), 4) for n, v in reference.transform_one(raw).items()}
            assert x.scaled == pytest.approx(expected)
        assert x.raw == raw
        reference.learn_one(raw)


def test_missing_values_take_the_running_mean_and_mode_and_are_counted():
    model = shard(features={"t": "number", "room": "category"})
    data = [
        {"t": 1, "room": "x"},
        {"t": 2, "room": "z"},
        {"t": 6, "room": "z"},
        {"t": math.nan, "y": 1},
    ]
    last = seen(model, data)[-1]
    assert last.raw == {"t": 3, "room": "z"}
    assert last.scaled == {"t": 0, "room=z": 1}
    assert [field.missing for field in model.view().features.values()] == [1, 1]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.none() | st.floats() | st.floats(-1e-300, 1e-300), max_size=40))
def test_nothing_but_finite_numbers_reaches_a_model(values):
    features = {"t": {"changes": [1], "means": [3]}}
    model = shard(
        {"r": {"type": "ridge"}, "k": {"type": "knn"}, "t": {"type": "hoeffding_tree"}},
        features=features,
        transform={"degree": 3},
    )
    inputs = seen(model, [{"t": value, "y": value} for value in values])
    assert all(np.isfinite([*form.values()]).all() for x in inputs for form in vars(x).values())
    assert not any(each.errors for each in model.view().tasks["y"].models.values())


def test_one_absurd_reading_does_not_flatten_a_feature():
    data = rows(2000)
    data[1000]["a"] = 1e12
    assert np.std([x.scaled["a"] for x in seen(shard(), data)[-500:]]) > 0.5


def test_bools_are_never_scaled_and_ordinals_are_ranks():
    features = {"on": "bool", "wear": {"order": ["new", "used", "clogged"]}}
    data = [{"on": i % 2 == 1, "wear": ["new", "used", "clogged"][i % 3]} for i in range(12)]
    inputs = seen(shard(features=features), data)
    assert [x.scaled["on"] for x in inputs] == [0, 1] * 6
    assert [x.raw["wear"] for x in inputs] == [0, 1, 2] * 4


def test_categories_past_the_limit_share_one_value():
    model = shard(features={"room": "category"}, limits={"categories": 3})
    inputs = seen(model, [{"room": f"r{i}"} for i in range(100)] + [{"room": "r1"}])
    assert [x.raw["room"] for x in (inputs[2], inputs[3], inputs[-1])] == ["r2", "(other)", "r1"]
    assert len(model.view().features["room"].counts) == 4


def test_rounded_numbers_stay_within_a_sixteenth_of_a_deviation():
    inputs = seen(shard(), rows(500))[100:]
    assert max(abs(x.rounded["b"] - x.raw["b"]) for x in inputs) <= 12 / 16
    assert len({x.rounded["b"] for x in inputs}) < 100


def test_polynomial_terms_are_products_of_scaled_features():
    x = seen(shard(transform={"degree": 3, "interactions": True}), rows(20))[-1].scaled
    assert len(x) == 3 + 6 + 3
    assert (x["a×a×a"], x["b×c"]) == pytest.approx((x["a"] ** 3, x["b"] * x["c"]))


def test_too_many_terms_are_refused():
    with pytest.raises(PipelineError, match=r"limits\.features"):
        shard(features={f"f{j}": "number" for j in range(1000)}, transform={"interactions": True})


def test_cycles_repeat_with_their_period():
    model = shard(features={}, input={"time": "t"}, transform={"cycles": ["day", "week"]})
    six, week_later = seen(model, [{"t": "2024-03-01T06:00:00Z"}, {"t": "2024-03-08T06:00:00Z"}])
    assert (six.scaled["sin(day)"], six.scaled["cos(day)"]) == pytest.approx((1, 0), abs=1e-9)
    assert six.scaled == pytest.approx(week_later.scaled, abs=1e-9)


def test_history_is_kept_for_each_key_as_pandas_computes_it():
    history = {"lags": [1, 3], "changes": [2], "means": [4]}
    data = [row | {"k": "abc"[i * i % 5 % 3]} for i, row in enumerate(rows(120))]
    model = shard(features={"a": history}, task={"history": history}, input={"key": "k"})
    ours = pd.DataFrame([x.raw for x in seen(model, data)])
    table = pd.DataFrame(data)
    a, known = table.groupby("k").a, table.groupby("k").y.shift(1).groupby(table.k)
    expected = {
        "lag(a, 3)": a.shift(3),
        "change(a, 2)": a.diff(2),
        "mean(a, 4)": a.transform(lambda s: s.rolling(4).mean()),
        "label lag(y, 1)": known.shift(0),
        "label lag(y, 3)": known.shift(2),
        "label change(y, 2)": known.diff(2),
        "label mean(y, 4)": known.transform(lambda s: s.rolling(4).mean()),
    }
    for name, column in expected.items():
        assert ours[name][40:].tolist() == pytest.approx(column[40:].tolist()), name


def test_a_function_and_a_river_transformer_add_columns(tmp_path):
    (tmp_path / "mine.py").write_text("def ratio(x, by):\n    return {'r': by * x['a'] / x['b']}\n")
    steps = [
        {"type": "mine.py:ratio", "by": 10},
        {"type": "river.preprocessing.MaxAbsScaler", "fields": ["b"]},
    ]
    model = shard(transform={"steps": steps}, folder=tmp_path)
    _, second, third = seen(model, [{"a": 1, "b": 8}, {"a": 3, "b": 2}, {"a": 1, "b": 0}])
    assert (second.raw["ratio.r"], second.raw["MaxAbsScaler.b"]) == (15, 0.25)
    assert third.raw["ratio.r"] == (1.25 + 15) / 2
    assert "ZeroDivisionError" in model.problems()[0]


def test_the_idlest_key_leaves_at_the_limit():
    model = shard(features={"a": {"lags": [1]}}, input={"key": "k"}, limits={"keys": 2})
    pinned(model, "last_label")
    made = answers(model, [{"k": k, "a": 0, "y": i} for i, k in enumerate("abacab")])
    said = [each.prediction if each.model == "last_label" else None for each in made]
    assert said == [None, None, 0, None, 2, None]
    assert (model.view().keys, model.view().evicted_keys) == (2, 2)
    assert set(model.features.operators["history"].pasts.places) == {"a", "b"}


def test_a_shift_in_one_feature_is_marked_as_its_drift():
    model = shard()
    predictions(model, rows(4000) + [row | {"b": row["b"] + 30} for row in rows(2000, seed=1)])
    marks = model.view().marks
    assert {mark.subject for mark in marks} == {"b"}
    assert 4000 < marks[0].event < 5000
