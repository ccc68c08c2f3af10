"""Wrong clocks, long waits, shared ids, missing negatives and gaps, on default settings."""

import random
import re

import numpy as np
import pytest

import headrace
from headrace.stream import snapshot
from headrace.stream.errors import PipelineError, WouldDiscardState
from headrace.stream.records import Record
from tests.shards import (
    answers,
    apply,
    command,
    pinned,
    pipeline,
    predictions,
    records,
    rows,
    scores,
    shard,
)

START, HOUR = 1_700_000_000, 3600
INPUT = {"id": "id", "key": "k", "time": "t"}
LEVEL = {"m": {"type": "smoothing", "rate": 0.5}}


def waiting(wait="6h", kind="regression", models=None, labels=None, **tables):
    labels = {"wait": wait} | (labels or {})
    return shard(models, kind, {"a": "number"}, input=INPUT, labels=labels, **tables)


def event(id_, seconds, key="k", **fields):
    return {"id": id_, "k": key, "t": START + seconds, "a": 1.0} | fields


def label(id_, y=1.0, **fields):
    return Record({"id": id_, "y": y} | fields, source="labels")


def delayed(events, delay, y=lambda event: 1.0):
    """Each event's label comes so many events later, if `y` gives one. The last do not come."""
    for number, each in enumerate(events):
        yield each
        if number >= delay and (value := y(earlier := events[number - delay])) is not None:
            yield label(earlier["id"], value)


def counts(model, values=()):
    apply(model, records(list(values)))
    return {outcome: count for outcome, count in model.view().labels.items() if count}


def said(model, words):
    return [problem for problem in model.problems() if words in problem]


@pytest.mark.parametrize("keys", [1, 4, 50])
def test_three_events_from_the_future_expire_nothing(keys):
    live = [event(n, n, f"u{n % keys}") for n in range(1000)]
    fast = [event(f"f{n}", 8 * HOUR + n, "u0") for n in range(3)]
    assert counts(waiting(), [*live, *fast, *map(label, range(1000))]) == {"matched": 1000}


