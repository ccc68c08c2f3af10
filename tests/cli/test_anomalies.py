import json
import tomllib

import headrace as library
from headrace.producers.fleet import Fleet
from tests.cli.calling import headrace


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_from_a_broken_unit_to_its_alert(tmp_path):
    data, pipeline = tmp_path / "fleet.jsonl", tmp_path / "fleet.toml"
    headrace("simulate", "--units", 3, "--events", 1200, "--fault", "shift:1:1050", "--out", data)
    for reading, sound in zip(lines(data), Fleet(3).readings(), strict=False):
        struck = reading["unit"] == "unit-1" and int(reading["id"]) >= 1050
        assert [name for name in sound if sound[name] != reading[name]] == ["indoor_temp"] * struck

    drafted = headrace(
        "init",
        data,
        "--anomaly",
        "indoor_temp",
        "--anomaly",
        "outdoor_temp",
        "--anomaly",
        "humidity",
    )
    pipeline.write_text(drafted.out)
    tables = tomllib.loads(drafted.out)
    assert (tables["input"]["key"], [*tables["tasks"]]) == ("unit", ["anomaly"])

    alerts, predictions = tmp_path / "alerts.jsonl", tmp_path / "predictions.jsonl"
    replayed = headrace("replay", pipeline, data, "--alerts", alerts, "--predictions", predictions)
    assert "unit-1: indoor_temp " in replayed.out
    [alert] = lines(alerts)
    [event] = [each for each in lines(predictions) if each["tasks"]["anomaly"]["alert"]]
    assert (event["key"], event["time"]) == ("unit-1", alert["time"])
    assert event["tasks"]["anomaly"]["reasons"] == alert["reasons"]
    assert (
        json.loads(headrace("replay", pipeline, data, "--json").out)["tasks"]["anomaly"]["open"]
        == 1
    )

    result = library.replay(pipeline, data)
    assert result.alerts["episode"].tolist() == [alert["episode"]]
    assert result.predictions["anomaly.alert"].sum() == 1
    assert result.learner.feed(lines(data)[-2] | {"id": "next"}).tasks["anomaly"].prediction


def test_init_adds_the_task_to_others_and_refuses_what_is_no_number(tmp_path):
    headrace("simulate", "--events", 300, "--out", data := tmp_path / "fleet.csv")
    tasks = tomllib.loads(headrace("init", data, "--target", "beta", "--anomaly", "co2").out)[
        "tasks"
    ]
    assert (tasks["beta"]["kind"], tasks["anomaly"]["fields"]) == ("regression", ["co2"])
    for options in (["--anomaly", "room"], ["--anomaly", "c02"], []):
        refused = headrace("init", data, *options)
        assert refused.code == 2
        assert (options or ["--anomaly"])[-1] in refused.err
