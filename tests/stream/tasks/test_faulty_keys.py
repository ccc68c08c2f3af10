"""One device's run of wild labels, as the other devices see it."""

import numpy as np
import pytest

from tests.shards import predictions, rows, scores, shard

MODELS = {"exact": {"type": "ridge", "solver": "exact"}, "sgd": {"type": "ridge"}}
HISTORY = {"history": {"lags": [1], "means": [10]}}


@pytest.mark.parametrize(
    "task",
    [{}, HISTORY | {"learn": "change"}, HISTORY | {"horizon": "3m"}],
    ids=["plain", "change", "forecast"],
)
def test_the_other_keys_are_served_as_well_as_without_it(task):
    def error(wild):
        data = [
            row | {"key": "pqr"[i % 3], "t": 1.7e9 + 60 * i} for i, row in enumerate(rows(1200))
        ]
        for row in data[450:750:3]:
            row["y"] += wild
        model = shard(MODELS, task=task | {"blend": True}, input={"key": "key", "time": "t"})
        served, ahead = predictions(model, data), 3 * ("horizon" in task)
        others = [n for n in range(450, 1190) if n % 3]
        return np.mean([abs(served[n] - data[n + ahead]["y"]) for n in others]), model

    (hurt, model), (usual, _) = error(4e6), error(0)
    assert hurt < 1.05 * usual
    assert "the key 'p' has labels such as 4e+06" in model.problems()[0]
    assert scores(model)["mae"] > 1e3
