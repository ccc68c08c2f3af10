"""Today's code takes over from the first release, which was killed in mid-stream.

Both are driven only through the command line, Kafka and HTTP.
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from confluent_kafka import Producer

from tests.chaos.verifier import read
from tests.programs import need
from tests.topics import eventually

ROOT = Path(__file__).parents[1]
RELEASE = "4342e36"
MAIN = "from headrace.cli.main import main; main()"
PARTITIONS = (0, 1)
EVENTS, DELAY = 600, 150
PIPELINE = """
name = "{name}"
input = {{ key = "unit", time = "time", id = "id" }}
labels = {{ topic = "{name}.labels", wait = "1d" }}
features = {{ x = "number", z = "number" }}
tasks.y = {{ kind = "regression", models.ridge = {{ type = "ridge" }} }}
"""


@pytest.fixture
def release(tmp_path):
    """A folder with the release's source."""
    git = [need("git", "sudo apt-get install git"), "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", RELEASE], capture_output=True).returncode:
        pytest.skip(f"needs the commit {RELEASE}, which this clone lacks: git fetch --unshallow")
    packed = subprocess.check_output([*git, "archive", RELEASE, "headrace"])
    subprocess.run(["tar", "-x", "-C", tmp_path], input=packed, check=True)
    return tmp_path


@contextmanager
def running(source, pipeline, broker, end):
    """`headrace run` from this folder, and a way to GET from it. `end` is its last signal."""
    log = pipeline.with_name(f"{source.name}-{end.name}.log")
    main = [sys.executable, "-c", MAIN]
    options = ["--broker", broker, "--port", "0", "--partitions", "2", "--session-timeout", "3"]
    with (
        log.open("w") as stderr,
        subprocess.Popen(
            [*main, "run", pipeline, *options],
            cwd=source,
            env=os.environ | {"PYTHONPATH": str(source)},
            stderr=stderr,
        ) as process,
    ):

        def get(path):
            assert process.poll() is None, log.read_text()
            url = re.search(r"serving (http\S+)\n", log.read_text())
            return url and httpx.get(url[1].rstrip("/") + path, trust_env=False, verify=False)

        try:
            eventually(lambda: (answer := get("/readyz")) and answer.is_success)
            yield get
        finally:
            process.send_signal(end)


def features(n):
    """What `z` does is taught only before the last snapshot, so relearning cannot restore it."""
    return {"x": n % 7, "z": int(n % 3 == 0 and not 150 <= n < 400)}


def truth(n):
    return 100 + 3 * features(n)["x"] + 50 * features(n)["z"]


def test_an_upgrade_after_a_crash_loses_no_prediction_label_or_model(release, broker, name):
    pipeline = release / "pipeline.toml"
    pipeline.write_text(PIPELINE.format(name=name))
    producer = Producer({"bootstrap.servers": broker})

    def send(start, stop):
        """Each step has an event, and the label of the one `DELAY` steps before."""
        for step in range(start, stop):
            for topic, n in [("events", step), ("labels", step - DELAY)]:
                row = {"id": n, "unit": f"unit-{n % 2}", "time": 1_700_000_000 + 60 * step}
                row |= features(n) if topic == "events" else {"y": truth(n)}
                if 0 <= n < EVENTS:
                    producer.produce(f"{name}.{topic}", json.dumps(row), row["unit"], n % 2)
        assert not producer.flush(60)

    def stored(topic, partition, key=b""):
        held = read(broker, f"{name}.{topic}", partition)
        return [json.loads(m.value()) for m in held if m.value() and m.key().endswith(key)]

    def predictions():
        return [each for partition in PARTITIONS for each in stored("predictions", partition)]

    def snapshots(partition):
        return stored("state", partition, b"/manifest")[-1]["generations"]

    def matched(get):
        return get("/scores").json().get("labels", {}).get("matched")

    with running(release, pipeline, broker, signal.SIGTERM) as get:
        pin = {"action": "promote", "task": "y", "model": "ridge"}
        for partition in PARTITIONS:
            producer.produce(f"{name}.commands", json.dumps(pin), partition=partition)
        send(0, 300)
        eventually(lambda: matched(get) == 150 and len(predictions()) == 300)
    with running(release, pipeline, broker, signal.SIGKILL):
        for stop in (340, 380):
            send(stop - 40, stop)
            eventually(lambda stop=stop: len(predictions()) == stop)
        send(380, 400)
    last = {n: stored("journal", n)[-1] for n in PARTITIONS}
    assert {entry["format"] for entry in last.values()} == {1}
    behind = [n for n in PARTITIONS if snapshots(n)[0]["number"] < last[n]["number"]]
    assert behind
    before = predictions()

    send(400, EVENTS + DELAY)
    with running(ROOT, pipeline, broker, signal.SIGTERM) as get:
        eventually(lambda: matched(get) == EVENTS and len(predictions()) >= EVENTS)
        scores, metrics = get("/scores").json(), get("/metrics").text
    assert (scores["events"], scores["rejected"], scores["waiting"]) == (EVENTS, 0, 0)
    assert scores["labels"]["duplicate"] == 0
    assert list(map(float, re.findall(r"digest_mismatches_total\{.* (\S+)", metrics))) == [0]
    assert all("upgrade" in [each.get("cut") for each in snapshots(n)] for n in behind)

    after = sorted(predictions(), key=lambda each: int(each["id"]))
    assert [int(each["id"]) for each in after] == list(range(EVENTS))
    assert all(each in after for each in before)
    # Halfway between the highest label without `z` and the lowest with it.
    high = [each["tasks"]["y"]["prediction"] > 134 for each in after[400:420]]
    assert high == [features(n)["z"] == 1 for n in range(400, 420)]
