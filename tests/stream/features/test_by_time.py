import math

import numpy as np
import pandas as pd
import pytest

from headrace.stream.errors import PipelineError
from headrace.stream.features import series
from tests.shards import pipeline, seen, shard

HOUR, DAY, START = 3600, 86_400, 1_700_006_400  # A midnight in UTC
INPUT = {"key": "k", "time": "t"}


def columns(data, **tables):
    model = shard(**{"features": {}, "input": INPUT} | tables)
    return pd.DataFrame([x.raw for x in seen(model, data)])


def irregular(count=500):
    rng = np.random.default_rng(0)
    times = (
        START + rng.exponential(400, count).cumsum().round(3) + 5 * HOUR * (np.arange(count) > 300)
    )
    values = rng.normal(size=(2, count))
    return pd.DataFrame(
        {"k": rng.choice(["p", "q"], count), "t": times, "a": values[0], "y": values[1]}
    )


def lagged(table, column, by, lag):
    wanted = table[["k"]].assign(t=table.t - by)
    return pd.merge_asof(wanted, table, "t", by="k", direction="nearest", tolerance=lag / 10)[
        column
    ]


def rolling(table, column, closed):
    timed = table.set_index(pd.to_datetime(table.t, unit="s"))
    means = timed.groupby("k")[column].transform(lambda s: s.rolling("1h", closed=closed).mean())
    return means.reset_index(drop=True)


def assert_agree(ours, expected):
    """Where pandas has no value, ours is the mean of the values before."""
    expected = expected.fillna(expected.expanding().mean()).fillna(0)
    assert ours.tolist() == pytest.approx(expected.tolist())


def test_lags_changes_and_means_by_duration_are_those_of_pandas():
    table, past = irregular(), {"lags": [1, "2h"], "changes": ["2h"], "means": ["1h"]}
    ours = columns(table.to_dict("records"), features={"a": past}, task={"history": past})
    assert_agree(ours["lag(a, 1)"], table.groupby("k").a.shift())
    assert_agree(ours["lag(a, 2h)"], lagged(table, "a", 2 * HOUR, 2 * HOUR))
    assert_agree(ours["change(a, 2h)"], table.a - lagged(table, "a", 2 * HOUR, 2 * HOUR))
    assert_agree(ours["mean(a, 1h)"], rolling(table, "a", "right"))
    assert_agree(ours["label lag(y, 2h)"], lagged(table, "y", 2 * HOUR, 2 * HOUR))
    assert_agree(ours["label mean(y, 1h)"], rolling(table, "y", "neither"))


def test_a_forecasts_lag_counts_back_from_its_target_and_is_left_out_if_unknown():
    data = [{"t": START + i * HOUR, "y": i * i} for i in range(60)]
    task = {"horizon": "6h", "learn": "change", "history": {"lags": ["1h", "6h", "1d"]}}
    last = columns(data, task=task).iloc[-1]
    assert last.to_dict() == {
        "label lag(y, 6h)": 0,
        "label lag(y, 1d)": 41**2 - 59**2,
        "label step(y, 6h)": 59**2 - 53**2,
        "label step(y, 1d)": 41**2 - 35**2,
    }


@pytest.mark.parametrize(("gap", "expected"), [(0, 1000), (1, 1000), (2, 0), (12, 0)])
def test_a_week_ago_is_missing_in_a_gap_of_more_than_a_reading(gap, expected):
    """The gap has so many hours on each side. What is missing becomes a mean, here near 0."""
    hours = [hour for hour in range(300 + 169) if abs(hour - 300) >= gap]
    data = [{"t": START + hour * HOUR, "a": 1000 * (abs(hour - 300) == gap)} for hour in hours]
    found = columns(data, features={"a": {"lags": ["7d"]}})["lag(a, 7d)"].iloc[-1]
    assert found == pytest.approx(expected, abs=20)


def test_a_day_ago_is_the_same_time_on_the_clocks():
    times = pd.date_range("2024-03-29", "2024-04-01 12:00", freq="h", tz="Europe/Amsterdam")
    data = [{"t": time.isoformat(), "a": time.hour} for time in times]
    zoned = INPUT | {"timezone": "Europe/Amsterdam"}
    ours = columns(data, features={"a": {"lags": ["1d"]}}, input=zoned)
    assert [times[i].hour for i in range(24, len(data)) if ours.a[i] != ours["lag(a, 1d)"][i]] == [
        2
    ]


