"""A committed recording and its results: late labels, a command and a bad record, on 2 partitions.

The results are those of a release. What each model predicts must stay as it was then. Which of
them is served, and the intervals and calibration around it, are free to improve.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.cli.calling import COMMAND, headrace

FOLDER = Path(__file__).parents[2] / "fixtures/replay"
REPLAY = "replay", FOLDER / "pipeline.toml", FOLDER / "readings.recording", "--json"


def close_to(text):
    """The last digits may differ between processors and builds of numpy."""
    return json.loads(text, parse_float=lambda each: pytest.approx(float(each), rel=1e-9, abs=1e-9))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    predictions = tmp_path_factory.mktemp("replay") / "predictions.jsonl"
    return headrace(*REPLAY, "--predictions", predictions).out, predictions.read_text()


def test_the_recording_gives_its_committed_scores(results):
    found, text = json.loads(results[0]), (FOLDER / "scores.json").read_text()
    committed, tasks = close_to(text), json.loads(text)["tasks"]
    for name, task in committed.pop("tasks").items():
        task["models"].pop("blend", None)
        assert {m: found["tasks"][name]["models"][m] for m in task["models"]} == task["models"]
    assert {name: found[name] for name in committed} == committed

    def served(tasks, name, metric):
        return tasks[name]["served"]["overall"][metric]

    assert served(found["tasks"], "beta", "mae") <= 1.03 * served(tasks, "beta", "mae")
    assert served(found["tasks"], "mode", "accuracy") >= served(tasks, "mode", "accuracy") - 0.02


def test_the_recording_gives_its_committed_predictions(results):
    committed, compared = (FOLDER / "predictions.jsonl").read_text().splitlines(), 0
    for found, then in zip(
        map(json.loads, results[1].splitlines()), map(close_to, committed), strict=True
    ):
        answers = found.pop("tasks")
        for task, answer in then.pop("tasks").items():
            if answers[task]["model"] == answer["model"] != "blend":
                assert answers[task]["prediction"] == answer["prediction"]
                compared += 1
        assert found == then | {"pipeline": found["pipeline"]}
    assert compared > 200


def test_results_do_not_change_with_the_hash_seed(results, tmp_path):
    # This process has a random seed, unless it was told otherwise.
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    command = [*COMMAND, *REPLAY, "--predictions", tmp_path / "out"]
    scores = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
    assert (scores, (tmp_path / "out").read_text()) == results
