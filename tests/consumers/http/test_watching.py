import re
from unittest import mock

from prometheus_client.parser import text_string_to_metric_families

from headrace.consumers.http.questions import Look, answer
from headrace.stream.shard import Shard
from tests.consumers.http.served import hosting, served

# The model says 0, 4 and 6, and so is off by 8, 4 and 2.
ROWS = [{"unit": "a", "temp": 1, "beta": 8}] * 3


def test_scores_status_and_metrics_tell_of_every_shard():
    with served(hosting({0: ROWS, 1: ROWS[:1]}, count=2)) as client:
        scores, status = client.get("/scores").json(), client.get("/status").json()
        families = text_string_to_metric_families(client.get("/metrics").text)
    assert scores["tasks"]["beta"]["models"]["halfway"]["overall"]["mae"] == (8 + 4 + 2 + 8) / 4
    assert status["ready"]
    assert [shard["events"] for shard in status["workers"][0]["shards"]] == [3, 1]
    samples = [sample for family in families for sample in family.samples]
    assert sum(each.value for each in samples if each.name == "headrace_events_total") == 4


def test_a_scrape_holds_one_shard_in_each_turn():
    host, calls = hosting(dict.fromkeys(range(3), ROWS), count=3), mock.Mock()
    calls.turn.side_effect = host.turn
    with mock.patch.object(host, "turn", calls.turn), mock.patch.object(Shard, "view", calls.view):
        answer(host, Look("scores"))
    assert [name for name, *_ in calls.mock_calls] == ["turn", *["turn", "view"] * 3]


def test_every_shard_is_shown_when_they_take_several_turns():
    with served(hosting(dict.fromkeys(range(19), ROWS), count=19)) as client:
        [worker] = client.get("/status").json()["workers"]
    assert [shard["partition"] for shard in worker["shards"]] == list(range(19))


def test_a_worker_that_is_not_ready_says_why_and_is_still_alive():
    host = hosting({})
    host.status.not_ready = "no broker answers"
    with served(host) as client:
        for path in ("/readyz", "/scores"):
            response = client.get(path)
            assert (response.status_code, "no broker answers" in response.text) == (503, True)
        assert not client.get("/status").json()["ready"]
        for path in ("/healthz", "/metrics", "/overview", "/pulse"):
            assert client.get(path).status_code == 200


def test_a_stream_of_mostly_bad_records_is_a_problem_and_leaves_the_worker_in_service():
    with served(hosting({0: ROWS + [{"temp": "warm"}] * 500})) as client:
        assert client.get("/readyz").status_code == 200
        assert client.get("/status").json()["ready"]
        metrics = client.get("/metrics").text
        assert 'headrace_problems{pipeline="' in metrics
        assert re.search(r'rejected_total{kind="nesting".*} 0\.0', metrics)
        assert "rejected" in client.get("/status").json()["problems"][0]


def test_only_the_demo_has_a_drift_to_inject():
    drifts = []
    with served(hosting({0: ROWS}), drift=lambda: drifts.append(1)) as client:
        assert client.get("/pulse").json()["demo"] == {"drifted": False}
        assert [client.post("/drift").json()["drifted"] for _ in range(2)] == [True, False]
    assert drifts == [1, 1]
    with served(hosting({0: ROWS})) as client:
        assert not client.get("/pulse").json()["demo"]
        assert client.post("/drift").status_code == 404
