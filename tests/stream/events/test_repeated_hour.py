import json

import pandas as pd
import pytest

from headrace.stream.events.decoder import Decoder
from headrace.stream.records import Record
from tests.shards import pipeline

LOCAL = {"time": "t", "timezone": "Europe/Amsterdam"}
NIGHT = pd.date_range("2024-10-26 22:00", periods=24, freq="15min", tz="UTC")


def decoded(source, delay, zoneless=True):
    made = pipeline({"m": {"type": "ridge"}}, input=LOCAL, sources={"w": LOCAL})
    records = [
        Record(
            json.dumps({"t": each.isoformat()[: 19 if zoneless else None], "y": 1}).encode(),
            source,
            timestamp=int(each.timestamp() + delay) * 1000,
        )
        for each in NIGHT.tz_convert(LOCAL["timezone"])
    ]
    times = Decoder(made).decode(records).times
    assert Decoder(made).times_of(records) == times
    return times


@pytest.mark.parametrize("source", ["events", "w"])
@pytest.mark.parametrize("delay", [-600, 0, 1500])
def test_kafkas_timestamp_settles_the_hour_that_comes_twice(source, delay):
    assert decoded(source, delay) == [each.timestamp() for each in NIGHT]


def test_it_settles_nothing_for_a_backfill_or_a_time_that_names_its_offset():
    true = [each.timestamp() for each in NIGHT]
    assert decoded("events", 3600, zoneless=False) == true
    assert decoded("events", 86_400) == true[:12] + true[8:12] + true[16:]
