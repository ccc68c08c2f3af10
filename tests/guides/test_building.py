import json
import runpy
from datetime import datetime, timedelta

import numpy as np

from tests.guides.guide import ROOT, Guide
from tests.topics import eventually, read_topic

HOUSE = runpy.run_path(str(ROOT / "examples/building/house.py"))
HOUR = timedelta(hours=1)


def hour_of(text):
    return (datetime.fromisoformat(text) - HOUSE["HOURS"][0]) // HOUR


def test_the_house_is_forecast_and_its_broken_sensors_raise_alerts(
    broker, default_connection, name, tmp_path
):
    replacements = {"127.0.0.1:9092": broker, "--port 8000": "--port 0"}
    replacements |= {"--name house": f"--name {name}", '"house.': f'"{name}.'}
    with Guide("building", tmp_path, replacements) as guide:
        guide.follow("1. Draft a pipeline")
        readings = map(json.loads, (tmp_path / "readings.jsonl").read_text().splitlines())
        power = {hour_of(r["time"]): r["state"] for r in readings if r["entity_id"] == "power"}
        [replayed] = guide.follow("2. Try it on the history")
        assert "bedroom stopped coming (silent)" in replayed
        guide.follow("3. Go live")
        eventually(lambda: guide.log(2).count("power ") == len(power), 120)
        eventually(lambda: guide.log(2).count("alert ") >= 3)
        guide.follow("4. Stop")

    alerts = [line.split()[1:] for line in guide.log(2).splitlines() if line.startswith("alert")]
    assert [each[1:3] for each in alerts] == [
        ["open", "humidity"],
        ["closed", "humidity"],
        ["open", "bedroom"],
    ]
    assert 0 <= hour_of(alerts[0][0]) - HOUSE["STUCK"].start < 12
    assert 0 <= hour_of(alerts[2][0]) - HOUSE["DEAD"].start < 12

    true = {hour: float(state) for hour, state in power.items() if state != "unavailable"}
    errors, covered = [], []
    for message in read_topic(default_connection, f"{name}.predictions")[len(power) // 2 :]:
        record = json.loads(message.value)
        now, forecasts = hour_of(record["time"]), record["tasks"]["power"]["forecasts"]
        assert [hour_of(each["for"]) - now for each in forecasts] == [*range(1, 25)]
        for hour, each in enumerate(forecasts, now + 1):
            if hour in true and hour - 24 in true:
                errors.append([true[hour] - each["prediction"], true[hour] - true[hour - 24]])
                covered.append(each["interval"][0] <= true[hour] <= each["interval"][1])
    served, yesterday = np.abs(errors).mean(axis=0)
    assert served < 0.9 * yesterday
    assert 0.85 < np.mean(covered) < 0.95
