import doctest
import re
import runpy
import tomllib
from pathlib import Path

import pytest

import headrace
from headrace.consumers.tune import judge, space

ROOT = Path(__file__).parents[3]
DOCS = ROOT / "docs"


@pytest.mark.parametrize("page", ["python.md", "simulator.md", "explanations.md"])
def test_the_examples_of_a_page_give_what_it_says(page):
    failed, tried = doctest.testfile(str(DOCS / page), module_relative=False, encoding="utf-8")
    assert tried and not failed


def test_the_python_page_has_every_exported_name():
    page = (DOCS / "python.md").read_text()
    assert [name for name in headrace.__all__ if f"`{name}" not in page] == []


def test_the_example_of_the_tuning_page_is_a_space():
    [example] = re.findall(r"```toml\n(.*?)```", (DOCS / "tuning.md").read_text(), re.DOTALL)
    assert len(space.Space(headrace.Pipeline.from_dict(tomllib.loads(example))).axes) == 4


def test_the_tuning_page_has_the_default_space_and_the_metrics():
    page = (DOCS / "tuning.md").read_text()
    for settings in space.DEFAULTS.values():
        row = "; ".join(f"`{key}` {', '.join(map(str, each))}" for key, each in settings.items())
        assert f"| {row} |" in page
    for metrics in (*judge.ERRORS.values(), *judge.SCORES.values()):
        assert all(f"`{metric}`" in page for metric in metrics)


def test_the_notebook_learns_and_goes_on_from_saved_state():
    notebook = runpy.run_path(str(ROOT / "examples/notebook.py"))
    mae = notebook["result"].scores.loc["beta", "mae"]
    assert mae["served"] < 0.7 * mae["last_label"]
    assert notebook["learner"].summary()["events"] == len(notebook["readings"])