@pytest.mark.parametrize("hours", [8, -8, 24 * 400, -24 * 365 * 53])
@pytest.mark.parametrize(("fleet", "first"), [(3, 0), (3, 2), (50, 0), (50, 1), (300, 100)])
def test_a_third_of_the_devices_with_a_wrong_clock_cost_the_rest_no_label(hours, fleet, first):
    wrong, step = range(first, first + fleet // 3), 30 * 60 / fleet
    events = [
        event(n, n * step + hours * HOUR * (n % fleet in wrong), f"u{n % fleet}")
        for n in range(72 * fleet)
    ]
    model, delay = waiting(), 11 * fleet
    healthy = [each for each in events[:-delay] if each["id"] % fleet not in wrong]
    found = counts(model, delayed(events, delay, lambda e: None if e["id"] % fleet in wrong else 1))
    assert found["matched"] == len(healthy)
    assert found["expired"] > 5 * len(wrong)
    [problem] = said(model, "times differ")
    named = {int(name) for name in re.findall(r"'u(\d+)'", problem)}
    assert named <= set(wrong) and len(named) == min(len(wrong), 20)


@pytest.mark.parametrize("key", [lambda n: f"u{n % 10}", lambda n: "old", lambda n: f"old{n}"])
@pytest.mark.parametrize("share", [1, 5])
def test_old_events_among_live_ones_cost_no_label(key, share):
    events = []
    for n in range(1500):
        events.append(event(n, 60 * n, f"u{n % 10}"))
        old = range(share * n, share * n + share) if 500 <= n < 800 else ()
        events += [event(f"b{m}", 60 * m - 900 * HOUR, key(m)) for m in old]
    assert counts(waiting(), delayed(events, 300)) == {"matched": len(events) - 300}


def test_a_healthy_fleet_with_gaps_has_no_problem_and_unlabelled_predictions_expire():
    events = [event(n, 60 * n + 50 * HOUR * (n // 1000), f"u{n % 30}") for n in range(2900)]
    model = waiting()
    found = counts(model, delayed(events, 0, lambda each: 1 if each["id"] % 2 else None))
    assert (found["matched"], model.problems()) == (1450, [])
    assert 180 <= model.view().waiting <= 220


@pytest.mark.parametrize("excess", [1.044, 2, 10])
def test_past_the_limit_the_loss_is_in_proportion_even_and_named(excess):
    model, delay = waiting("30d", limits={"waiting": 1000}), round(1000 * excess)
    events = [event(n, n, f"u{n % 7}") for n in range(4 * delay)]
    found = counts(model, delayed(events, delay, lambda each: each["id"]))
    assert found["matched"] / (3 * delay) > 0.85 / excess
    assert found["matched"] + found["dropped"] == 3 * delay
    learned = np.frombuffer(model.view(detail=True).tasks["y"].scores.charts.trace["labels"].data)
    by_phase = np.bincount((4 * (learned % delay) // delay).astype(int))
    assert by_phase.min() > 0.75 * by_phase.max()
    assert said(model, "raise limits.waiting") and not said(model, "labels.wait")


def test_the_share_that_may_wait_grows_back_and_the_problem_clears():
    model = waiting("30d", limits={"waiting": 200})
    counts(model, [*(event(n, n) for n in range(600)), *map(label, range(600))])
    before = counts(model, delayed([event(n, n) for n in range(600, 6000)], 0))["matched"]
    after = counts(model, delayed([event(n, n) for n in range(6000, 7000)], 0))["matched"]
    assert (after - before, model.problems()) == (1000, [])


def test_devices_that_number_their_own_events_get_their_own_labels():
    model = waiting(models=LEVEL)
    events = [event(n, n, key) for n in range(20) for key in "AB"]
    labels = [label(n, {"A": 10, "B": 50}[key], k=key) for n in range(20) for key in "BA"]
    assert counts(model, [labels[0], *events, *labels[1:]]) == {"matched": 40, "early": 1}
    assert predictions(model, [event(20, 20, key) for key in "AB"]) == [10, 50]


def test_a_label_that_may_be_for_either_of_two_keys_is_not_guessed():
    model, events = waiting(), [event(n, n, key) for n in range(20) for key in "AB"]
    assert counts(model, [*events, *map(label, range(20))]) == {"ambiguous": 20}
    assert said(model, "give each label its event's key")
    assert counts(waiting(), [label(0, 1), label(0, 2), *events[:2]]) == {"ambiguous": 2}


def test_a_labels_kafka_key_is_its_key_if_an_event_has_had_it():
    def keyed(id_, key):
        return Record({"id": id_, "y": 1}, "labels", key=key)

    stream = [event(0, 0, "A"), event(0, 0, "B"), event(1, 0, "A"), keyed(0, b"B"), keyed(1, b"1")]
    assert counts(waiting(), stream) == {"matched": 2}


@pytest.mark.parametrize("shuffled", [False, True])
def test_days_of_events_and_then_their_labels_all_match(shuffled):
    model, ids = waiting("24h"), list(range(5000))
    counts(model, [event(n, 86.4 * n, f"u{n % 5}") for n in ids])
    assert said(model, "no label has come")
    random.Random(0).shuffle(ids) if shuffled else None
    assert counts(model, map(label, ids)) == {"matched": 5000}
    assert not model.problems()


def test_labels_whose_producer_is_down_and_slowly_catches_up_all_match():
    stream, sent = [], 0
    for n in range(6000):
        stream.append(event(n, 60 * n, f"u{n % 5}"))
        for _ in range(0 if 1000 <= n < 3000 else 2):
            if sent < n - 300:
                stream.append(label(sent))
                sent += 1
    assert counts(waiting(), stream) == {"matched": sent}


def frauds(count):
    rng = random.Random(0)
    events = [event(n, 60 * n, f"u{n % 20}", a=rng.gauss(0, 1)) for n in range(count)]
    truth = [rng.random() < 1 / (1 + np.exp(3 - 2 * each["a"])) for each in events]
    return list(delayed(events, 10, lambda each: truth[each["id"]] or None)), truth


def test_default_labels_leave_probabilities_and_scores_unbiased():
    models, (stream, truth) = {"m": {"type": "logistic", "rate": 0.05}}, frauds(4000)
    model = pinned(waiting("20h", "classification", models, {"default": {"y": False}}))
    chances = [each.probabilities["true"] for each in answers(model, stream)[2000:]]
    assert np.mean(chances) == pytest.approx(np.mean(truth), rel=0.2)
    ended = 4000 - model.view().waiting
    assert 2750 < ended <= 2800
    found, view = counts(model), model.view().tasks["y"]
    assert found["defaulted"] == truth[:ended].count(False)
    assert found["matched"] == sum(truth[:-10])
    assert view.unlabelled == 4000 - ended
    assert not model.problems()
    by_class = scores(model)["per_class"]
    assert by_class["true"]["n"] == sum(truth[ended - scores(model)["n"] : ended])


def test_without_a_default_labels_of_one_class_are_a_problem_that_names_it():
    model = waiting(kind="classification")
    counts(model, frauds(2000)[0])
    assert said(model, "labels.default")


@pytest.mark.parametrize(
    ("default", "message"), [({"z": 0}, "no target"), ({"y": "x"}, "no label")]
)
def test_a_default_that_is_no_label_is_refused(default, message):
    with pytest.raises(PipelineError, match=message):
        waiting(labels={"default": default})


def forecasting(horizon, **tables):
    return shard(LEVEL, features={"a": "number"}, input=INPUT, task={"horizon": horizon}, **tables)


@pytest.mark.parametrize("before", [1, 30])
def test_a_reading_six_months_later_is_not_a_forecasts_outcome(before):
    model = forecasting("1h")
    stream = [event(n, n * HOUR, y=1) for n in range(before)] + [event(-1, 4380 * HOUR, y=99)]
    assert counts(model, stream) == {"no_reading": 1}
    assert scores(model)["n"] == before - 1 and not scores(model)["mae"]


@pytest.mark.parametrize("jitter", [0, 20])
def test_a_forecast_is_scored_if_and_only_if_its_hour_has_a_reading(jitter):
    rng, model = random.Random(0), forecasting("24h")
    hours = [*range(40), *(hour for hour in range(40, 600) if rng.random() > 0.15)]
    counts(model, [event(h, h * HOUR + rng.uniform(0, jitter), y=h) for h in hours])
    assert scores(model, "last_label")["n"] == len({h + 24 for h in hours} & set(hours))
    assert scores(model, "last_label")["mae"] == 24


def test_a_key_that_falls_silent_loses_its_forecasts_in_the_end():
    model = forecasting("1h")
    stream = [
        event("last", 0, "dead", y=1),
        *(event(n, n * 600, f"u{n % 3}", y=1) for n in range(400)),
    ]
    assert counts(model, stream) == {"no_reading": 1}


def test_forecasts_whose_targets_come_late_and_out_of_order_each_learn_their_own():
    model = forecasting("1h", labels={})
    counts(model, [event(n, n * HOUR, y=None if n else 0) for n in range(6)])
    counts(model, [label(n, n) for n in (5, 3, 1, 4, 2)])
    trace = model.view(detail=True).tasks["y"].scores.charts.trace
    labels, times = (np.frombuffer(trace[name].data) for name in ("labels", "times"))
    assert labels.tolist() == [5, 3, 1, 4, 2] == ((times - START) / HOUR + 1).tolist()


def test_an_early_label_with_a_class_too_many_is_rejected():
    model = waiting(kind="classification", limits={"classes": 2})
    [rejection] = apply(model, [label(n, y) for n, y in enumerate("pqr")])
    assert rejection.kind == "classes" and said(model, "raise limits.classes")
    assert counts(model, [event(n, n) for n in range(3)]) == {"matched": 2, "early": 2}


def test_a_lower_limit_on_waiting_needs_consent():
    model = waiting()
    counts(model, [event(n, n) for n in range(100)])
    blob, lowered = snapshot.dump(model), waiting(limits={"waiting": 40}).pipeline
    with pytest.raises(WouldDiscardState, match=r"60 predictions that wait: limits\.waiting"):
        snapshot.load(blob, lowered)
    found = counts(snapshot.load(blob, lowered, discard=True), map(label, range(100)))
    assert found == {"matched": 40, "dropped": 60, "overflow": 60}


def test_an_event_that_comes_twice_is_learned_once_and_counted():
    data = [row | {"id": n} for n, row in enumerate(rows(300))]
    spec = pipeline({"m": {"type": "ridge"}}, input={"id": "id"})
    twice = headrace.replay(spec, [*data[:200], *data[100:], data[0] | {"a": 9}])
    once = headrace.replay(spec, [*data, data[0] | {"a": 9}])
    assert twice.scores.equals(once.scores)
    assert twice.summary["rejections"] == {"repeat": 100}
    assert twice.learner.feed(data[-1]).tasks == twice.learner.predict(data[-1]).tasks
    assert not headrace.replay(pipeline(), [data[0]] * 3).summary["rejected"]


def test_a_problem_with_labels_clears_once_they_are_mended():
    model, events = waiting("30d"), [event(n, n, f"u{n % 5}") for n in range(3000)]
    counts(model, [each for e in events[:1000] for each in (e, label(f"x{e['id']}", k="other"))])
    assert said(model, "a key that no event has had")
    counts(model, delayed(events[1000:], 0))
    assert not model.problems()


def test_labels_with_wrong_ids_or_too_long_a_delay_are_problems():
    events = [event(n, 60 * n) for n in range(1500)]
    wrong, slow = waiting(), waiting()
    counts(wrong, [*events[:200], *(label(f"x{n}") for n in range(1000))])
    counts(slow, delayed(events, 400))
    assert said(wrong, "have found no event") and said(slow, "raise labels.wait")


def test_a_first_start_on_topics_that_retention_has_cut_blames_no_partitioner():
    model, events = waiting(), [event(n, 10 * n, f"u{n % 300}") for n in range(4000)]
    stream = [
        each for n, e in enumerate(events) for each in (e, label(n - 720, k=f"u{(n - 720) % 300}"))
    ]
    assert "wrong_partition" not in counts(model, stream)
    assert not model.problems()


@pytest.mark.parametrize(
    ("limit", "model"),
    [("keys", "smoothing"), ("categories", "ridge"), ("model_keys", "ridge")],
)
def test_a_limit_that_bites_is_a_problem_until_it_stops(limit, model):
    tables = {"input": {"key": "k"}, "features": {"k": "category"}, "limits": {limit: 5}}
    limited = shard({"m": {"type": model, "per_key": True}}, **tables)
    predictions(limited, [{"k": n % 8, "y": 1} for n in range(50)])
    assert said(limited, f"raise limits.{limit}")
    predictions(limited, [{"k": 1, "y": 1}] * 1100)
    assert not limited.problems()


def test_a_frozen_task_and_a_champion_that_loses_to_the_baseline_are_problems():
    model = pinned(
        shard({"m": {"type": "smoothing", "rate": 0.001}}, features={}, task={"window": 100})
    )
    predictions(model, [{"y": n} for n in range(600)])
    assert said(model, "release the pinned champion")
    predictions(model, [command("promote", "y"), *({"y": n} for n in range(600, 1500))])
    assert not model.problems()
    predictions(model, [command("freeze")])
    assert said(model, "frozen")


def test_defaults_go_on_when_most_keys_fall_silent():
    model = waiting(kind="classification", labels={"default": {"y": False}})
    found = counts(model, [event(n, 60 * n, f"u{n % (10 if n < 500 else 4)}") for n in range(2000)])
    assert found["defaulted"] > 1600


def test_defaults_that_cannot_come_since_time_stands_still_are_a_problem():
    model = waiting(kind="classification", labels={"default": {"y": False}})
    counts(model, [event(n, 0) for n in range(1500)])
    assert said(model, "stood still") and not model.view().absent


@pytest.mark.parametrize(("fleet", "wrong", "burst"), [(1000, 60, 20), (300, 90, 30), (10, 1, 90)])
def test_a_wrong_minority_cannot_outvote_the_rest_by_saying_more(fleet, wrong, burst):
    events, healthy = [], 0
    for round_ in range(6):
        events += [event(f"{round_}-{k}", round_ * HOUR, f"u{k}") for k in range(fleet)]
        for n in range(wrong * burst if round_ in (2, 3) else 0):
            events.append(event(f"{round_}+{n}", (round_ + 8) * HOUR + n, f"u{n % wrong}"))
        due = range(wrong, fleet) if round_ > 1 else ()
        events += [label(f"{round_ - 2}-{k}") for k in due]
        healthy += len(due)
    assert counts(waiting(), events)["matched"] == healthy


def test_a_lone_devices_short_glitch_costs_no_label():
    events = [event(n, 60 * n + 55 * HOUR * (500 <= n < 520)) for n in range(1000)]
    assert counts(waiting(), delayed(events, 300)) == {"matched": 700}


def test_an_outage_of_one_targets_labels_is_waited_out_and_named():
    model = waiting(tasks={name: {"kind": "regression"} for name in "yz"})
    z = [Record({"id": n, "z": 1}, "labels") for n in range(2000)]
    counts(
        model,
        [each for n in range(2000) for each in [event(n, 60 * n), label(n), z[n]][: 2 + (n < 500)]],
    )
    assert said(model, "no label has come for 'z'")
    assert counts(model, z[500:]) == {"matched": 4000}


def test_an_early_label_finds_its_event_when_the_id_has_come_round_again():
    stream = [
        each for n in range(3000) for each in (label(n % 1000, k="k"), event(n % 1000, 60 * n))
    ]
    model = waiting()
    assert counts(model, stream) == {"matched": 3000, "early": 3000}
    assert not model.problems()


def test_a_forecast_finds_a_reading_that_was_overtaken():
    hours = [n + (n % 10 == 5) - (n % 10 == 6) for n in range(300)]
    model = forecasting("24h")
    assert counts(model, [event(h, h * HOUR, y=h) for h in hours]) == {}
    assert (scores(model, "last_label")["n"], scores(model, "last_label")["mae"]) == (276, 24)


def test_a_held_label_is_learned_by_adopted_models_that_never_saw_its_class():
    model = waiting(kind="classification")
    counts(model, [label(1, "rare")])
    model.adopt(waiting(kind="classification"))
    assert predictions(model, [event(1, 0), event(2, 1)]) == [None, "rare"]
