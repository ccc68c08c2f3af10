"""An upgrade, two edits, an undo and a reshard, all under load."""

import json
import re
import sys
import time
from itertools import groupby

import httpx

from headrace import Pipeline
from tests.chaos.verifier import read
from tests.guides.guide import Guide
from tests.test_upgrade import MAIN, release  # noqa: F401
from tests.topics import eventually
from tools.broker import free_ports

# The tests' Kafka has the broker's jars alone, and none of its scripts.
GROW = (
    "python -c 'import sys; from confluent_kafka.admin import AdminClient, NewPartitions; "
    'a = AdminClient({"bootstrap.servers": sys.argv[2]}); topic, count = sys.argv[5::2]; '
    "a.create_partitions([NewPartitions(topic, int(count))])[topic].result()'"
)


def test_no_change_costs_a_prediction_a_label_or_a_model(
    release,  # noqa: F811
    tmp_path_factory,
    broker,
    name,
    monkeypatch,
):
    ports = free_ports(6)
    replacements = {f" 800{n}": f" {port}" for n, port in enumerate(ports)} | {
        "127.0.0.1:9092": broker,
        "airco": name,
        "old/bin/headrace": f'PYTHONPATH={release} {sys.executable} -c "{MAIN}"',
        "kafka-topics.sh": GROW,
        "--workers 4": "--workers 2",
    }
    monkeypatch.setenv("HEADRACE_BROKER", broker)
    folder = tmp_path_factory.mktemp("guide")

    def get(path):
        time.sleep(0.2)
        return httpx.get(f"http://127.0.0.1:{ports[-1]}{path}", trust_env=False).json()

    with Guide("platform", folder, replacements) as guide:
        guide.follow("The starting point")
        assert "upgrade" in guide.follow("1. Upgrade")[-1]
        assert re.search(
            r"production +\d\.\d\d shadow", guide.follow("2. Race the batch model")[-1]
        )
        errors = guide.follow("3. Add a feature")[-1]
        assert re.search(r"own +\d\.\d\d outdated", errors) or "a fresh own" in guide.log(5)
        guide.follow("4. Undo it")
        *_, resharded, errors = guide.follow("5. Grow to four shards")
        assert "was 1, and is 4" in resharded and "outdated" not in errors
        guide.follow("Check the result")
        sent = int(re.search(r"sent (\d+)", guide.log(2))[1])
        eventually(lambda: get("/scores").get("labels", {}).get("matched") == sent)
        status = get("/status")
        # What is not committed yet, a clean stop commits.
        guide.started[-1].terminate()
        assert guide.started[-1].wait(60) == 0

    keys = [shard["keys"] for worker in status["workers"] for shard in worker["shards"]]
    assert (len(keys), sum(keys), all(keys), status["problems"]) == (4, 40, True, [])
    topic = f"{name}.predictions"
    made = [json.loads(message.value()) for n in range(4) for message in read(broker, topic, n)]
    made.sort(key=lambda each: int(each["id"]))
    assert [int(each["id"]) for each in made] == list(range(sent))
    v1, v2, v3 = (Pipeline.load(folder / f"v{n}.toml").version for n in (1, 2, 3))
    versions = [version for version, _ in groupby(each.get("pipeline") for each in made)]
    assert versions == [None, v1, v2, v3, v2]
    # A shard that had lost its models would have no answer at first.
    served = {each["tasks"]["beta"]["model"] for each in made[800:]}
    assert "own" in served and not served & {None, "production"}
