import random

import pandas as pd
import pytest

from headrace.stream import snapshot
from headrace.stream.assembly.assembly import Assembly
from headrace.stream.events.decoder import Decoder
from headrace.stream.events.events import END
from headrace.stream.records import Record
from tests.shards import apply, pipeline, preview
from tests.stream.assembly.streams import RIDGE, after, assembled, event, predicted

FEATURES = {"a": "number", "b": "number", "mode": "category"}
WIDE = {"time": "t", "key": "room"}
LONG = WIDE | {"pivot": {"name": "n", "value": "v"}}
TASKS = {name: {"kind": "regression", "models": RIDGE} for name in "yz"}


def reading(t, name, value, room="r"):
    return event(t=t, room=room, n=name, v=value)


def made(input_=LONG, **tables):
    return pipeline(RIDGE, features=FEATURES, input=input_, **tables)


def table(rng, gaps):
    def cell(value):
        return None if rng.random() < gaps else value

    return [
        {"t": t, "room": room, "y": rng.random(), "z": cell(rng.random())}
        | {"a": cell(rng.random()), "b": cell(rng.random()), "mode": cell(rng.choice("pq"))}
        for t in range(0, 600, 10)
        for room in "rs"
    ]


@pytest.mark.parametrize(("seed", "fill"), [(0, None), (1, "25s"), (2, "25s")])
def test_messages_in_any_order_predict_what_the_wide_table_does(seed, fill):
    rng, messages = random.Random(seed), []
    rows, extra = table(rng, 0.3), {"fill": fill} if fill else {}
    for row in rows:
        names = [name for name in (*FEATURES, *"yz") if row[name] is not None or not fill]
        for name in rng.sample(names, len(names)):
            messages.append(reading(row["t"], name, row[name] or "unavailable", row["room"]))
    frame = pd.DataFrame(rows)
    if fill:
        frame[list(FEATURES)] = frame.groupby("room")[list(FEATURES)].ffill(limit=2)
    expected = predicted(made(WIDE, tasks=TASKS), map(Record, frame.to_dict("records")))
    assert len(expected) == len(rows)
    long = made(LONG | extra, tasks=TASKS)
    assert predicted(long, messages) == predicted(long, messages, seed) == expected
    assert predicted(made(WIDE | extra, tasks=TASKS), map(Record, rows), seed) == expected


def test_an_event_leaves_as_soon_as_its_row_is_whole():
    shard = after(made(), [])
    messages = [reading(0, name, 1) for name in ("a", "y", "b", "mode")]
    assert [len(apply(shard, [each])) for each in messages] == [0, 0, 0, 1]


def test_where_sensors_keep_their_own_times_only_the_first_event_waits():
    shard = after(made(), [])
    messages = [reading(t, name, 1) for t, name in enumerate("ayby")]
    assert [len(apply(shard, [each])) for each in messages] == [0, 0, 1, 1]


def test_a_key_that_falls_silent_holds_no_other_up_for_long():
    rows = [reading(t, name, 1) for t in (1, 2, 3) for name in ("a", "b", "mode", "y")]
    outputs = apply(after(made(), [reading(0, "y", 1, "gone")]), rows)
    assert [each.key for each in outputs] == ["gone", "r", "r", "r"]


def test_an_event_sees_no_later_reading_and_none_that_was_withdrawn():
    messages = [reading(1, "a", 1), reading(9, "a", 9), reading(5, "y", 0)]
    messages += [reading(10, "y", 0), reading(11, "a", "unknown"), reading(12, "y", 0)]
    assert assembled(made(), messages, "a") == [1, 9, None]


def test_messages_keyed_by_their_names_still_make_one_row():
    keyless = made({"time": "t", "pivot": LONG["pivot"]})
    messages = [Record({"t": t, "n": n, "v": t}, key=n.encode()) for t, n in enumerate("xayb")]
    assert assembled(keyless, messages, "a") == [1]


def test_a_reading_without_its_value_is_rejected():
    [rejection] = apply(after(made(), []), [event(t=1, room="r", n="a", V=2)])
    assert rejection.reason == "the reading has no 'v', its input.pivot.value; did you mean 'V'?"


def test_a_misspelt_name_is_found_among_those_skipped():
    shard = after(made(), [reading(t, n, 1) for t in range(110) for n in ("a", "b", "moed", "y")])
    assert shard.health.skipped == 110
    assert shard.problems() == [
        "the feature 'mode' is in none of the records so far; did you mean 'moed'?"
    ]


def test_predict_fills_changes_nothing_and_takes_a_given_value():
    messages = [reading(t, n, t % 7 * k) for t in range(60) for n, k in (("a", 1), ("y", 2))]
    shard = after(made(), [*messages, reading(60, "a", 5)])
    before = snapshot.dump(shard)
    latest, five, one = (
        preview(shard, event(t=61, room="r", **given)).tasks for given in ({}, {"a": 5}, {"a": 1})
    )
    assert latest == five != one
    assert snapshot.dump(shard) == before


