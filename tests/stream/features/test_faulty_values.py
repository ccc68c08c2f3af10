"""One device's wild readings of a feature, as the other devices see them."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream import snapshot
from headrace.stream.events.decoder import Decoder
from tests.shards import NUMBERS, apply, predictions, records, rows, seen, shard

MODELS = {"exact": {"type": "ridge", "solver": "exact"}, "knn": {"type": "knn"}}
KEYED = {"input": {"key": "key"}}


def fleet(count, keys="pqrstu"):
    return [row | {"key": keys[n % len(keys)]} for n, row in enumerate(rows(count))]


@pytest.mark.parametrize("wild", [lambda: 65535, lambda: random.uniform(1e3, 6e4)])
def test_the_other_keys_are_served_as_well_as_without_them(wild):
    def error(data):
        features = NUMBERS | {"a": {"type": "number", "changes": [1]}}
        model = shard(MODELS, features=features, **KEYED)
        served = predictions(model, data)
        return np.mean([abs(served[n] - data[n]["y"]) for n in range(600, 1500) if n % 6]), model

    random.seed(0)
    (usual, _), data = error(fleet(1500)), fleet(1500)
    for row in data[600:1200:6]:
        row["a"] = wild()
    hurt, model = error(data)
    assert hurt < 1.1 * usual
    assert "the key 'p' has values of 'a' such as" in model.problems()[0]
    apply(model, records(fleet(2600)[1500:]))
    assert not model.problems()


@pytest.mark.parametrize("key", "pt")
def test_a_key_that_is_stuck_from_the_start_flattens_nothing(key):
    data = [row | {"a": 65535} if row["key"] == key else row for row in fleet(300)]
    model = shard(**KEYED)
    assert np.std([x.scaled["a"] for x in seen(model, data)[-59::6]]) > 0.5
    assert f"the key {key!r} has values of 'a' such as 65535" in model.problems()[0]


@pytest.mark.parametrize("field", ["a", "y"])
def test_a_lasting_fault_is_reported_until_an_edit_lists_its_key(field):
    model, data = shard(**KEYED), fleet(2400, "78")
    for row in data[400::2]:
        row[field] = 1e6 * (9 + row[field])
    apply(model, records(data[:2000]))
    assert "list the key in input.believe" in model.problems()[0]
    edited = shard(input={"key": "key", "believe": [7]}).pipeline
    model = snapshot.load(snapshot.dump(model), edited)
    assert not model.problems()
    apply(model, records(data)[2000:])
    assert not any("believe" in each for each in model.problems())


def test_the_first_few_are_the_end_of_the_range_and_the_rest_are_missing():
    model, data = shard(**KEYED), fleet(300)
    apply(model, records(data))
    values = [*[1e6] * 7, 0.5, -1e6]
    raw = [x.raw["a"] for x in seen(model, [data[0] | {"a": a} for a in values])]
    low, high = (end(row["a"] for row in data) for end in (min, max))
    assert raw == [*[high] * 5, *[pytest.approx(0, abs=0.2)] * 2, 0.5, low]


@pytest.mark.parametrize(("keys", "wild"), [("p", "p"), ("pq", "rs"), ("pqrs", "pqr")])
def test_a_lone_key_new_keys_and_most_keys_at_once_are_believed(keys, wild):
    model, data = shard(**KEYED), fleet(300, keys)
    apply(model, records(data))
    assert seen(model, [data[0] | {"key": key, "a": 1e6} for key in wild])[-1].raw["a"] == 1e6


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 300))
def test_batches_snapshots_and_previews_change_nothing(seed, size):
    rng, data = random.Random(seed), fleet(400)
    for n, row in enumerate(data[200 * (seed % 2) :]):
        row["key"] = rng.choice("pqrstuvwxyz"[: 6 + n // 30])
        row["a"] = rng.choice([None, row["a"], row["a"], rng.paretovariate(0.1) % 1e30])
    events = records(data)
    whole, parts = shard(MODELS, **KEYED), shard(MODELS, **KEYED)
    expected, decoder = apply(whole, events), Decoder(whole.pipeline)
    for at in range(0, len(events), size):
        assert parts.predict(decoder.decode(events[at : at + 1])) == expected[at : at + 1]
        assert apply(parts, events[at : at + size]) == expected[at : at + size]
        if at % (20 * size) == 0 or size > 20:
            parts = snapshot.load(snapshot.dump(parts), parts.pipeline)
    assert parts.features.faulty.state() == whole.features.faulty.state()
