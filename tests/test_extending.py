"""The examples in docs/extending.md, each as one file and one line, and the architecture's tour."""

import ast
import importlib
import random
import re
import statistics
import sys
import tomllib
from pathlib import Path

import pytest

import headrace
from headrace.stream import catalogue
from headrace.stream.errors import PipelineError
from tests.stream.models.invariants import check

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/extending.md").read_text()
DOCUMENT = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])


@pytest.fixture
def extended(tmp_path, monkeypatch):
    files = re.findall(r"```python\n# (\S+)\.py\n(.*?)```", PAGE, re.DOTALL)
    lines = re.findall(r"In `(\w+)`, add `(.*)`", PAGE)
    assert len(files) == len(lines) == 3
    for (path, code), (table, line) in zip(files, lines, strict=True):
        package, _, module = path.replace("/", ".").rpartition(".")
        (tmp_path / f"{module}.py").write_text(code)
        folder = importlib.import_module(package)
        monkeypatch.setattr(folder, "__path__", [*folder.__path__, str(tmp_path)])
        monkeypatch.delitem(sys.modules, f"{package}.{module}", raising=False)
        [entry] = ast.literal_eval(f"{{{line}}}").items()
        monkeypatch.setitem(getattr(catalogue, table), *entry)


def visits(count):
    """A shop has a visitor for every ten seconds since its last report."""
    rng, clocks = random.Random(0), {"a": 0, "b": 0}
    for _ in range(count):
        shop, visitors = rng.choice("ab"), rng.randint(0, 9)
        clocks[shop] += 10 * visitors
        yield {
            "shop": shop,
            "time": clocks[shop],
            "temperature": rng.random(),
            "visitors": visitors,
        }


def test_the_examples_work_together_and_keep_the_invariants(extended):
    pipeline, data = headrace.Pipeline.from_dict(DOCUMENT), list(visits(400))
    check(pipeline, data)
    result, labels = headrace.replay(pipeline, data), [row["visitors"] for row in data]
    assert result.predictions["visitors.prediction"].tolist()[-100:] == labels[-100:]
    assert result.learner.explain("visitors", "ridge").weights["pause"] == pytest.approx(0.1, 0.02)
    errors = [abs(statistics.median(labels[:n][-5:]) - labels[n]) for n in range(1, 400)]
    assert result.scores.loc[("visitors", "median"), "mae"] == pytest.approx(
        statistics.mean(errors)
    )


def test_an_operators_settings_are_checked_with_the_pipeline(extended):
    with pytest.raises(PipelineError, match=r'transform\.pause is "often"'):
        headrace.Pipeline.from_dict(DOCUMENT | {"transform": {"pause": "often"}})


def test_the_tour_of_the_architecture_names_real_code():
    text = (ROOT / "docs/architecture.md").read_text()
    stops = re.findall(r"`([\w.]+)`\s+in\s+`(\S+)\.py`", text)
    assert len(stops) > 10
    for name, path in stops:
        assert callable(catalogue.load(f"headrace.{path.replace('/', '.')}:{name}")), name
