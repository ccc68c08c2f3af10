import json
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pandas as pd
import pytest

from headrace.examples import AIRCO
from headrace.producers import simulate
from headrace.producers.fleet import Fleet
from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from tests.cli.calling import COMMAND, headrace
from tests.topics import eventually, read_topic
from tools.broker import Broker, free_ports


def test_the_extension_chooses_the_format(tmp_path):
    options = "simulate", "--units", 3, "--events", 50, "--seed", 7, "--drift-at", 20, "--out"
    expected = list(Fleet(units=3, seed=7, drift_at=20).readings(50))
    for name in ("a.jsonl", "a.csv"):
        assert headrace(*options, tmp_path / name).code == 0
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == expected
    assert pd.read_csv(tmp_path / "a.csv", dtype={"id": str}).to_dict("records") == expected
    assert headrace(*options, "-").out == (tmp_path / "a.jsonl").read_text()


@pytest.mark.parametrize("name", ["late.csv", "late.jsonl"])
def test_late_labels_in_a_file_are_joined_by_the_example_pipeline(tmp_path, name):
    headrace("simulate", "--events", 100, "--label-delay", "10m", "--out", tmp_path / name)
    summary = json.loads(headrace("replay", AIRCO, tmp_path / name, "--json").out)
    assert (summary["events"], summary["labels"]["matched"]) == (100, 100)
    # 20 units report twice in ten minutes, and the next reading is the last without a label.
    assert summary["tasks"]["mode"]["served"]["overall"]["n"] == 100 - 41


def test_a_rate_holds_readings_back(tmp_path):
    start = time.monotonic()
    headrace("simulate", "--events", 11, "--rate", 50, "--out", tmp_path / "a.csv")
    assert time.monotonic() - start >= 0.2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "--out FILE or --broker"),
        (("--out", "a.xlsx"), ".csv"),
        (("--out", "no/folder/a.csv"), "cannot write"),
        (("--out", "a.csv", "--units", 0), "units is 0"),
        (("--out", "a.csv", "--label-delay", "soon"), "'soon'"),
    ],
)
def test_a_wrong_call_is_named_and_writes_nothing(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HEADRACE_BROKER", raising=False)
    code, _, err = headrace("simulate", *options)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert cause in err


def test_readings_and_labels_are_spread_evenly_by_unit(broker, default_connection, name):
    with closing(default_connection.admin()) as admin:
        admin.create(name, 3)
    topics = "--topic", name, "--labels-topic", f"{name}.labels"
    options = "--events", 200, "--label-delay", 5, "--broker", broker
    assert headrace("simulate", *topics, *options).code == 0

    joined = {}
    for topic in (f"{name}.labels", name):
        records = read_topic(default_connection, topic)
        assert len(records) == 200
        for record in records:
            row = json.loads(record.value)
            assert record.key.decode() == row["unit"]
            assert record.partition == int(row["unit"][5:]) % (3 if topic == name else 4)
            joined.setdefault(row["id"], {}).update(row)
    assert joined == {reading["id"]: reading for reading in Fleet().readings(200)}


def test_an_endless_run_stops_cleanly_on_sigterm(broker, default_connection, name):
    with closing(default_connection.admin()) as admin:
        admin.create(name, 1)
    with subprocess.Popen([*COMMAND, "simulate", "--broker", broker, "--topic", name]) as process:
        try:
            eventually(lambda: read_topic(default_connection, name))
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_a_missing_broker_is_waited_for(monkeypatch, caplog):
    class Impatient(Exception):
        pass

    def sleep(seconds):
        if caplog.text.count("trying again") == 2:
            raise Impatient

    monkeypatch.setattr(simulate, "time", SimpleNamespace(sleep=sleep))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(Impatient):
        simulate.to_kafka([], Connection(address, patience=0.4), {"events": "readings"}, 1)
    assert address in caplog.text


@pytest.mark.long
@pytest.mark.parametrize("client", CLIENTS)
def test_an_outage_is_told_and_outlasted_and_loses_nothing(java, client, tmp_path, caplog):
    readings = list(Fleet().readings(60))
    with Broker(tmp_path) as node, ThreadPoolExecutor(1) as pool:

        def rows():
            for count, reading in enumerate(readings):
                if count == 30:
                    caplog.clear()
                    node.kill()
                    pool.submit(restart)
                yield "events", reading
                time.sleep(0.05)

        def restart():
            try:
                eventually(lambda: "trying again" in caplog.text, 60)
            finally:
                node.start()

        connection = Connection(node.address, client, patience=3)
        simulate.to_kafka(rows(), connection, {"events": "readings"}, 2)
        assert node.address in caplog.text
        arrived = {json.loads(each.value)["id"] for each in read_topic(connection, "readings")}
    assert arrived == {reading["id"] for reading in readings}