def test_a_reshard_moves_each_keys_values_and_held_events():
    one, other = Assembly(made()), Assembly(made())
    assembled(made(), [reading(0, "a", 1, "r"), reading(0, "a", 3, "q")], "a", one)
    assert assembled(made(), [reading(0, "a", 2, "s"), reading(0, "y", 0, "s")], "a", other) == []
    one.retain({"r"})
    one.absorb(other)
    asks = [reading(t, "y", 0, room) for t in (1, 2, 3) for room in "rsq"]
    assert assembled(made(), asks, "a", one)[:4] == [2, 1, 2, None]


def test_where_skips_and_counts_other_records_but_not_labels_or_requests():
    chosen = pipeline(input={"id": "id", "where": {"tags.kind": ["power", 1]}}, labels={})
    records = [event(id=n, a=1, tags={"kind": kind}) for n, kind in enumerate(["power", "1"])]
    records += [event(id=3, a="text", tags={"kind": "cpu"}), event(a=1), event(id=0, y=2)]
    shard = after(chosen, [])
    assert [each.id for each in apply(shard, records)] == ["0", "1"]
    assert (shard.health.skipped, shard.view().labels["matched"]) == (2, 1)
    assert preview(shard, event(a=1)).tasks
    assert "input.where" in preview(shard, records[2]).reason
    assert "do not match input.where" in after(chosen, [records[2]] * 100).problems()[0]


def test_lists_of_readings_are_split_chosen_and_pivoted():
    senml = made(LONG | {"each": "e", "where": {"site": "here"}})
    items = [{"n": "y", "v": 1}, {"n": "a", "v": 2}, {"n": "b", "v": 3}, {"n": "mode", "v": "p"}]
    records = [event(t=1, room="r", site=site, e=items) for site in ("there", "here")]
    assert assembled(senml, records, "b") == [3]
    assert Decoder(senml).times_of(records) == [1, 1]


def test_a_held_event_is_plain_data_whatever_its_record_was():
    class Marked(bytes):
        pass

    records = [Record(Marked(reading(0, "y", 1).value), key=Marked(b"r"))]
    records += [Record({"t": 0, "room": "s", "n": "y", "v": 1, "odd": object()})]
    shard = snapshot.load(snapshot.dump(after(made(), records)), made())
    assert [each.key for each in apply(shard, [Record(None, END)])] == ["r", "s"]


def test_other_models_do_not_bring_back_old_readings():
    old = [reading(0, "a", 1)]
    present, new = after(made(), [*old, reading(1, "a", 2)]), after(made(), [])
    for shard, expected in ((present, 2), (new, 1)):
        shard.adopt(after(made(), old))
        asked = [reading(2, "y", 0), Record(None, END)]
        assert assembled(made(), asked, "a", shard.assembly) == [expected]


@pytest.mark.parametrize("input_", [LONG, LONG | {"fill": "5s"}])
def test_a_sensor_that_stops_is_a_problem_until_it_reports_again(input_):
    # `mode` reports too seldom for its usual pause to be known.
    records = [reading(0, "mode", "p")]
    for t in range(1, 100):
        records += [reading(t, "a", t)] * (t < 40) + [reading(t, "b", t), reading(t + 0.5, "y", t)]
    assert not after(made(input_), records[:135]).assembly.problems()
    shard = snapshot.load(snapshot.dump(after(made(input_), records)), made(input_))
    [problem] = shard.assembly.problems()
    assert "'a' has had no reading" in problem
    assert ("input.fill" in problem) == ("fill" not in input_)
    apply(shard, [reading(100, "a", 1)])
    assert not shard.assembly.problems()


@pytest.mark.parametrize(("dead", "effect"), [("a", "input.fill"), ("y", "make no events")])
def test_one_rooms_dead_sensor_is_named_even_if_it_is_the_target(dead, effect):
    records = [
        reading(t, name, t, room)
        for t in range(1, 70)
        for room in "pqr"
        for name in "aby"
        if (room, name) != ("q", dead) or t < 30
    ]
    [problem] = after(made(), records).assembly.problems()
    assert f"{dead!r} has had no reading for 'q' " in problem and effect in problem


def test_a_flush_lets_go_the_events_that_it_numbers_and_no_later_one():
    shard = after(made(), [reading(1, name, 1, room) for room in "pq" for name in "ay"])
    [prediction] = apply(shard, [Record(b'{"action": "flush", "before": 1}', "commands")])
    assert prediction.key == "p"
    assert len(shard.assembly.pivot.held) == 1