def test_wild_and_swapped_times_leave_the_others_lags_alone():
    data = [{"t": START + i * HOUR, "a": i} for i in range(300)]
    data[100], data[103] = data[103], data[100]
    for i in range(280, 40, -10):
        data.insert(i, {"t": (4e9 if i % 20 else 1e8) + i, "a": -1})
    ours = columns(data, features={"a": {"lags": ["1d"]}}).query("a >= 24")
    assert (ours.a - ours["lag(a, 1d)"]).unique().tolist() == [24]


def test_a_late_label_belongs_at_its_events_time():
    data = []
    for i in range(40):
        data.append({"id": f"e{i}", "t": START + i * HOUR, "a": 0})
        data += [{"id": f"e{i - 3}", "t": START + i * HOUR, "y": i - 3}] * (i >= 3)
    task = {"history": {"lags": ["6h"]}}
    ours = columns(data, features={"a": "number"}, task=task, input=INPUT | {"id": "id"}, labels={})
    assert ours["label lag(y, 6h)"][10:].tolist() == list(range(4, 34))


def test_a_key_that_reports_too_often_is_thinned_and_its_columns_stay_close(monkeypatch):
    monkeypatch.setattr(series, "ROWS", 512)
    model = shard(features={"a": {"lags": ["10s", "1h"], "means": ["1h"]}}, input=INPUT)
    last = seen(model, [{"t": START + i, "a": i} for i in range(6000)])[-1].raw
    assert len(model.features.operators["durations"].groups["a"].peek("")) < 600
    assert last["lag(a, 10s)"] == 5989
    assert (last["lag(a, 1h)"], last["mean(a, 1h)"]) == pytest.approx((2399, 4199.5), abs=25)


@pytest.mark.parametrize(("season", "slots", "rate"), [("day", 24, 0.1), ("week", 168, 0.3)])
def test_seasonal_levels_are_smoothed_means_of_each_slot(season, slots, rate):
    y = pd.Series(np.random.default_rng(0).normal(size=slots * (14 if season == "day" else 6)))
    data = [{"t": START + i * HOUR, "y": value} for i, value in enumerate(y)]
    ours = columns(data, task={"horizon": "3h", "history": {"seasons": [season]}})

    def smoothed(slot):
        """A plain mean, until a period's share of it would fall below the rate."""
        plain = math.floor(1 / rate)
        head = slot.expanding().mean().iloc[:plain]
        tail = pd.concat([head.iloc[-1:], slot.iloc[plain:]]).ewm(alpha=rate, adjust=False).mean()
        return pd.concat([head, tail.iloc[1:]]).shift()

    level = y.groupby(y.index % slots).transform(smoothed)
    expected = {
        "level": level.shift(-3),
        "level step": level.shift(-3) - level,
        "level gap": (y - level).ewm(alpha=0.3, adjust=False).mean(),
    }
    for word, column in expected.items():
        found = ours[f"label {word}(y, {season})"]
        assert found[2 * slots : -3].tolist() == pytest.approx(column[2 * slots : -3], abs=1e-3)


def test_the_calendar_is_local_and_at_the_target_time():
    times = pd.date_range("2021-11-01", "2022-01-03", freq="330min", tz="America/New_York")
    ours = columns(
        [{"t": time.isoformat(), "y": 1} for time in times],
        input=INPUT | {"timezone": "America/New_York"},
        task={"horizon": "6h"},
        transform={"calendar": ["hour", "weekday"], "holidays": "US", "cycles": ["day"]},
    )
    ahead = times + pd.Timedelta("6h")
    assert ours["calendar(hour)"].tolist() == (ahead.hour + ahead.minute / 60).tolist()
    assert ours["calendar(weekday)"].tolist() == ahead.day_of_week.tolist()
    days = set(ahead[ours["holiday(US)"] == 1].strftime("%m-%d"))
    assert days == {"11-11", "11-25", "12-24", "12-25", "12-31", "01-01"}
    hours = times.hour + times.minute / 60
    assert ours["sin(day)"].tolist() == pytest.approx(np.sin(hours / 24 * math.tau), abs=1e-6)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"features": {"a": {"lags": [2016]}}}, 'from 1 to 1000, or a duration such as "7d"'),
        ({"features": {"a": {"lags": ["a week"]}}}, "must be a duration"),
        ({"features": {"a": {"means": ["0s"]}}}, "or a duration"),
        ({"transform": {"holidays": "Holland"}}, "ISO code"),
        ({"transform": {"holidays": "DE-XX"}}, "DE has BB"),
    ],
)
def test_mistakes_are_explained(tables, message):
    with pytest.raises(PipelineError, match=message):
        pipeline(**tables)
