import json

import pytest

from headrace.consumers.http.batch import MAX_BATCH, MAX_BODY
from headrace.examples import AIRCO
from headrace.producers.fleet import Fleet
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.wire import encode
from tests.consumers.http.served import beta, document, hosting, record, served
from tests.shards import apply

JSON = {"content-type": "application/json"}
ROWS = [{"unit": "a", "temp": 1, "beta": 8}, {"unit": "b", "temp": 1, "beta": 20}]


@pytest.fixture(scope="module")
def client():
    with served(hosting({0: ROWS})) as client:
        yield client


def stream(host, rows):
    with host.turn() as shards:
        return [json.loads(encode(each)) for each in apply(shards[0], map(record, rows))]


def test_an_event_gets_an_object_and_an_array_gets_an_array_in_order(client):
    assert beta(client.post("/predict", json={"unit": "a", "temp": 1})) == 4
    batch = [{"unit": unit, "temp": 1} for unit in "bab"]
    assert beta(client.post("/predict", json=batch)) == [10, 4, 10]
    assert beta(client.post("/predict", json=batch[:1])) == [10]


def test_an_event_keeps_its_own_id_and_is_given_none(client):
    events = [{"unit": "a", "temp": 1} | id_ for id_ in ({}, {"id": None}, {"id": "-1"})]
    assert [each["id"] for each in client.post("/predict", json=events).json()] == ["", "", "-1"]


def test_the_kafka_key_can_stand_in_for_the_key_field(client):
    assert beta(client.post("/predict?key=b", json={"temp": 1})) == 10


def test_predict_gives_what_the_stream_gives_next_and_changes_nothing():
    pipeline, rows = Pipeline.load(AIRCO), list(Fleet(units=5).readings(700))
    asked, left_alone = (hosting({0: rows[:300]}, pipeline=pipeline) for _ in range(2))
    strange = {"unit": "new", "room": "attic", "co2": 1e9, "wind": None, "mode": "dry"}
    with served(asked) as client:
        for start in range(300, 700, 40):
            coming = rows[start : start + 40]
            others = [row | strange for row in coming[:10]]
            assert client.post("/predict", json=others + coming).status_code == 200
            foretold = client.post("/predict", json=coming[0]).json()
            outputs = stream(asked, coming)
            assert foretold == outputs[0] | {"offset": -1}
            assert outputs == stream(left_alone, coming)
    with asked.turn() as these, left_alone.turn() as those:
        assert these[0].view(detail=True) == those[0].view(detail=True)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"temp": "warm"}', 422, ["temp", "warm"]),
        ('[{"temp": 1}, {"temp": {}}]', 422, ["item 1", "temp"]),
        ('{"tmep": 1}', 422, ["temp"]),
        ('{"id": "1", "beta": 2}', 422, ["/labels"]),
        ('{"temp": ', 422, ["not JSON"]),
        ('[{"temp": 1}, ', 422, ["not a JSON array"]),
        ("", 422, ["not JSON"]),
        ("[]", 422, ["empty"]),
        ("[3]", 422, ["item 0", "object"]),
        pytest.param("[" * 100_000, 422, ["not a JSON array"], id="nested"),
        pytest.param(json.dumps([{"temp": 1}] * (MAX_BATCH + 1)), 413, ["1,001"], id="long"),
        pytest.param(json.dumps({"temp": "1" * 10**6}), 413, ["record_bytes"], id="large"),
    ],
)
@pytest.mark.parametrize("path", ["/predict", "/events"])
def test_a_bad_body_gets_a_4xx_that_names_the_cause(client, path, body, status, words):
    response = client.post(path, content=body, headers=JSON)
    assert response.status_code == status
    assert [word for word in words if word not in response.json()["detail"]] == []


def test_a_body_past_the_limit_is_refused_whether_or_not_it_states_its_length(client):
    body = b" " * (MAX_BODY + 1)
    for content in (body, iter([body])):
        response = client.post("/predict", content=content, headers=JSON)
        assert (response.status_code, "4,194,304 bytes" in response.text) == (413, True)


def test_a_body_that_a_form_could_send_is_refused(client):
    response = client.post("/predict", content="{}", headers={"content-type": "text/plain"})
    assert response.status_code == 415


def test_a_label_without_an_id_is_refused_by_name(client):
    response = client.post("/labels", json={"unit": "a", "beta": 1})
    assert (response.status_code, "no id" in response.text) == (422, True)


def test_labels_are_refused_by_a_pipeline_that_takes_none():
    tables = {name: table for name, table in document().items() if name != "labels"}
    with served(hosting({0: []}, pipeline=Pipeline.from_dict(tables))) as client:
        response = client.post("/labels", json={"id": "1", "beta": 1})
    assert (response.status_code, "[labels]" in response.text) == (409, True)


def test_a_class_past_the_shards_limit_is_predicted_as_the_stream_would():
    tasks = {"mode": {"kind": "classification"}}
    pipeline = Pipeline.from_dict(document(tasks=tasks, limits={"classes": 2}))
    rows = [{"temp": 1, "mode": mode} for mode in ("cool", "heat")]
    with served(hosting({0: rows}, pipeline=pipeline)) as client:
        response = client.post("/predict", json={"temp": 1, "mode": "fan"})
    assert response.json()["tasks"]["mode"]["prediction"] in ("cool", "heat")
