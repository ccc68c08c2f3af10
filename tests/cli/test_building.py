import json
import runpy
from pathlib import Path

from tests.cli.calling import headrace

FOLDER = Path(__file__).parents[2] / "examples" / "building"


def test_the_building_is_predicted_from_its_rooms_and_the_weather(tmp_path):
    runpy.run_path(str(FOLDER / "generate.py"))["write"](tmp_path, days=4)
    called = headrace(
        *("replay", FOLDER / "building.toml", tmp_path / "meter.csv", "--json"),
        *(f"--source=room={tmp_path}/rooms.csv", f"--source=weather={tmp_path}/weather.csv"),
    )
    summary = json.loads(called.out)
    assert (called.code, summary["events"], summary["problems"]) == (0, 4 * 96 * 3, [])
    task = summary["tasks"]["cooling"]
    last = task["models"]["last_label"]
    assert task["served"]["rolling"]["mae"] < 0.5 * last["rolling"]["mae"]
