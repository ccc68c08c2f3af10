"""Drafts for forecasts and for late labels."""

import numpy as np
import pandas as pd
import pytest

from headrace.stream.errors import UsageError
from headrace.stream.pipeline.infer.sample import take_sample
from headrace.stream.pipeline.infer.summary import summary
from headrace.stream.pipeline.infer.survey import Choices, Survey
from headrace.stream.records import Record
from tests.stream.pipeline.infer.test_draft import document_of, infer, noise

HOURS = pd.date_range("2024-01-01", periods=1000, freq="h")
# Five hours in every hundred, on end: repeating the last label finds four of the five.
BURSTS = {"time": HOURS.astype(str), "id": range(1000), "y": np.arange(1000) % 100 // 5 == 9}


def test_it_says_what_recent_labels_are_worth_if_late():
    document, text = infer(BURSTS)
    assert "has an F1 of 0.80, an F1 of 0.00 if labels come 1d late" in text
    assert "--label-delay" in text
    assert document["tasks"]["y"].keys() >= {"history", "threshold"}
    assert "recent labels" not in infer({"x": noise()})[1]


@pytest.mark.parametrize("delay", ["3d", "72"])
def test_it_drafts_for_a_delay(delay):
    document, text = infer(BURSTS, label_delay=delay)
    assert "history" not in document["tasks"]["y"]
    assert document["tasks"]["y"]["threshold"] == "f1"
    assert document["labels"] == {"wait": "6d"}
    assert "The draft is for that delay." in text


@pytest.mark.parametrize("apart", [False, True])
def test_late_labels_show_their_own_delay(apart):
    table = pd.DataFrame(BURSTS).assign(x=noise(size=1000))
    labels = table[["id", "y"]].assign(time=(HOURS + pd.Timedelta(days=5)).astype(str))
    records = [Record(row) for row in table.drop(columns="y").to_dict("records")]
    late = [Record(row, "labels") for row in labels.to_dict("records")]
    taken = (
        take_sample(records, ["y"], labels=late) if apart else take_sample(records + late, ["y"])
    )
    survey = Survey(taken, Choices(["y"]))
    assert document_of(survey)["labels"] == {"wait": "10d"}
    assert "if labels come 120h late" in summary(survey)


def test_a_forecast_of_counts_gets_seasons_and_roots():
    y = np.random.default_rng(0).poisson(60 + 50 * np.sin(np.arange(1000) * np.pi / 12))
    task = infer({"time": HOURS.astype(str), "y": y}, horizons=["1h", "24h"])[0]["tasks"]["y"]
    assert (task["horizon"], task["learn"]) == (["1h", "24h"], "root_change")
    task = infer({"time": HOURS.astype(str), "y": y}, horizons=["1h..3h"])[0]["tasks"]["y"]
    assert task["horizon"] == {"every": "1h", "up_to": "3h"}
    assert task["history"]["seasons"] == ["day", "week"]
    signed = infer({"time": HOURS.astype(str), "y": y - 60})[0]["tasks"]["y"]
    assert signed["learn"] == "change"


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"horizons": ["soon"]}, "--horizon is 'soon'"),
        ({"horizons": ["1s..1d"]}, "1 to 200 durations"),
        ({"horizons": ["1h..3h", "1d"]}, "a range, so there can be no other"),
        ({"horizons": ["1h"]}, "--horizon needs each event's time"),
        ({"label_delay": "3d"}, "give a number of events"),
    ],
)
def test_what_cannot_be_drafted_is_refused(choices, message):
    with pytest.raises(UsageError, match=message):
        infer({"x": noise()}, **choices)


@pytest.mark.parametrize(("size", "shared"), [(2, True), (1000, False)])
def test_keys_of_very_different_size_get_models_that_scale_by_key(size, shared):
    y = (100 + noise().cumsum()) * np.tile([1, size], 100)
    models = infer({"meter": ["a", "b"] * 100, "y": y})[0]["tasks"]["y"]["models"]
    scaled = {name for name, model in models.items() if model.get("scale_by_key")}
    assert scaled == (set() if shared else {"boosting", "knn", "exact", "ridge"})
