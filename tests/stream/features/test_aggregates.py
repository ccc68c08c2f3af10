import numpy as np
import pandas as pd
import pytest

from headrace.stream.errors import PipelineError
from headrace.stream.features import series
from tests.shards import seen, shard

START, INPUT = 1_700_000_000, {"key": "k", "time": "t"}


def aggregated(kind, limits=None, **keys):
    feature = {"aggregate": kind, "of": "amount", "by": "card", "over": "10m"} | keys
    features = {"x": {key: value for key, value in feature.items() if value}}
    return shard(features=features, input=INPUT, limits=limits or {})


def values(model, data):
    return [x.raw["x"] for x in seen(model, data)]


@pytest.fixture
def payments():
    rng, count = np.random.default_rng(0), 300
    times = START + rng.integers(0, 60, count).cumsum()
    groups = {"card": rng.choice([*"abcd"], count), "k": rng.choice([*"pq"], count)}
    amounts = rng.integers(-9, 9, count)
    return pd.DataFrame({"t": times, "amount": amounts, "receipt": range(count), **groups})


@pytest.mark.parametrize("by", ["card", None])
@pytest.mark.parametrize(
    ("kind", "theirs"),
    [
        *[("count", len), ("sum", np.sum), ("mean", np.mean), ("least", min), ("greatest", max)],
        ("distinct", lambda window: len(set(window))),
    ],
)
def test_aggregates_are_those_of_pandas(payments, kind, theirs, by):
    timed = payments.set_index(pd.to_datetime(payments.t, unit="s")).groupby(by or "k").amount
    expected = timed.transform(lambda each: each.rolling("10min").apply(theirs, raw=True))
    ours = values(aggregated(kind, by=by), payments.to_dict("records"))
    assert ours == pytest.approx(expected.tolist())


def test_the_time_since_the_last_is_at_most_the_window(payments):
    expected = payments.groupby("card").t.diff().fillna(600).clip(upper=600)
    ours = values(aggregated("since_last", of=None), payments.to_dict("records"))
    assert ours == expected.tolist()


def test_an_event_out_of_order_sees_its_own_window_and_counts_in_later_ones():
    data = [{"t": START + t, "card": "a", "amount": 2**i} for i, t in enumerate([0, 500, 200, 700])]
    assert values(aggregated("sum"), data) == [1, 3, 5, 14]


def test_an_event_that_is_many_windows_late_still_sees_its_own():
    times = [*range(0, 25_000, 500), 5001]
    data = [{"t": START + t, "card": "a", "amount": 1} for t in times]
    assert values(aggregated("count"), data)[-1] == 3


def test_missing_values_count_for_nothing():
    data = [{"t": START + i, "card": "a", "amount": each} for i, each in enumerate([None, 4, None])]
    assert values(aggregated("sum"), data) == [0, 4, 4]
    assert values(aggregated("count"), data) == [0, 1, 1]


def test_a_busy_group_stays_small_and_nearly_exact(monkeypatch):
    monkeypatch.setattr(series, "ROWS", 256)
    data = [{"t": START + i / 4, "card": "a", "amount": i} for i in range(4000)]
    count, distinct = aggregated("count"), aggregated("distinct")
    assert values(count, data)[2400:] == pytest.approx([2400] * 1600, rel=0.01)
    assert not count.features.problems()
    assert 200 < values(distinct, data)[-1] < 300
    assert "too many distinct values" in distinct.features.problems()[0]


@pytest.mark.parametrize(("pause", "problems"), [(1, 1), (600, 0)])
def test_groups_past_the_limit_are_a_problem_only_if_their_windows_are_open(pause, problems):
    model = aggregated("count", {"keys": 10})
    values(model, [{"t": START + i * pause, "card": f"c{i}", "amount": 1} for i in range(50)])
    assert ["raise limits.keys" in each for each in model.problems()] == [True] * problems


def test_what_cannot_be_right_is_a_problem():
    features = {by: {"aggregate": "count", "by": by, "over": "1h"} for by in ("card", "k")}
    model = shard(features=features, input=INPUT, shards=4)
    seen(model, [{"card": "a"}])
    untimed, split = model.problems()
    assert "no time" in untimed
    assert "'card' sees only the events of its own shard, one of 4" in split


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"aggregate": "sum", "of": "a"}, "its window"),
        ({"aggregate": "sum", "over": "1h"}, "needs a field"),
        ({"aggregate": "count", "over": "1h", "lags": [1]}, "only the keys"),
        ({"aggregate": "mean", "of": "y", "over": "1h"}, "gives the answer away"),
        ({"aggregate": "mean", "of": "room", "over": "1h"}, "needs numbers"),
    ],
)
def test_mistakes_are_explained(feature, message):
    with pytest.raises(PipelineError, match=message):
        shard(features={"room": "category", "x": feature})
