import numpy as np
import pandas as pd
import pytest

from benchmarks.payments import payments
from headrace.stream.events.values import Values
from headrace.stream.pipeline.infer.column import Column
from headrace.stream.pipeline.infer.events import event_features
from headrace.stream.pipeline.infer.open_types import open_type
from headrace.stream.pipeline.infer.sample import take_sample
from headrace.stream.pipeline.infer.survey import Choices, Survey
from headrace.stream.records import Record


def drafted(table, **choices):
    records = map(Record, table.astype({"time": str}).to_dict("records"))
    return event_features(Survey(take_sample(records, ["fraud"]), Choices(["fraud"], **choices)))


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("shop", [f"s{i % 300}" for i in range(600)], "id"),
        ("shop_id", [i % 300 for i in range(600)], "id"),
        ("shop", [f"The Corner Shop {i % 70}" for i in range(600)], "id"),
        ("memo", [f"paid bill {i} by card" for i in range(600)], "text"),
        ("memo", [f"paid bill {i} " * 40 for i in range(600)], "text"),
        ("shop", [f"s{i % 20}" for i in range(600)], None),
        ("receipt", [f"r{i}" for i in range(600)], None),
        ("amount", [i % 300 for i in range(600)], None),
        ("price", [f"${i % 300}.50" for i in range(600)], None),
    ],
)
def test_columns_with_many_values_are_ids_or_text_if_they_can_teach(name, cells, expected):
    assert open_type(Column(name, cells, Values())) == expected


def test_bursts_on_a_card_get_aggregates_and_chance_gets_none():
    table = payments(4000, 40).drop(columns="memo")
    features = drafted(table, key="card")
    assert features.pop("card") == "id"
    assert features.pop("merchant") == {"type": "category", "recent_labels": True}
    assert {(each["by"], each["over"]) for each in features.values()} == {("card", "10m")}
    table["fraud"] = np.random.default_rng(0).permutation(table["fraud"])
    assert drafted(table, key="card").keys() == {"card", "merchant"}


def test_readings_on_a_schedule_get_nothing():
    table = payments(500, 5).assign(time=pd.date_range("2024-01-01", periods=500, freq="h"))
    assert drafted(table[["time", "merchant", "fraud"]]) == {}
