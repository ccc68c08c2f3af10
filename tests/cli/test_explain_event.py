import json

import pytest

from tests.cli.calling import headrace
from tests.shards import answers, shard
from tests.stream.explain.asking import explained

PIPELINE = """
name = "p"
input = { id = "id", key = "card", time = "t" }
labels = { wait = "20s", default = { y = false } }
features = { a = "number", spend = { aggregate = "sum", of = "a", over = "4s" } }
tasks.y = { kind = "classification", threshold = 0.3, models.m.type = "logistic" }
"""
ROWS = [
    {"id": n // 2, "card": "pq"[n % 2], "t": 1e9 + n, "a": n % 7}
    | ({"y": True} if n % 7 > 4 else {})
    for n in range(400)
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text(PIPELINE)
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, ROWS)))


def explain(*arguments):
    return headrace("model", "explain-event", "p.toml", "rows", *arguments)


@pytest.mark.parametrize("row", [150, 301, 399])
def test_it_explains_the_prediction_that_a_replay_makes(tmp_path, row):
    headrace("replay", "p.toml", "rows", "--predictions", "out")
    made = json.loads((tmp_path / "out").read_text().splitlines()[row])
    found = json.loads(explain(made["id"], "--key", made["key"], "--json").out)
    values = {each["feature"]: each["value"] for each in found["explanations"]["y"]["features"]}
    assert found["tasks"] == made["tasks"] and "warnings" not in found
    assert values["spend"] == row % 7 + (row - 2) % 7


def test_an_event_from_before_any_label_or_from_nowhere_says_so():
    assert "too few events" in explain(0).out
    assert "no event in the file has the id '999'" in explain(999).err


def test_asking_again_about_an_event_of_the_stream_warns_that_it_counts_twice():
    model = shard({"m": {"type": "ridge"}}, features={"a": "number"}, input={"id": "id"})
    answers(model, [{"id": n, "a": n, "y": n} for n in range(20)])
    assert "explain-event" in explained(model, {"id": 7, "a": 7, "y": 7}).warnings[0]
    assert not explained(model, {"id": 70, "a": 7}).warnings
