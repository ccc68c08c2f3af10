"""A small pipeline, and real servers for it on loopback."""

import re
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import msgspec

from headrace.consumers.host import Host, Status
from headrace.consumers.http.app import build_app
from headrace.consumers.http.peers import Peers
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Record
from headrace.stream.shard import Shard
from tests.shards import apply, preview
from tests.topics import eventually

TOKEN = "a-token-for-the-tests"
PIN = Command("promote", "beta", "halfway")
BEARER = {"authorization": f"Bearer {TOKEN}"}


def document(name="rooms", **changes):
    """Its one model starts at 0 and moves halfway to each label of a key."""
    halfway = {"type": "smoothing", "initial": 0.0, "rate": 0.5}
    return {
        "name": name,
        "input": {"key": "unit", "id": "id"},
        "labels": {"topic": f"{name}.labels"},
        "features": {"temp": "number"},
        "tasks": {"beta": {"kind": "regression", "models": {"halfway": halfway}}},
    } | changes


def record(row, offset=0, key=None):
    return Record(msgspec.json.encode(row), offset=offset, key=key)


def hosting(rows_by_partition, count=1, pipeline=None):
    """A ready host whose shards have applied these rows."""
    host = Host(pipeline or Pipeline.from_dict(document()))
    host.status = Status(not_ready=None, shard_count=count, partition_count=count)
    with host.turn() as shards:
        for partition, rows in rows_by_partition.items():
            shards[partition] = Shard(host.pipeline, partition)
            if "halfway" in getattr(host.pipeline.tasks.get("beta"), "models", ()):
                apply(shards[partition], [Record(msgspec.json.encode(PIN), "commands")])
            apply(shards[partition], (record(row, offset) for offset, row in enumerate(rows)))
    preview(Shard(host.pipeline), record({"temp": 0}))  # compiles what a request would wait for
    return host


@contextmanager
def served(host, token=None, loopback=True, group=None, patience=0.2, **parts):
    """A client of the host's server, which adds its address to the set `group`.

    With `loopback=False` the server still listens on loopback, and guards itself as if it did not.
    """
    with closing(Port("127.0.0.1", 0, token)) as port:
        access, peers = replace(port.access, loopback=loopback), None
        if group is not None:
            group.add(access.address)
            peers = Peers(host.pipeline.name, access, lambda: set(group))
        workers = Workers([in_this_process(host)], peers, patience)
        app = build_app(host.pipeline, access, workers, **parts)
        with port.serving(app, threading.Event()), client_of(port.url) as client:
            yield client


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60)


def beta(response):
    """The predicted values in an answer of /predict."""
    assert response.status_code == 200, response.text
    body = response.json()
    if isinstance(body, list):
        return [each["tasks"]["beta"]["prediction"] for each in body]
    return body["tasks"]["beta"]["prediction"]


def spread(client):
    """How many shards each worker has, once the pipeline is ready."""
    status = client.get("/status").json()
    return status["ready"] and [len(worker["shards"]) for worker in status["workers"]]


@contextmanager
def command(folder, *arguments):
    """`headrace ARGUMENTS` on a free port, and its client. Its output goes to files in `folder`."""
    with (
        (folder / "stdout").open("w") as stdout,
        (folder / "stderr").open("w") as stderr,
        subprocess.Popen(
            [Path(sys.executable).with_name("headrace"), *arguments, "--port", "0"],
            cwd=folder,
            stdout=stdout,
            stderr=stderr,
        ) as process,
    ):
        try:
            url = eventually(lambda: re.search(r"serving (\S+)\n", (folder / "stderr").read_text()))
            with client_of(url[1]) as client:
                yield process, client
        finally:
            process.kill()
