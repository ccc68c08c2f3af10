import numpy as np
import pytest

from headrace.stream.features.strays import Strays
from tests.shards import pinned, predictions, seen, shard

HISTORY = {"lags": [1], "changes": [1, 2], "means": [10, 100]}


def swinging(count):
    """Two keys whose labels each tend to undo the last, which only their history tells."""
    rng, y = np.random.default_rng(0), np.zeros(count)
    for i in range(2, count):
        y[i] = -0.8 * y[i - 2] + rng.normal()
    return [{"key": "pq"[i % 2], "time": 60 * i, "y": each} for i, each in enumerate(y.tolist())]


@pytest.mark.parametrize("learn", ["value", "change"])
@pytest.mark.parametrize(
    ("model", "faults"),
    [({"solver": "exact"}, 1), ({"solver": "exact", "huber": 3}, 8), ({"stop_after": 250}, 8)],
    ids=["exact", "huber", "sgd"],
)
def test_one_keys_wild_labels_leave_history_of_use_to_another(learn, model, faults):
    def error(wild):
        data = swinging(1200)
        for row in data[300 : 300 + 2 * faults : 2]:
            row["y"] += wild
        models = {"m": {"type": "ridge"} | model}
        task = {"learn": learn, "drift": "off", "history": HISTORY}
        learner = pinned(shard(models, features={}, task=task, input={"key": "key"}))
        served = np.array(predictions(learner, data)[601::2])
        return abs(served - [row["y"] for row in data[601::2]]).mean()

    # Each wild label pulls a model that learns it, by as much as `huber` allows.
    assert error(4e9) < (1.2 if "huber" in model else 1.05) * error(0)


def test_no_column_shows_a_stray_and_all_follow_a_key_that_has_moved():
    data = swinging(400)
    data[100]["y"] = 1e6
    for row in data[200::2]:
        row["y"] += 1e6
    task = {"learn": "change", "history": HISTORY | {"lags": [1, "10m"]}}
    columns = seen(shard(features={}, task=task, input={"key": "key", "time": "time"}), data)
    assert max(abs(value) for x in columns[:220] for value in x.raw.values()) < 20
    assert columns[224].raw["label lag(y, 1)"] == data[222]["y"]


@pytest.mark.parametrize("own", [False, True])
def test_it_does_not_matter_how_labels_are_batched(own):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(600) < 0.2, np.nan, rng.standard_cauchy(600) ** 5)
    keys, last = rng.choice(["p", "q", "r"], 600).tolist(), rng.normal(size=600)

    sound = np.zeros(600, bool)

    def run(size):
        strays, parts = Strays(), [slice(n, n + size) for n in range(0, 600, size)]
        return np.hstack([strays.run(keys[at], y[at], last[at], own, sound[at]) for at in parts])

    assert (run(1)[1] != last).any()
    for size in (7, 600):
        np.testing.assert_array_equal(run(size), run(1))
