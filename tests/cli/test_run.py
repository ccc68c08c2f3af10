import os
import signal
import subprocess

import pytest
import tomli_w

from headrace.consumers.worker.operations import Operations
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.transport.kafka.connection import Connection
from tests.consumers.http.served import PIN, beta, command, document, spread
from tests.topics import eventually

ASKED = [{"unit": f"unit-{number}", "temp": 1} for number in range(8)]


def run(folder, tables, broker, *options):
    (folder / "pipeline.toml").write_text(tomli_w.dumps(tables))
    return command(folder, "run", "pipeline.toml", "--broker", broker, *options)


def pids(client):
    workers = client.get("/status").json()["workers"]
    return [int(worker["worker"].partition("@")[0]) for worker in workers]


def is_running(pid):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listed.returncode == 0 and not listed.stdout.strip().startswith("Z")


@pytest.mark.long
def test_a_killed_child_is_replaced_and_none_outlives_a_killed_parent(tmp_path, broker, name):
    options = ("--workers", "2", "--shards", "2", "--session-timeout", "6")
    with run(tmp_path, document(name), broker, *options) as (parent, client):
        eventually(lambda: spread(client) == [1, 1])
        Operations(Pipeline.from_dict(document(name)), Connection(broker)).order(PIN)
        labelled = [row | {"beta": 2 * number} for number, row in enumerate(ASKED)]
        client.post("/events", json=labelled).raise_for_status()
        eventually(lambda: client.get("/scores").json().get("events") == 8)
        metrics = client.get("/metrics").text
        assert 'partition="0"' in metrics
        assert 'partition="1"' in metrics

        victim, survivor = pids(client)
        os.kill(victim, signal.SIGKILL)
        assert client.get("/readyz").status_code == 503
        assert f'headrace_ready{{pipeline="{name}",worker="0"}} 0' in client.get("/metrics").text
        eventually(lambda: spread(client) == [1, 1])
        children = pids(client)
        assert (victim in children, survivor in children) == (False, True)
        eventually(lambda: beta(client.post("/predict", json=ASKED)) == list(range(8)))

        parent.kill()
        eventually(lambda: not any(map(is_running, children)))
    assert "Traceback" not in (tmp_path / "stderr").read_text()


def test_sigterm_keeps_what_was_learned_and_a_refusal_to_lose_it_ends_every_worker(
    tmp_path, broker, name
):
    with run(tmp_path, document(name), broker, "--partitions", "1") as (process, client):
        eventually(lambda: client.get("/readyz").is_success)
        client.post("/events", json=ASKED[0] | {"beta": 1}).raise_for_status()
        eventually(lambda: client.get("/scores").json().get("events") == 1)
        process.terminate()
        assert process.wait(60) == 0

    edited = document(name)
    edited["input"] = edited["input"] | {"key": "room"}
    with run(tmp_path, edited, broker, "--workers", "2") as (process, _):
        assert process.wait(90) == 1
    said = (tmp_path / "stderr").read_text()
    assert said.count("pass --discard-state") == 1
    assert "input.key changed" in said
    assert "Traceback" not in said
