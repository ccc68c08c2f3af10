import math

import numpy as np
import pytest

from headrace.stream import snapshot
from headrace.stream.errors import PipelineError
from tests.shards import answers, pinned, pipeline, predictions, preview, records, rows, shard

MODELS = [{"type": "knn"}, {"type": "ridge"}, {"type": "ridge", "solver": "exact"}]
SIZES = 1, 2**20


def scaled(model, learn="change"):
    task = {"learn": learn, "drift": "off", "history": {"changes": [1], "means": [10]}}
    keyed = {"key": "k", "believe": [1]}
    return pinned(shard({"m": model | {"scale_by_key": True}}, task=task, input=keyed))


def stream(size):
    return [
        row | {"k": i % 2, "y": (5 + math.sin(i / 9) + row["a"]) * (size if i % 2 else 1)}
        for i, row in enumerate(rows(400))
    ]


@pytest.mark.parametrize("learn", ["value", "change"])
@pytest.mark.parametrize("model", MODELS)
def test_the_size_of_a_key_changes_nothing_for_the_others(model, learn):
    alike, apart = (np.array(predictions(scaled(model, learn), stream(n))[300:]) for n in SIZES)
    assert apart[::2] == pytest.approx(alike[::2], abs=0.01)
    assert apart[1::2] / SIZES[1] == pytest.approx(alike[1::2], abs=0.01)
    # The last label has an MAE of about 1.1.
    assert abs(alike - [row["y"] for row in stream(1)[300:]]).mean() < 0.7


@pytest.mark.parametrize("model", MODELS)
def test_batches_previews_and_snapshots_change_no_prediction(model):
    data, learner, said = stream(1000)[:120], scaled(model), []
    for start in range(0, len(data), 15):
        asked = preview(learner, *records([data[start] | {"y": None}])).tasks["y"]
        said += answers(learner, data[start : start + 15])
        assert asked == said[start]
        learner = snapshot.load(snapshot.dump(learner), learner.pipeline)
    assert said == answers(scaled(model), data)


def test_classes_have_no_size():
    with pytest.raises(PipelineError, match="scale_by_key is for regression"):
        pipeline({"m": {"type": "knn", "scale_by_key": True}}, kind="classification")
