import json
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest
from typer.testing import CliRunner

from headrace.cli.main import app
from headrace.consumers import record
from headrace.stream.errors import HeadraceError, InputError, UsageError
from headrace.stream.records import Record
from headrace.stream.transport.files import open_records
from headrace.stream.transport.recording import RecordingWriter
from tests.consumers.worker.rig import Rig
from tests.topics import eventually, read_topic

PIPELINE = """
name = "{name}"
input = {{ id = "id", {input} }}
labels = {{ topic = "{name}.labels" }}
features = {{ x = "number" }}
tasks.y = {{ kind = "regression", models = {{ ridge = {{ type = "ridge" }} }} }}
"""


@pytest.fixture
def headrace(broker, name, tmp_path, monkeypatch):
    """Runs a command on the test's pipeline, in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(command, *arguments, input='key = "unit"'):
        (tmp_path / "p.toml").write_text(PIPELINE.format(name=name, input=input))
        words = [command, "p.toml", *arguments]
        result = CliRunner().invoke(app, words, env={"HEADRACE_BROKER": broker})
        if result.exception:
            raise result.exception

    return run


def write(path, records):
    with path.open("wb") as out, RecordingWriter(out) as recording:
        for each in records:
            recording.write(each)


def read(path):
    with open_records(path) as records:
        return list(records)


def test_a_recording_that_is_sent_and_recorded_again_is_the_same(headrace, connection, tmp_path):
    now = int(time.time() * 1000)
    original = [
        Record(b"\xff%d" % n, source, partition, n, [None, b"k"][n % 2], now + 2 * n + late)
        for partition in range(3)
        for n in range(150)
        for late, source in enumerate(["events", "labels"])
    ]
    write(tmp_path / "in", original)
    client = ("--client", connection.client)
    headrace("send", "in", "--partitions", "3", *client)
    headrace("record", "--out", "out", *client)
    again = read(tmp_path / "out")
    assert sorted(again, key=lambda each: each.partition) == original


def test_a_replay_of_a_recording_equals_the_live_run_with_late_labels_and_a_command(
    default_connection, headrace, name, tmp_path, monkeypatch
):
    def events(first):
        for partition in range(4):
            rows = [
                {"id": f"{partition}-{n}", "unit": f"k{partition}", "x": n % 7}
                for n in range(first, first + 20)
            ]
            rig.send(rows, partition=partition)
        rig.catch_up(host)

    def labels(first):
        for partition in range(4):
            rows = [{"id": f"{partition}-{n}", "y": n % 7 * 2} for n in range(first, first + 20)]
            rig.send(rows, rig.pipeline.labels_topic, 3 - partition, key=None)

    monkeypatch.setattr(record, "SHARDS_AT_ONCE", 2)
    with Rig(default_connection, name, tmp_path) as rig:
        rig.edit(
            input={"key": "unit", "id": "id"},
            labels={"topic": f"{name}.labels"},
            features={"x": "number"},
            tasks={"y": {"kind": "regression", "models": {"ridge": {"type": "ridge"}}}},
        )
        rig.create(4)
        with rig.worker() as host:
            events(0)
            labels(0)
            events(20)
            rig.send([{"action": "freeze"}], rig.topics.commands, partition=1)
            labels(20)
            events(40)
        eventually(lambda: len(read_topic(default_connection, rig.topics.predictions)) == 240)
        live = [each.value for each in read_topic(default_connection, rig.topics.predictions)]
    headrace("record", "--out", "live")
    headrace("replay", "live", "--predictions", "replayed")
    replayed = (tmp_path / "replayed").read_bytes().splitlines()
    # The rig's pipeline and the file differ in settings that change nothing else.
    assert sorted(each.partition(b',"pipeline"')[0] for each in replayed) == sorted(
        each.partition(b',"pipeline"')[0] for each in live
    )
    assert len({json.loads(each)["tasks"]["y"]["prediction"] for each in live}) > 10


def test_rows_go_to_the_partitions_of_their_keys(headrace, default_connection, name, tmp_path):
    events = [f"{n},unit-{n % 10},{n}," for n in range(40)]
    labels = [f"{n},,,1.5" for n in range(40)]
    (tmp_path / "rows.csv").write_text("\n".join(["id,unit,x,y", *events, *labels]))
    headrace("send", "rows.csv")
    records = read_topic(default_connection, f"{name}.events")
    rows = [(json.loads(each.value), each) for each in records]
    assert len(rows) == len(read_topic(default_connection, f"{name}.labels")) == 40
    assert all(each.key == row["unit"].encode() for row, each in rows)
    assert len({(each.key, each.partition) for each in records if each.key}) == 10
    assert len({each.partition for each in records}) > 1


def test_records_that_kafka_would_delete_at_once_are_refused_unless_they_carry_their_time(
    headrace, default_connection, name, tmp_path, caplog
):
    command = Record(b'{"action":"freeze"}', "commands", timestamp=1000)
    write(tmp_path / "old", [Record(b"{}", partition=5, timestamp=1000), command])
    with pytest.raises(UsageError, match=r"retention\.ms=-1"):
        headrace("send", "old")
    headrace("send", "old", input='time = "t"')
    [sent] = read_topic(default_connection, f"{name}.events")
    assert (sent.partition, sent.timestamp / 1000) == (1, pytest.approx(time.time(), abs=600))
    assert "some are merged" in caplog.text
    assert "commands are left out" in caplog.text


def test_a_damaged_file_says_how_much_of_it_was_sent(headrace, tmp_path, caplog):
    caplog.set_level("INFO", "headrace")
    write(tmp_path / "cut", [Record(b"{}")] * 3)
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:-2])
    with pytest.raises(InputError, match="cut short"):
        headrace("send", "cut")
    assert "sent 3 records" in caplog.text


def test_a_missing_or_empty_topic_leaves_no_file(headrace, default_connection, name, tmp_path):
    with closing(default_connection.admin()) as admin:
        admin.create(f"{name}.event", 1)
        with pytest.raises(HeadraceError, match=f"did you mean '{name}.event'"):
            headrace("record", "--out", "out")
        admin.create(f"{name}.events", 1)
    with pytest.raises(HeadraceError, match="is empty"):
        headrace("record", "--out", "out")
    assert [path.name for path in tmp_path.iterdir()] == ["p.toml"]


@pytest.mark.long
def test_a_wrong_broker_is_one_line_and_exit_code_1(tmp_path):
    (tmp_path / "p.toml").write_text(PIPELINE.format(name="p", input='key = "unit"'))
    headrace = [sys.executable, "-c", "from headrace.cli.main import main; main()"]
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        words = ["record", "p.toml", "--out", "out", "--broker", address]
        done = subprocess.run([*headrace, *words], cwd=tmp_path, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert line.startswith(f"headrace: no answer from Kafka at {address} (")
    assert done.returncode == 1
