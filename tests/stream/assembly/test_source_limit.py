"""Past `limits.source_rows` the loss is in proportion, and is reported."""

import pytest

from tests.shards import pipeline
from tests.stream.assembly.streams import RIDGE, after, assembled, event, predicted, source

LIMIT = 500
TABLE = {"on": "city"}
TIMED = TABLE | {"time": "at"}
OUTLOOK = TIMED | {"for": "about", "max_age": "1s"}


def joining(spec, limit=LIMIT):
    tables = {"input": {"time": "t"}, "sources": {"w": spec}, "limits": {"source_rows": limit}}
    return pipeline(RIDGE, features={"w.temp": "number"}, **tables)


def loss(spec, records):
    """The share of the events that do not take the value that they should."""
    expected = [y for _, y in records if y is not None]
    found = assembled(joining(spec), [record for record, _ in records], "w.temp")
    return sum(a != b for a, b in zip(found, expected, strict=True)) / len(expected)


def is_reported(spec, records, limit=LIMIT):
    shard = after(joining(spec, limit), [record for record, _ in records])
    return any("raise limits.source_rows" in problem for problem in shard.problems())


def told(temp, **fields):
    return source(temp=temp, **fields), None


def asks(y, **fields):
    return event(y=y, **fields), y


def table(rows):
    records = [told(n, city=n) for n in range(rows)]
    return TABLE, records + [asks(n, t=1, city=n) for n in range(rows)]


def ahead(rows):
    """The source is read so many records before the events that need them."""
    records = [told(0, at=0, city="a"), asks(0, t=0, city="a")]
    for t in range(1, 6 * rows):
        records += [told(t, at=t, city="a"), asks(max(t - rows, 0), t=max(t - rows, 0), city="a")]
    return TIMED, records


def forecasts(rows):
    """Every 50 seconds, five cities get new forecasts, ten seconds after the last event."""
    records = []
    for t in range(0, 2000, 10):
        for city in "abcde":
            times = range(t, t + rows // 5 - 10) if t % 50 == 0 else ()
            records += [told(about, at=t - 20, about=about, city=city) for about in times]
        records += [asks(t, t=t, city=city) for city in "abcde"]
    return OUTLOOK, records


def schedule(rows):
    """All records are known before the first event, and say only what time they are for."""
    records = [told(t, about=t, city="a") for t in range(0, 10 * rows, 10)]
    records += [asks(t, t=t, city="a") for t in range(0, 10 * rows, 10)]
    return TABLE | {"for": "about", "max_age": "1s"}, records


def turns(rows):
    """Each key is asked for just before it reports again."""
    records = [told(n, city=n) for n in range(rows)]
    for n in [*range(rows)] * 5:
        records += [asks(n, t=1, city=n), told(n, city=n)]
    return TABLE, records


@pytest.mark.parametrize("excess", [1.01, 1.1, 2])
@pytest.mark.parametrize(
    ("stream", "factor"), [(table, 1), (ahead, 1.3), (forecasts, 1.3), (schedule, 1)]
)
def test_the_loss_is_in_proportion_and_reported(stream, factor, excess):
    spec, records = stream(round(LIMIT * excess))
    assert loss(spec, records) <= factor * (1 - 1 / excess) + 0.04
    assert is_reported(spec, records)
    assert not is_reported(spec, records, limit=5 * LIMIT)


def test_keys_that_take_turns_do_not_all_lose_their_records():
    assert loss(*turns(550)) < 0.3


def test_a_sender_whose_clock_is_far_ahead_costs_the_others_nothing():
    records = []
    for t in range(0, 300, 10):
        records += [told(t, at=t, city=n) for n in range(50)]
        records += [told(0, at=1e6 + 10 * t + n, city="fast") for n in range(100)]
        records += [asks(t, t=t, city=n) for n in range(50)]
    assert loss(TIMED | {"max_age": "1m"}, records) == 0


def test_keys_that_no_event_asks_for_go_first():
    records = [told(n, city=n) for n in range(50)]
    for n in range(3 * LIMIT):
        records += [told(0, city=f"junk{n}"), asks(n % 50, t=n, city=n % 50)]
    assert loss(TABLE, records) == 0


def test_events_whose_clock_stands_in_the_past_cost_the_others_no_forecast():
    spec, records = forecasts(300)
    for place in reversed(range(len(records))):
        if records[place][1] is not None:
            records.insert(place, (event(t=-1e6, city="a", **{"w.temp": 7}), 7))
    assert loss(spec, records) == 0


def test_a_long_history_before_the_first_event_is_no_loss_and_no_problem():
    records = [told(t, at=t - 10, about=t, city="a") for t in range(3 * LIMIT)]
    for t in range(3 * LIMIT, 4 * LIMIT):
        records += [told(t, at=t - 10, about=t, city="a"), asks(t - 5, t=t - 5, city="a")]
    assert loss(OUTLOOK, records) == 0
    assert not is_reported(OUTLOOK, records)


@pytest.mark.parametrize("stream", [ahead, turns])
def test_what_is_lost_depends_on_neither_batches_nor_snapshots(stream):
    spec, records = stream(60)
    small, records = joining(spec, 50), [record for record, _ in records]
    assert predicted(small, records, seed=1) == predicted(small, records)
