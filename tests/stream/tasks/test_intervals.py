import numpy as np
import pandas as pd
import pytest

from headrace.stream.tasks.bounds import Bounds
from tests.shards import answers, apply, pinned, preview, records, shard

TIMED = {"input": {"key": "key", "time": "time"}, "features": {}}
SIZES = {"small": 1, "large": 1000}


def readings(days, sizes=SIZES):
    """Hourly noise, which is ten times as loud in one quarter of the day: another for each key."""
    rng = np.random.default_rng(0)
    return [
        {"key": key, "time": 1_699_920_000 + 3600 * hour}
        | {"y": size * (200 + rng.normal(0, 10 if hour // 6 % 4 == place else 1))}
        for hour in range(24 * days)
        for place, (key, size) in enumerate(sizes.items())
    ]


@pytest.mark.parametrize("ahead", [0, 24])
def test_intervals_fit_each_key_and_each_quarter_of_the_day(ahead):
    task = {"interval": 0.9} | ({"horizon": f"{ahead}h"} if ahead else {})
    table = pd.DataFrame(data := readings(120))
    said = answers(shard(task=task, **TIMED), data)
    table[["low", "high"]] = [each.interval or (np.nan, np.nan) for each in said]
    table = table.assign(y=table.groupby("key")["y"].shift(-ahead)).dropna()
    cells = [table["key"], table["time"] // 21_600 % 4]
    held = table["y"].between(table["low"], table["high"]).groupby(cells).mean()
    assert held.between(0.87, 0.93).all(), held
    widths = (table["high"] - table["low"]).groupby(cells).median()
    # 90% of a normal distribution lies within 1.645 deviations.
    assert widths["small", 0] == pytest.approx(2 * 16.45, rel=0.25)
    assert widths["large", 0] == pytest.approx(2 * 1645, rel=0.25)


def test_a_new_key_starts_with_the_width_of_keys_of_its_size():
    model = shard(task={"interval": 0.9}, **TIMED)
    data = readings(20)
    pairs = [("a", 200), ("b", 200_000), ("a", 201), ("b", 201_000)]
    new = [data[-1] | {"key": key, "y": y} for key, y in pairs]
    apply(model, records(data))
    small, large = (each.interval[1] - each.interval[0] for each in answers(model, new)[2:])
    assert 300 < large / small < 3000


def test_a_wild_key_leaves_the_widths_of_another_alone():
    data, widths = readings(40, {"a": 1, "b": 1}), []
    wild = [r | {"y": 1e9} if r["key"] == "b" and i % 50 == 1 else r for i, r in enumerate(data)]
    # A wild label is left out, and so is the next, which was predicted from it.
    gaps = [r | {"y": None} if i % 50 in (1, 3) else r for i, r in enumerate(data)]
    for each in (gaps, wild):
        model = pinned(shard(task={"interval": 0.9}, **TIMED), "last_label")
        apply(model, records(each))
        radii, _ = model.tasks["y"].objective.intervals.radii(
            np.array(["a"] * 24), 3600.0 * np.arange(24), np.full(24, 200)
        )
        widths.append(np.median(radii))
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_an_amount_that_was_never_negative_has_no_negative_bound():
    rng = np.random.default_rng(0)
    data = [{"x": x, "y": max(x + rng.normal(), 0)} for x in rng.normal(size=500).tolist()]
    model = shard({"m": {"type": "ridge"}}, features={"x": "number"}, task={"interval": 0.9})
    given = [each for each in answers(model, data) if each.interval]
    assert all(0 <= each.interval[0] <= each.prediction <= each.interval[1] for each in given)
    assert sum(each.interval[0] == 0 for each in given) > 100


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([3, 250], [0, 1e6]),
        ([0.2, 0.9], [0, 1]),
        ([-4, 250], [-1e6, 1e6]),
        ([-4, -1], [-1e6, 0]),
        ([400, 700, 5000] * 12, [400, 5000]),
        ([400] * 30 + [5000] * 30, [0, 1e6]),
    ],
)
def test_a_bound_is_a_round_number_never_passed_or_an_extreme_often_met(labels, expected):
    bounds = Bounds()
    bounds.add(np.array(labels, float))
    assert bounds.clip(np.array([-1e6, 1e6])).tolist() == expected


def test_a_key_takes_its_intervals_and_its_mean_to_another_shard():
    ours, theirs = (shard(task={"interval": 0.9}, **TIMED) for _ in range(2))
    apply(ours, records(readings(30, {"small": 1})))
    apply(theirs, records(data := readings(30, {"large": 1000})))
    ours.tasks["y"].absorb(theirs.tasks["y"])
    [asked] = records([data[-1] | {"y": None}])
    here, there = (preview(each, asked).tasks["y"] for each in (ours, theirs))
    assert (here.model, here.prediction) == (there.model, there.prediction)
    assert here.model in ("running_mean", "running_median")
    assert np.diff(here.interval) == pytest.approx(np.diff(there.interval))
    ours.tasks["y"].retain({"small"})
    assert list(ours.tasks["y"].objective.intervals.keys.places) == ["small"]


def test_hours_that_are_loud_get_their_share_within_weeks():
    rng, hours = np.random.default_rng(0), np.arange(24 * 21)
    loud = np.where(hours // 6 % 4 == 2, 5, 1)
    data = [
        {"key": key, "time": 3600 * hour, "y": rng.normal(0, loud[hour])}
        for hour in hours.tolist()
        for key in range(20)
    ]
    said = answers(shard(task={"interval": 0.9}, **TIMED), data)
    held = [
        each.interval[0] <= row["y"] <= each.interval[1]
        for row, each in zip(data, said, strict=True)
        if each.interval and row["time"] // 21_600 % 4 == 2
    ]
    assert np.mean(held) > 0.87


def test_intervals_go_by_the_hours_of_the_pipelines_time_zone():
    times = pd.date_range("2024-02-01", "2024-04-06", freq="h", tz="Europe/Amsterdam")
    noise = np.random.default_rng(0).normal(0, np.where(times.hour // 6 == 2, 20, 1))
    table = pd.DataFrame({"time": [each.timestamp() for each in times], "y": noise}, times)
    zoned = {"time": "time", "timezone": "Europe/Amsterdam"}
    said = answers(
        shard(task={"interval": 0.9}, features={}, input=zoned), table.to_dict("records")
    )
    widths = pd.Series([np.ptp(each.interval or 0) for each in said], times)
    # The clocks went forward on 31 March: noon is loud, and 18:00 is not.
    assert widths["2024-04-01 12:00"] > 2 * widths["2024-04-01 18:00"]
