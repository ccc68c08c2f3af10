"""Models run ahead of the reviews, and nothing shows it."""

import random

import pytest

from tests.shards import apply, records, shard

PICKY = """
from river import linear_model

class Picky(linear_model.LogisticRegression):
    def learn_one(self, x, y):
        if x["a"] > 1.5:
            raise ValueError("too large")
        super().learn_one(x, y)
"""


def flipping(delay):
    """The rule is reversed twice, and labels come `delay` events late."""
    rng, data, labels = random.Random(0), [], []
    for n in range(2400):
        event = {"id": n, "k": f"k{n % 3}", "t": 1e9 + n, "a": rng.gauss(0, 1)}
        labels.append({"id": n, "y": (event["a"] > 0) == (n // 800 == 1)})
        data += [event, *labels[-delay - 1 : -delay]] if delay else [event | labels[-1]]
    return records(data)


@pytest.mark.parametrize(("delay", "balance"), [(0, {"balance": "oversample"}), (3, {})])
def test_swaps_and_failures_do_not_depend_on_batches(tmp_path, delay, balance):
    (tmp_path / "picky.py").write_text(PICKY)
    picky = {"type": "picky.py:Picky"}
    models = {"m": picky, "own": picky | {"per_key": True}, "tree": {"type": "hoeffding_tree"}}
    tables = {"input": {"id": "id", "key": "k", "time": "t"}} | ({"labels": {}} if delay else {})
    data, seen = flipping(delay), []
    for size in (len(data), 13):
        model = shard(models, "classification", {"a": "number"}, balance, tmp_path, **tables)
        outputs = [apply(model, data[at : at + size]) for at in range(0, len(data), size)]
        task = model.tasks["y"]
        statuses = {name: each.status.state() for name, each in task.ensemble.items()}
        seen.append(([each for part in outputs for each in part], statuses, task.selector.marks))
    assert seen[0] == seen[1]
    _, statuses, marks = seen[0]
    assert ("replaced", "m") in [mark[:2] for mark in marks]
    assert statuses["m"]["errors"] > 100 < statuses["own"]["errors"]
