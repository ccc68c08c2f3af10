import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kafka.partitioner import murmur2

from tests.consumers.http.served import BEARER, TOKEN, beta, hosting, served

KEYS = [f"unit-{number}" for number in range(12)]
ASKED = [{"unit": key, "temp": 1} for key in KEYS]


def home(key):
    return (murmur2(key.encode()) & 0x7FFFFFFF) % 2


def half(partition, place=home):
    """One of two workers. The key unit-N has had the label 2N, so its prediction is N."""
    rows = [row | {"beta": 2 * n} for n, row in enumerate(ASKED) if place(row["unit"]) == partition]
    return hosting({partition: rows}, count=2)


@contextmanager
def pair(place=home, tokens=(None, None)):
    group = set()
    with (
        served(half(0, place), tokens[0], group=group) as first,
        served(half(1, place), tokens[1], group=group) as second,
    ):
        yield first, second


@pytest.mark.parametrize("place", [home, lambda key: 1 - home(key)], ids=["murmur2", "otherwise"])
def test_any_worker_answers_for_any_key_however_it_was_partitioned(place):
    with pair(place) as clients:
        for client in clients:
            assert beta(client.post("/predict", json=ASKED)) == list(range(12))
            assert [beta(client.post("/predict", json=row)) for row in ASKED] == list(range(12))


def test_a_new_key_is_answered_by_the_shard_that_its_hash_leads_to():
    rows = [{"unit": f"new-{number}", "temp": 1} for number in range(8)]
    with pair() as clients:
        for client in clients:
            answers = client.post("/predict", json=rows).json()
            assert [each["partition"] for each in answers] == [home(row["unit"]) for row in rows]


def test_scores_are_the_whole_pipelines_and_metrics_only_this_ports():
    with pair(tokens=(TOKEN, TOKEN)) as (client, _):
        assert client.get("/scores", headers=BEARER).json()["events"] == 12
        assert len(client.get("/status", headers=BEARER).json()["workers"]) == 2
        assert client.get("/overview", headers=BEARER).json()["events"] == 12
        metrics = client.get("/metrics").text
    assert 'partition="0"' in metrics
    assert 'partition="1"' not in metrics


def test_a_shard_that_two_workers_hold_in_a_handover_counts_once():
    group, rows = set(), [row | {"beta": 1} for row in ASKED]
    with (
        served(hosting({0: rows[:5]}), group=group) as behind,
        served(hosting({0: rows}), group=group),
    ):
        assert behind.get("/scores").json()["events"] == 12


def test_a_lost_worker_costs_only_its_own_keys_and_is_never_guessed_for():
    group = set()
    with served(half(0), group=group) as client:
        with served(half(1), group=group):
            pass
        for number, row in enumerate(ASKED[:5]):
            response = client.post("/predict", json=row)
            if home(row["unit"]) == 0:
                assert beta(response) == number
            else:
                assert (response.status_code, "shard 1" in response.text) == (503, True)
        assert {home(key) for key in KEYS[:5]} == {0, 1}
        assert client.get("/scores").status_code == 503
        assert "cannot be reached" in str(client.get("/pulse").json()["silent"])


def test_workers_with_different_tokens_say_so():
    with pair(tokens=(TOKEN, TOKEN + "2")) as (client, _):
        assert "tokens" in client.get("/scores", headers=BEARER).json()["detail"]


def test_a_stranger_in_the_group_gets_nothing_that_opens_a_worker():
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.headers["authorization"])
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.handle_request, daemon=True).start()
        with served(half(0), TOKEN, group={f"127.0.0.1:{stranger.server_port}"}) as client:
            assert "does not answer as a worker" in client.get("/status", headers=BEARER).text
            assert TOKEN not in heard[0]
            stolen = {"authorization": heard[0]}
            assert client.get("/scores", headers=stolen).status_code == 401
            assert client.post("/peer/rooms", headers=stolen).status_code == 401
