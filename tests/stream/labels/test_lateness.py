"""Labels that take longer than the wait."""

import re

import pytest
from msgspec.structs import replace

from headrace.stream import snapshot
from headrace.stream.errors import PipelineError
from tests.shards import records, scores, shard
from tests.stream.labels.test_hard_streams import (
    HOUR,
    INPUT,
    START,
    counts,
    delayed,
    event,
    frauds,
    label,
    said,
    waiting,
)

DEFAULT = {"default": {"y": False}}


def unchosen(kind="regression", **tables):
    return shard(None, kind, {"a": "number"}, input=INPUT, labels={}, **tables)


def slow_frauds(count, every=100, negatives=True):
    """An event each ten minutes. An honest one is labelled at once, and a fraud after 3 days."""
    for n in range(count):
        yield event(n, 600 * n, f"u{n % 5}")
        if n % every and negatives:
            yield label(n, False)
        if n >= 432 and not (n - 432) % every:
            yield label(n - 432, True)


def test_with_no_wait_chosen_labels_that_take_days_are_learned():
    model = unchosen("classification")
    assert counts(model, slow_frauds(1500)) == {"matched": 1485 + 11}
    assert not model.problems()
    stream = [event(1, 0), label(1, t=START + 100 * HOUR)]
    assert counts(unchosen(), stream) == {"matched": 1}


def test_predictions_that_get_no_label_take_no_room_from_those_that_do():
    model, events = unchosen(limits={"waiting": 600}), [event(n, 600 * n) for n in range(3000)]
    found = counts(model, delayed(events, 250, lambda each: None if each["id"] % 3 else 1))
    assert found.keys() == {"matched", "expired"} and found["matched"] == 917
    assert 290 <= model.view().waiting <= 300


def test_where_ids_come_round_a_stale_prediction_soon_takes_no_early_label():
    rounds = [event(n % 500, 600 * n) for n in range(1000)]
    model = unchosen()
    counts(model, delayed(rounds, 0, lambda each: each["id"] % 2 or None))
    assert counts(model, [label(0)])["late"] == 1
    assert "repeated_id" not in counts(model)


def test_with_no_wait_chosen_labels_of_one_class_are_still_a_problem():
    model = unchosen("classification")
    counts(model, frauds(2500)[0])
    assert said(model, "labels.default")


@pytest.mark.parametrize("labels", [{}, DEFAULT])
def test_a_rare_class_that_comes_late_is_a_problem_and_the_wait_advised_is_enough(labels):
    model = waiting("24h", "classification", labels=labels)
    assert counts(model, slow_frauds(700))["late"] == 3
    [problem] = said(model, "3 of the last 3 labels of 'y' that are True")
    assert ("False was learned" in problem) == bool(labels)
    [wait] = re.findall(r'labels.wait to "(\w+)"', problem)
    mended = waiting(wait, "classification", labels=labels)
    assert wait == "4d" and "late" not in counts(mended, slow_frauds(1500))
    blob = snapshot.dump(model)
    assert said(snapshot.load(blob, model.pipeline), "labels.wait")
    assert not said(snapshot.load(blob, mended.pipeline), "labels.wait")


def test_frauds_whose_events_are_long_forgotten_are_a_problem_too(monkeypatch):
    monkeypatch.setattr("headrace.stream.labels.join.REMEMBERED", 10)
    model = waiting("1h", "classification", labels=DEFAULT)
    counts(model, [each for n in range(2500) for each in (event(n, 60 * n), label(n, False))][2:])
    counts(model, [event(n, 60 * n) for n in range(2500, 3500)])
    counts(model, [label(n, True) for n in range(1, 4)])
    counts(model, delayed([event(n, 210_000) for n in range(3500, 3600)], 0, lambda _: False))
    assert said(model, "3 of the last 3 labels of 'y' that are True have found no prediction")


def test_late_labels_that_confirm_the_default_are_no_problem():
    model = waiting("1h", "classification", labels=DEFAULT)
    events = [event(n, 600 * n) for n in range(300)]
    assert counts(model, delayed(events, 20, lambda _: False))["late"] > 200
    assert not said(model, "labels.wait")


def test_a_fraud_that_is_known_is_never_learned_as_the_default():
    model = waiting("1h", "classification", labels=DEFAULT)
    stream = [event(n, 600 * n) for n in range(40)]
    stream.insert(21, label(20, True, t=START + 9 * HOUR))
    assert counts(model, stream)["matched"] == 1
    assert scores(model)["per_class"]["true"]["n"] == 1


def test_a_default_needs_a_wait():
    with pytest.raises(PipelineError, match="default needs wait"):
        shard(None, "classification", input=INPUT, labels=DEFAULT)


def test_a_label_with_a_time_ahead_is_held_until_then_and_keeps_no_other_held():
    model, events = waiting("1h"), [event(n, 300 * n, y=1) for n in range(100)]
    ahead, lost = label("ahead", t=START + 10 * HOUR), label("lost")
    assert counts(model, [events[0], ahead, lost, *events[1:]]) == {"unmatched": 1}
    assert counts(model, [event("ahead", 10 * HOUR)])["matched"] == 1


def test_the_first_wait_with_a_default_says_why_there_is_no_prediction():
    model = waiting("20h", "classification", labels=DEFAULT)
    events = [event(n, 60 * n) for n in range(1300)]
    counts(model, events[:1100])
    assert said(model, "no label has been learned yet")
    counts(model, events[1100:])
    assert not model.problems()


def test_one_of_several_shards_keeps_all_the_labels_that_come_before_its_first_event(monkeypatch):
    monkeypatch.setattr("headrace.stream.labels.unclaimed.LIMIT", 20)
    stream = records([*map(label, range(50)), *(event(n, n) for n in range(50))])
    assert counts(waiting(), [replace(each, shards=2) for each in stream])["matched"] == 50
