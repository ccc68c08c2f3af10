import pytest

from headrace.consumers.summary import summarise
from headrace.stream.errors import UsageError
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from tests.consumers.replay.streams import LATE, QUICK, records, replayed


def counting(delay, minutes=range(8), task=None, **tables):
    """Event n has the label n, and only `last_label` to predict it."""
    document = {"name": "p", "tasks": {"y": {"kind": "regression"} | (task or {})}}
    pipeline = Pipeline.from_dict(document | {"input": {"time": "t"}} | tables)
    rows = [{"t": 1.7e9 + 60 * minute, "y": n, "id": n, "x": 0} for n, minute in enumerate(minutes)]
    made = [Record(row, offset=n) for n, row in enumerate(rows)]
    shards, outputs = replayed(pipeline, made, Delay.parse(delay))
    return [each.tasks["y"].prediction for each in outputs], summarise(shards.views())


def test_a_label_comes_after_that_many_further_events():
    assert counting(0)[0] == [None, 0, 1, 2, 3, 4, 5, 6]
    assert counting(2)[0] == [None, None, None, 0, 1, 2, 3, 4]


def test_a_label_comes_once_that_much_event_time_has_passed():
    assert counting("3m", minutes=[0, 1, 2, 3, 4, 20, 21])[0] == [None, None, None, 0, 1, 4, 4]


def test_the_labels_of_the_last_events_are_scored_too():
    _, summary = counting(2)
    served = summary["tasks"]["y"]["served"]["overall"]
    assert (served["n"], served["mae"]) == (5, 3)
    assert (summary["labels"]["matched"], summary["waiting"]) == (8, 0)


def test_a_delay_longer_than_the_pipeline_waits_loses_the_labels():
    tables = {"input": {"time": "t", "id": "id"}, "labels": {"wait": "2m"}}
    predictions, summary = counting("30m", range(300), features={"x": "number"}, **tables)
    # Until the first label comes, their producer may be down, and so the predictions wait.
    assert set(predictions[100:]) == {predictions[100]}
    assert summary["labels"]["late"] > 200
    assert "raise labels.wait" in summary["problems"][0]


def test_a_forecast_neither_sees_nor_is_scored_on_a_value_too_early():
    predictions, summary = counting(1, task={"horizon": "3m"})
    assert predictions == [None, None, 0, 1, 2, 3, 4, 5]
    # Events 2 to 4 are answered by events 5 to 7.
    served = summary["tasks"]["y"]["served"]["overall"]
    assert (served["n"], served["mae"]) == (3, 5)


def test_a_delay_gives_the_predictions_of_labels_that_really_come_late():
    _, real = replayed(Pipeline.from_dict(LATE), records(500, delay=12))
    _, made_late = replayed(Pipeline.from_dict(QUICK), records(500), Delay(events=12))
    assert [each.tasks for each in made_late] == [each.tasks for each in real]


def test_a_duration_needs_times():
    with pytest.raises(UsageError, match="as a number of events"):
        counting("1m", input={})


@pytest.mark.parametrize("text", ["soon", "-3", "1.5", ""])
def test_a_delay_that_is_neither_a_count_nor_a_duration_is_refused(text):
    with pytest.raises(UsageError, match="label delay"):
        Delay.parse(text)
