import pytest

from headrace.stream import catalogue
from tests.shards import NUMBERS, pipeline, rows, scores
from tests.stream.models.invariants import check

SETTINGS = {
    "regression": [({"huber": 1.0}, {"learn": "change"}), ({"per_key": True, "huber": 2.0}, {})],
    "classification": [
        ({}, {"balance": each}) for each in ("weights", "oversample", "undersample")
    ],
}
CASES = [
    (kind, {"type": type_} | model, task)
    for type_, entry in catalogue.MODELS.items()
    for kind, own in SETTINGS.items()
    if catalogue.load(entry).family in (None, kind)
    for model, task in [({}, {}), ({"per_key": True, "stop_after": 30}, {}), *own]
]


@pytest.mark.parametrize(("kind", "model", "task"), CASES, ids=str)
def test_every_model_in_the_catalogue_keeps_the_invariants(kind, model, task):
    data = rows(200, classes=3 * (kind == "classification"))
    data = [row | {"k": i % 3, "room": "xyz"[i * i % 7 % 3]} for i, row in enumerate(data)]
    features = NUMBERS | {"room": "category"}
    shard = check(pipeline({"m": model}, kind, features, task, input={"key": "k"}), data)
    assert scores(shard, "m")["n"] > 180
