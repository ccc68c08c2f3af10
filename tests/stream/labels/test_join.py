import pytest

from headrace.stream.records import Record
from tests.shards import apply, predictions, records, rows, scores, shard

HOUR = 3600
START = 1_700_000_000
LATE = {"input": {"id": "id", "key": "k", "time": "t"}, "labels": {"wait": "2h"}}


def event(id_, hours=0.0, key="k"):
    return {"id": str(id_), "k": key, "t": START + hours * HOUR, "a": 1.0}


def label(id_, y=1.0, **fields):
    return Record({"id": str(id_), "y": y} | fields, source="labels")


def smoothing(**tables):
    models = {"m": {"type": "smoothing", "initial": 0, "rate": 0.5}}
    return shard(models, features={"a": "number"}, **LATE | tables)


def outcomes(*values, **tables):
    model = smoothing(**tables)
    apply(model, records(values))
    return {kind: count for kind, count in model.view().labels.items() if count}


def test_a_late_label_scores_the_prediction_made_at_the_time_and_then_trains():
    model = smoothing()
    assert predictions(model, [event(1), event(2), label(1, 8), label(2, 8), event(3)]) == [0, 0, 6]
    assert scores(model)["mae"] == 8
    assert model.view().waiting == 1


def test_a_label_straight_after_its_event_equals_one_inside_it():
    models = {name: {"type": name} for name in ("knn", "ridge", "hoeffding_tree")}
    data = [row | {"id": str(i)} for i, row in enumerate(rows(400))]
    tables = {"input": {"id": "id"}, "labels": {}, "task": {"history": {"lags": [1]}}}
    apart = [each for row in data for each in (row | {"y": None}, {"id": row["id"], "y": row["y"]})]
    assert predictions(shard(models, **tables), apart) == predictions(shard(models, **tables), data)


def test_a_label_before_its_event_is_learned_only_after_the_prediction():
    model = smoothing()
    assert predictions(model, [label(1, 8), event(1), event(2)]) == [0, 4]
    assert (model.view().labels["early"], model.view().labels["matched"]) == (1, 1)


def test_a_second_label_is_counted_and_not_learned():
    assert outcomes(event(1), label(1), label(1)) == {"matched": 1, "duplicate": 1}
    assert outcomes(label(1), label(1), event(1)) == {"matched": 1, "early": 1, "duplicate": 1}
    assert outcomes(event(1) | {"y": 1}, label(1)) == {"duplicate": 1}


def test_a_prediction_expires_after_wait_and_its_label_is_then_late():
    later = [event(i, 2.5) for i in range(2, 7)]
    assert outcomes(event(1), *later, label(1)) == {"expired": 1, "late": 1}
    assert outcomes(event(1), label(1, t=START + 3 * HOUR)) == {"late": 1}


def test_a_label_whose_event_never_comes_is_let_go():
    events = [event(i, i) | {"y": 1} for i in range(15)]
    assert outcomes(events[0], label("none", k="k"), *events[1:]) == {"unmatched": 1}


def test_a_label_keyed_by_its_id_whose_event_never_comes_is_unmatched():
    model = smoothing()
    stray = Record({"id": "none", "y": 1}, "labels", key=b"none")
    events = records([event(i, i / 100) | {"y": 1} for i in range(600)])
    apply(model, [events[0], stray, *events[1:]])
    assert (model.view().labels["unmatched"], model.view().labels["wrong_partition"]) == (1, 0)


def test_labels_for_keys_that_no_event_has_are_counted_and_said():
    model = smoothing()
    strays = [label(f"s{i}", k="elsewhere") for i in range(20)]
    apply(model, records([*strays, *(event(i) | {"y": 1} for i in range(100))]))
    assert model.view().labels["wrong_partition"] == 20
    assert "a key that no event has had" in model.problems()[0]


@pytest.mark.parametrize("wild", [700_000, -400_000])
def test_a_wild_time_expires_nothing_and_blocks_nothing(wild):
    before, after = [event(i) for i in range(5)], [event(i, 0.1) for i in range(5, 10)]
    stream = [*before, event("wild", wild), *after]
    assert outcomes(*stream, *(label(i) for i in range(10))) == {"matched": 10}
    later = [event(i, 0.1 + i / 100) | {"y": 1} for i in range(20, 250)]
    assert outcomes(*stream, label(0), *later) == {"matched": 1, "expired": 10}


def test_the_first_events_after_a_long_gap_wait_their_full_time():
    stream = [*(event(i) | {"y": 1} for i in range(5)), *(event(i, 1000) for i in range(5, 15))]
    assert outcomes(*stream, label(5), label(6)) == {"matched": 2}


def test_waiting_predictions_and_held_labels_are_bounded_in_number():
    model = smoothing(limits={"waiting": 10})
    apply(model, records([*map(event, range(50)), *map(label, range(100, 150))]))
    view = model.view()
    assert view.waiting <= 10 and view.held_labels <= 10
    assert view.labels["overflow"] + view.waiting == 50
    assert view.labels["dropped"] + view.held_labels == 50


def test_each_task_takes_its_label_when_it_comes():
    tasks = {name: {"kind": "regression"} for name in "yz"}
    model = smoothing(tasks=tasks)
    z = Record({"id": "1", "z": 5}, source="labels")
    apply(model, records([event(1), label(1, 3)]))
    assert model.view().waiting == 1
    [output] = apply(model, records([z, event(2)]))
    assert [answer.prediction for answer in output.tasks.values()] == [3, 5]


def test_a_forecast_is_scored_on_the_keys_reading_at_its_horizon():
    model = shard(features={}, input=LATE["input"], task={"horizon": "1h"})
    values = [("k", 0, 10), ("other", 1, 500), ("k", 0.5, 20), ("k", 1, 13), ("k", 4, 100)]
    said = predictions(model, [event(0, hours, key) | {"y": y} for key, hours, y in values])
    assert said == [10, 500, 20, 13, 100]
    assert scores(model)["sse"] == 3**2
    assert (model.view().waiting, model.view().labels["no_reading"]) == (2, 2)


def test_forecasts_are_bounded_in_number_and_need_a_time():
    model = shard(features={}, input=LATE["input"], task={"horizon": "9d"}, limits={"waiting": 5})
    outputs = apply(model, records([*(event(i, i) | {"y": 1} for i in range(20)), {"y": 1}]))
    assert model.view().waiting == 20 - model.view().labels["overflow"] <= 5
    assert "needs the event's time" in outputs[-1].reason


def test_a_wild_time_settles_no_forecast():
    model = shard(features={}, input=LATE["input"], task={"horizon": "10h"})
    predictions(model, [event(0, hours) | {"y": 1} for hours in (0, 1, 2, 3, 700_000, 4)])
    assert (scores(model)["n"], model.view().waiting) == (0, 6)
