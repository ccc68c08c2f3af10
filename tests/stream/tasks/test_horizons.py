from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest

from headrace.consumers.summary import summarise
from headrace.consumers.verdicts import verdict
from headrace.stream import snapshot
from headrace.stream.errors import PipelineError
from tests.shards import answers, apply, command, pipeline, preview, records, scores, shard

START = datetime(2024, 1, 1, tzinfo=UTC)
TIMED = {"input": {"time": "time"}, "features": {}}


def hourly(values):
    return [{"time": START.timestamp() + 3600 * hour, "y": y} for hour, y in enumerate(values)]


def forecaster(horizon, **task):
    return shard({"m": {"type": "smoothing"}}, task={"horizon": horizon} | task, **TIMED)


def test_each_horizon_answers_as_a_task_with_only_that_horizon_does():
    data = hourly(np.random.default_rng(0).normal(size=150).cumsum().tolist())
    both = answers(forecaster(["1d", "1h"], interval=0.9), data)
    for place, hours in enumerate([1, 24]):
        alone = answers(forecaster(f"{hours}h", interval=0.9), data)
        for hour, (answer, expected) in enumerate(zip(both, alone, strict=True)):
            forecast = answer.forecasts[place]
            assert forecast.for_ == expected.for_ == START + timedelta(hours=hour + hours)
            assert (forecast.prediction, forecast.interval) == (
                expected.prediction,
                expected.interval,
            )
    written = msgspec.to_builtins(both[-1])
    assert list(written["forecasts"][0]) == ["for", "prediction", "interval"]
    assert written["forecasts"][0].items() <= written.items()
    assert "forecasts" not in msgspec.to_builtins(alone[-1])


def test_commands_and_previews_go_by_the_name_of_the_table():
    model, data = forecaster({"every": "1h", "up_to": "3h"}), hourly(range(20))
    assert list(model.tasks) == ["y", "y@2h", "y@3h"]
    apply(model, records([*data[:-1], command("promote", "y", "m"), command("freeze", "y@2h")]))
    assert [task.selector.champion for task in model.tasks.values()] == ["m"] * 3
    assert [task.selector.frozen for task in model.tasks.values()] == [False, True, False]
    [last] = records([data[-1] | {"y": None}])
    assert preview(model, last) == apply(model, [last])[0]


def test_further_horizons_leave_the_stored_one_whole():
    model, data = forecaster("1h"), hourly(range(60))
    apply(model, records(data[:50]))
    wider = snapshot.load(snapshot.dump(model), forecaster(["1h", "2h"]).pipeline)
    assert [a.prediction for a in answers(wider, data[50:])] == [
        a.prediction for a in answers(model, data[50:])
    ]


def test_many_horizons_take_late_labels():
    task = {"horizon": {"every": "1h", "up_to": "70h"}}
    model = shard(task=task, features={}, input={"time": "time", "id": "id"}, labels={})
    events = [row | {"id": str(row["y"]), "y": None} for row in hourly(range(75))]
    labels = [{"id": str(y), "y": y} for y in range(75)]
    pairs = zip(records(events), records(labels), strict=True)
    apply(model, [r for e, y in pairs for r in (e, msgspec.structs.replace(y, source="labels"))])
    assert scores(model, "last_label", "y@70h")["mae"] == 71


@pytest.mark.parametrize(
    "horizon",
    [[], ["1h", 5], ["0s"], {"every": "1h"}, {"every": "0s", "up_to": "1h"},
     {"every": "2h", "up_to": "1h"}, {"every": "1ms", "up_to": "52w"}],
)  # fmt: skip
def test_a_bad_horizon_is_named(horizon):
    with pytest.raises(PipelineError, match=r"tasks\.y: horizon must"):
        pipeline(task={"horizon": horizon})


def test_a_forecast_is_judged_against_the_same_time_yesterday_and_last_week():
    week = np.random.default_rng(0).normal(size=168)
    values = np.tile(week, 4)
    model = forecaster("6h")
    data = records(hourly(values.tolist()))
    apply(model, data[:168])
    # Until a baseline can reach back that far, the next nearer one stands in.
    assert scores(model, "last_week")["n"] == scores(model, "last_label")["n"] == 162
    model.reset_scores()
    apply(model, data[168:])
    assert scores(model, "last_week")["mae"] == 0
    assert scores(model, "yesterday")["mae"] == pytest.approx(abs(week - np.roll(week, 24)).mean())
    task = summarise([model.view()])["tasks"]["y"]
    assert task["champion"] == "last_week"
    assert verdict(task, model.pipeline.tasks["y"], "overall").baseline == "last_week"


@pytest.mark.parametrize("kind", ["regression", "classification"])
def test_noise_earns_no_praise(kind):
    noise = np.random.default_rng(0).lognormal(sigma=1.5, size=3000)
    model = shard(kind=kind, features={})
    apply(model, records({"y": y} for y in (noise if kind == "regression" else noise > 4).tolist()))
    said = verdict(summarise([model.view()])["tasks"]["y"], model.pipeline.tasks["y"], "overall")
    assert said.tone != "good"
    assert said.baseline in ("running_mean", "running_median", "commonest_class")


def test_a_model_may_have_the_name_of_a_baseline():
    models = {name: {"type": "smoothing", "rate": 0.5} for name in ("yesterday", "running_mean")}
    model = shard(models, task={"horizon": "1h", "blend": True}, **TIMED)
    apply(model, records(hourly(range(60))))
    assert model.pipeline.tasks["y"].baselines == ["last_label", "running_median", "last_week"]
    assert scores(model, "yesterday") == scores(model, "running_mean")
