from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from headrace.consumers.http import ranker
from headrace.consumers.http.questions import MAX_EXPLAINED
from headrace.stream.pipeline.pipeline import Pipeline
from tests.consumers.http.served import document, hosting, served
from tests.shards import rows

TASKS = {"beta": {"kind": "regression", "models": {"halfway": {"type": "ridge"}}}}
FEATURES = {"humidity": "number", "outdoor_temp": "number"}
EVENT = {"unit": "a", "humidity": 50, "outdoor_temp": 2}


@pytest.fixture(scope="module")
def host():
    data = [
        {"unit": "a", "humidity": row["b"], "outdoor_temp": row["a"], "beta": 3 * row["a"]}
        for row in rows(500)
    ]
    return hosting({0: data}, pipeline=Pipeline.from_dict(document(features=FEATURES, tasks=TASKS)))


@pytest.fixture(scope="module")
def client(host):
    with served(host) as client:
        yield client


def test_explain_adds_contributions_to_the_same_answer(client):
    explained = client.post("/predict?explain=1", json=EVENT).json()
    parts = explained.pop("explanations")["beta"]
    plain = client.post("/predict", json=EVENT).json()
    assert explained | {"time": None} == plain | {"time": None}
    assert parts["features"][0] == {
        "feature": "outdoor_temp",
        "value": 2,
        "contribution": pytest.approx(6 - parts["base"], abs=0.1),
    }
    many = [EVENT] * MAX_EXPLAINED
    assert client.post("/predict?explain=1", json=many).json()[-1]["explanations"]["beta"] == parts
    assert client.post("/predict?explain=1", json=[*many, EVENT]).status_code == 413


def test_missing_fields_are_named_and_a_misspelling_gets_the_real_name(client):
    assert not {"missing", "warnings"} & client.post("/predict", json=EVENT).json().keys()
    assert client.post("/predict", json={"humidity": 5}).json()["missing"] == [
        "outdoor_temp",
        "unit",
    ]
    answer = client.post("/predict", json={"unit": "a", "humidity": 5, "outdoorTemp": 2}).json()
    hint = "the pipeline has no field 'outdoorTemp'; did you mean 'outdoor_temp'?"
    assert answer["missing"] == ["outdoor_temp"] and hint in answer["warnings"]
    refusal = client.post("/predict", json={"outdoorTemp": 2})
    assert refusal.status_code == 422 and refusal.json()["detail"].endswith(hint)


def test_ranking_for_the_page_rests_far_longer_than_it_works(host, monkeypatch):
    now, steps = [100.0], []

    def endless(task, model):
        while True:
            now[0] += 0.02
            steps.append(now[0])
            yield None

    monkeypatch.setattr(ranker, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(ranker, "measuring", endless)
    asked = ranker.Ranker()
    while now[0] < 200:
        before, now[0] = len(steps), now[0] + 0.1
        asked.effects(host)
        assert len(steps) - before <= 3
    assert 1 < 0.02 * len(steps) < 3


def test_the_page_shows_what_matters_to_the_champion(client, page):
    page.goto(str(client.base_url))
    expect(page.locator(".matters td").first).to_have_text("outdoor_temp")
    expect(page.locator(".matters header")).to_contain_text("to halfway")
