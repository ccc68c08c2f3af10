import numpy as np

from headrace.stream.features.frame import RAW, Frame
from tests.shards import shard


def forecasting(horizon):
    features = {"sky.sun": {"lags": [1]}, "sky.kind": "category", "sky.station": "id"}
    sources = {"sky": {"time": "t", "for": "valid", "max_age": "1d"}}
    task = {"horizon": horizon}
    return shard(features=features, task=task, input={"time": "t"}, sources=sources)


def test_a_task_sees_the_columns_of_its_own_horizon_whatever_others_there_are():
    several = forecasting(["1h", "6h"])
    own, same = (
        next(task.labels.layout for task in each.tasks.values() if task.spec.horizon == 21_600)
        for each in (several, forecasting(["2h", "6h", "1d"]))
    )
    assert own.fingerprint == same.fingerprint
    assert own.names[:4] == ["sky.sun", "sky.sun@6h", "lag(sky.sun, 1)", "lag(sky.sun@6h, 1)"]

    wide = several.features.layout
    numbers = np.tile(np.arange(len(wide.names), dtype=float), (1, 3, 1))
    texts, tokens = np.array([wide.categories], object), np.array([list(wide.hashed)], object)
    frame = Frame(wide, *np.zeros((3, 1)), numbers, texts, np.zeros(texts.shape), tokens)
    narrow = frame.narrowed(own)
    assert [wide.names[int(n)] for n in narrow.numbers[0, RAW]] == own.names[:4]
    assert narrow.categories.tolist() == [["sky.kind", "sky.kind@6h"]]
    assert narrow.tokens.tolist() == [["sky.station", "sky.station@6h"]]
