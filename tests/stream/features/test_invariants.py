"""What holds for every kind of feature, with labels at once, late, and for a forecast."""

import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream import snapshot
from tests.shards import answers, apply, preview, records, seen, shard

PAST = {"lags": [1, "3h", "1d"], "changes": [2, "3h"], "means": [3, "5h"]}
KINDS = ("count", "sum", "mean", "least", "greatest", "distinct", "since_last")
OWN = {"a": PAST, "spent": {"aggregate": "sum", "of": "a", "over": "4h"}}
SHARED = {
    "on": "bool",
    "wear": {"order": ["new", "used"]},
    "room": {"type": "category", "recent_labels": True},
    "shop": "id",
    "memo": "text",
    **{kind: {"aggregate": kind, "of": "b", "by": "shop", "over": "6h"} for kind in KINDS},
}
STEPS = [
    {"type": "river.preprocessing.MaxAbsScaler", "fields": ["a"]},
    {"type": "river.feature_extraction.TFIDF", "on": "memo", "ngram_range": [1, 2]},
    {"type": "river.preprocessing.FeatureHasher", "fields": ["room", "shop"]},
    {
        "type": "river.feature_extraction.TargetAgg",
        "by": "shop",
        "how": {"type": "river.stats.Mean"},
    },
]
CALENDAR = {"cycles": ["day"], "calendar": ["hour", "weekday"], "holidays": "NL"}
CASES = {
    "at once": ("regression", {"learn": "change"}, 0),
    "late": ("regression", {}, 7),
    "late classes": ("classification", {"classes": [0, 1, 2]}, 7),
    "forecast": ("regression", {"horizon": "2h", "learn": "change"}, 0),
    "late forecast": ("regression", {"horizon": "2h"}, 7),
}
TIMES = st.none() | st.floats(0, 3e11) | st.integers(1_711_840_000, 1_711_860_000)
every_case = pytest.mark.parametrize(("kind", "task", "delay"), CASES.values(), ids=CASES)


def everything(kind, task, features=OWN | SHARED, steps=STEPS):
    return shard(
        {"m": {"type": "ridge" if kind == "regression" else "logistic"}},
        kind,
        features,
        task | {"history": PAST | {"seasons": ["day", "week"]}},
        input={"key": "k", "time": "t", "id": "id", "timezone": "Europe/Amsterdam"},
        labels={},
        transform=CALENDAR | {"steps": steps, "degree": 2},
    )


def stream(delay, seed=0, count=130):
    """Two keys, some of whose times are out of order, with some values missing."""
    rng, made, labels = random.Random(seed), [], []
    for i in range(count):
        time = 1_711_700_000 + 1800 * i - 7200 * (rng.random() < 0.1)
        values = {"a": rng.random(), "b": rng.randrange(4), "on": rng.random() < 0.5}
        values |= {"wear": rng.choice(["new", "used"]), "room": rng.choice("uvw")}
        values |= {"shop": rng.choice("defgh"), "memo": " ".join(rng.sample(["aa", "bb", "cc"], 2))}
        values = {name: value for name, value in values.items() if rng.random() > 0.05}
        labels.append({"id": str(i), "k": "pq"[i % 2], "y": rng.randrange(3)})
        made.append(labels[i] | values | {"t": time} | ({"y": None} if delay else {}))
        made += labels[i - delay : i - delay + 1] if i >= delay > 0 else []
    return made


@every_case
def test_later_events_and_labels_change_no_earlier_column_or_prediction(kind, task, delay):
    data, other = stream(delay), stream(delay, seed=1)
    cut = next(row for row, each in enumerate(data) if each["id"] == "100") + 1
    changed = data[:cut] + other[cut:]
    if not delay and "horizon" not in task:
        changed[cut - 1] = data[cut - 1] | {"y": 9}
    for observe in (seen, answers):
        before, after = (observe(everything(kind, task), each) for each in (data, changed))
        assert before[:101] == after[:101]
        assert before[101:] != after[101:]


@every_case
def test_batches_snapshots_and_previews_change_nothing(kind, task, delay):
    whole, model, data = everything(kind, task), everything(kind, task), records(stream(delay))
    expected, found, rng, start = seen(whole, data), [], random.Random(0), 0
    while start < len(data):
        end = start + rng.choice([1, 40, 70])
        if "t" in data[start].value:
            said = preview(model, data[start])
            assert apply(snapshot.load(snapshot.dump(model), model.pipeline), [data[start]]) == [
                said
            ]
        found += seen(model, data[start:end])
        model, start = snapshot.load(snapshot.dump(model), model.pipeline), end
    assert found == expected
    assert not model.features.problems() + model.tasks["y"].labels.problems()
    constant = [name for name in found[0].raw if len({x.raw[name] for x in found}) == 1]
    assert all("week)" in name or "3h)" in name for name in constant)


@every_case
def test_a_key_goes_on_as_before_in_the_shard_that_absorbs_it(kind, task, delay):
    ours, theirs = (everything(kind, task, OWN, []) for _ in range(2))
    # With no gaps, since each shard imputes by its own means.
    data = [each | {"t": 1_711_700_000 + 1800 * i, "a": i % 7} for i, each in enumerate(stream(0))]
    for model, key in (ours, "p"), (theirs, "q"):
        seen(model, [each for each in data if each["k"] == key])
    ours.features.absorb(theirs.features)
    ours.tasks["y"].labels.absorb(theirs.tasks["y"].labels, range(3 * ("classes" in task)))
    [found], [expected] = (
        seen(model, [{"id": "x", "k": "q", "t": 1_711_700_000 + 1800 * 131, "a": 0.5, "y": 1}])
        for model in (ours, theirs)
    )
    assert {n: v for n, v in found.raw.items() if "week)" not in n} == {
        n: v for n, v in expected.raw.items() if "week)" not in n
    }


def test_absorbed_last_labels_keep_their_classes():
    ours, theirs = (shard(kind="classification", input={"key": "k"}) for _ in range(2))
    answers(ours, [{"k": "p", "a": 1, "y": y} for y in ("cold", "hot")])
    answers(theirs, [{"k": "q", "a": 1, "y": y} for y in ("hot", "cold")])
    ours.tasks["y"].labels.absorb(theirs.tasks["y"].labels, [1, 0])
    assert [x.prediction for x in answers(ours, [{"k": k, "a": 1} for k in "pq"])] == [
        "hot",
        "cold",
    ]


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.lists(st.tuples(TIMES, st.none() | st.floats(), st.text(max_size=9)), max_size=30))
def test_no_time_value_or_text_gives_a_column_that_is_not_finite(events):
    data = [
        {"id": str(i), "t": time, "a": value, "b": value, "y": value, "shop": text, "memo": text}
        for i, (time, value, text) in enumerate(events)
    ]
    for x in seen(everything("regression", {"learn": "change"}), data):
        assert all(map(math.isfinite, [*x.scaled.values(), *(x.raw[n] for n in KINDS)]))
