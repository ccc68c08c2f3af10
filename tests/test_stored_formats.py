"""What users stored with a release opens, whole, in every later one.

A folder under fixtures/stored has a state file that was saved in mid-stream, and a recording of the
rest. Those files are never written again.
"""

import json
from pathlib import Path

import pytest

from headrace import Learner
from tests.cli.calling import headrace

FOLDERS = sorted((Path(__file__).parent / "fixtures/stored").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_stored_state_goes_on_with_a_stored_recording(folder, tmp_path):
    expected = json.loads((folder / "expected.json").read_text())
    called = headrace(
        *("replay", folder / "pipeline.toml", folder / "rest.recording", "--json"),
        *("--state", folder / "halfway.state", "--predictions", tmp_path / "out"),
    )
    assert called.code == 0, called.err
    summary = json.loads(called.out)
    assert (summary["events"], summary["rejected"]) == (expected["events"], expected["rejected"])
    assert summary["labels"]["matched"] == expected["matched"]
    for task in summary["tasks"].values():
        assert not any(model["errors"] for model in task.get("models", {}).values())

    # The first answer depends on the stored state alone, and later ones also on how models learn.
    first = json.loads((tmp_path / "out").read_text().splitlines()[0])
    for task, answer in expected["first"].items():
        assert first["tasks"][task]["model"] == answer["model"]
        assert first["tasks"][task]["prediction"] == pytest.approx(answer["prediction"])
    for model, mae in expected["mae"].items():
        found = summary["tasks"]["beta"]["models"][model]["overall"]["mae"]
        # The blend is no stored model, and may have come to do better with the same ones.
        assert found == pytest.approx(mae, rel=0.02) or (model == "blend" and found < mae)


def test_what_stored_state_has_parked_comes_back():
    """The state of format 4 is that of format 3, after an edit that took out `exact`."""
    before, after = (FOLDERS[0].parent / name for name in ("v3", "v4"))
    undone, unedited = (
        Learner.load(before / "pipeline.toml", folder / "halfway.state")
        for folder in (after, before)
    )
    weights = unedited.explain("beta", "exact").weights
    assert weights
    assert undone.explain("beta", "exact").weights == weights
