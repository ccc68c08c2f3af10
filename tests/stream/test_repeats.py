import json
import random

import numpy as np
import pytest

from headrace.stream import snapshot
from headrace.stream.fingerprints import Fingerprints, fingerprints
from headrace.stream.migrations.format_4.repeats import fingerprint_events
from headrace.stream.records import Record
from tests.shards import apply, records, shard

KEYED = {"key": "k", "time": "t"}


def readings(count):
    return [{"id": n, "k": f"u{n % 7}", "t": 1.7e9 + n, "a": 1.0, "y": 2.0} for n in range(count)]


def rejected(model, values):
    apply(model, records(values))
    return model.view().rejected.get("repeat", 0)


@pytest.mark.parametrize("form", [dict, lambda row: Record(json.dumps(row).encode())])
def test_without_an_id_the_same_record_with_a_key_and_a_time_is_a_repeat(form):
    [first] = readings(1)
    others = [first | {"t": 1.8e9}, first | {"k": "other"}]
    model = shard(input=KEYED)
    assert rejected(model, [*map(form, [first, *others])]) == 0
    assert rejected(model, [*map(form, [first, *others])]) == 3
    assert "set input.id" in model.view().recent_rejections[-1].reason


@pytest.mark.parametrize("size", [1, 100])
def test_where_a_key_has_several_events_at_one_time_equal_ones_count(size, monkeypatch):
    monkeypatch.setattr("headrace.stream.repeats.TIES", 20)
    model, data = shard(input=KEYED), readings(30)
    stream = [data[0], data[0] | {"unread": 2}, data[0], *data[1:20], data[0], data[20], data[0]]
    for start in range(0, len(stream), size):
        apply(model, records(stream)[start : start + size])
    assert [each.offset for each in model.view().recent_rejections] == [len(stream) - 1]


@pytest.mark.parametrize("zone", [{}, {"timezone": "Asia/Kolkata"}])
def test_equal_records_on_a_bare_date_all_count(zone):
    assert rejected(shard(input=KEYED | zone), [readings(1)[0] | {"t": "2024-03-01"}] * 3) == 0


@pytest.mark.parametrize("named", [{"key": "k"}, {"time": "t"}])
def test_without_a_key_or_a_time_the_same_record_counts_again(named):
    assert rejected(shard(input=named), readings(1) * 3) == 0


def test_a_row_from_python_may_hold_anything():
    values = 10**30, "\ud800", np.float32(1), {(1, 2): 3j}
    odd = [row | {"x": x} for row, x in zip(readings(4), values, strict=True)]
    assert rejected(shard(input=KEYED), odd * 2) == 4


def test_without_an_id_a_stuck_clock_is_a_problem():
    model = shard(features={"a": "number"}, input=KEYED)
    rejected(model, readings(1) * 200)
    assert model.problems() == ["most records are being rejected, the latest for its repeat"]


@pytest.mark.parametrize("named", [KEYED, {"id": "id"}])
def test_repeats_are_rejected_up_to_the_limit_and_reported_past_it(named, monkeypatch):
    monkeypatch.setattr("headrace.stream.repeats.REMEMBERED", 2000)
    monkeypatch.setattr("headrace.stream.repeats.TIES", 200)
    model, data = shard(features={"a": "number"}, input=named), readings(2001)
    assert rejected(model, data[:2000]) == 0
    model = snapshot.load(snapshot.dump(model), model.pipeline)
    assert rejected(model, data[:1]) == 1 and not model.problems()
    assert rejected(model, [data[2000], *data]) == 1
    [problem] = snapshot.load(snapshot.dump(model), model.pipeline).problems()
    assert "learned twice" in problem
    rejected(model, readings(4001)[2001:])
    assert not model.problems()


def test_the_events_that_format_4_remembers_are_still_known():
    model = shard(features={}, input={"id": "id"} | KEYED)
    state = {"repeats": {"recent": {("0", "u0", 0, 1.7e9, 2.0): 1}, "events": 1}}
    fingerprint_events(state)
    model.repeats.restore(state["repeats"])
    assert rejected(model, readings(2)) == 1


@pytest.mark.parametrize("seed", range(10))
def test_fingerprints_remember_what_a_list_does(seed):
    rng = random.Random(seed)
    size, listed = rng.randint(1, 30), []
    ours = Fingerprints(size)
    for _ in range(40):
        rows, expected = [(rng.randrange(60),) for _ in range(rng.randrange(20))], []
        for row in rows:
            expected.append(row not in listed[-size:])
            listed += [row] * expected[-1]
        assert ours.add(fingerprints(rows)).tolist() == expected
        if rng.random() < 0.3:
            state, ours = ours.state(), Fingerprints(size)
            ours.restore(state)


def test_rows_that_differ_little_have_distinct_and_even_fingerprints():
    values = fingerprints((f"e{n}", "u", 1.7e9 + n) for n in range(200_000))
    assert len(np.unique(values)) == 200_000
    assert 600 < np.bincount(values % 256).min() < np.bincount(values % 256).max() < 1000
