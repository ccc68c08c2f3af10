import json
import re

import pytest

from deploy.grafana.build import FILES, FOLDER
from headrace.consumers.exporter.collector import CATALOGUE, LEFT_OUT
from tests.deploy.promtool import RULE_FILES, rules


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_committed_dashboard_is_the_one_that_its_source_builds(path):
    assert path.read_text() == FILES[path], "run python -m deploy.grafana.build"


@pytest.mark.parametrize("path", [*FILES, *RULE_FILES], ids=lambda path: path.name)
def test_every_metric_that_is_queried_exists(path):
    known = {f"headrace_{family.name}" for family in [*CATALOGUE, LEFT_OUT]} | set(rules("record"))
    text = path.read_text().replace("_bucket", "")
    assert set(re.findall(r"(?:pipeline:)?headrace_[\w:]+", text)) - known == set()


def test_the_served_model_is_on_offer_before_there_are_scores():
    variables = json.loads(FILES[FOLDER / "quality.json"])["templating"]["list"]
    (model,) = [each for each in variables if each["name"] == "model"]
    assert model["current"]["value"] == model["staticOptions"][0]["value"] == "served"
