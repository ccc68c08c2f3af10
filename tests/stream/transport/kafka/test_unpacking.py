"""Memory is bounded however much a backlog unpacks to."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import confluent_kafka
import pytest

from headrace.stream.transport.kafka.interface import Partition
from tests.topics import eventually, read_topic
from tools.broker import free_ports

CAP = 2 * 10**9
HEADRACE = [sys.executable, "-c", "from headrace.cli.main import main; main()"]
PIPELINE = """
name = "{name}"
input.topic = "{name}"
features.x = "number"
tasks.y = {{ kind = "regression", models.mean.type = "smoothing" }}
"""


def pack(broker, topic, messages, batch=1_000_000):
    """Each message is a partition, a key and a value."""
    settings = {"compression.type": "zstd", "batch.size": batch, "message.max.bytes": 2 * batch}
    stock = confluent_kafka.Producer({"bootstrap.servers": broker, "linger.ms": 500, **settings})
    for number, (partition, key, value) in enumerate(messages):
        stock.produce(topic, value, key, partition)
        if number % 200 == 199:
            stock.flush(60)
    assert stock.flush(60) == 0


def test_polls_stay_small_and_lose_nothing_when_records_suddenly_grow(
    connection, admin, name, opened
):
    admin.create(name, 2)
    small, large = [(b"k", b"v")] * 300, [(None, bytes(500_000)), (bytes(500_000), None)] * 100
    sent = small + large + small
    pack(connection.broker, name, [(number, *each) for number in (0, 1) for each in sent])
    reader, sizes = opened(connection.reader()), []
    read = {Partition(name, number): [] for number in (0, 1)}
    reader.seek(dict.fromkeys(read, 0))

    def all_read():
        sizes.append(0)
        for partition, records in reader.poll(0.05).items():
            sizes[-1] += sum(len(each.key or b"") + len(each.value or b"") for each in records)
            read[partition] += [r.offset for r in records if (r.key, r.value) == sent[r.offset]]
        return sum(map(len, read.values())) >= 2 * len(sent)

    eventually(all_read)
    assert list(read.values()) == [list(range(len(sent)))] * 2
    assert max(sizes) < 100e6 < sum(sizes) / 1.9


def test_kafka_python_starts_late_in_a_batch_that_unpacks_to_more_than_a_poll(
    default_connection, name, opened
):
    connection, partition = default_connection, Partition(name, 0)
    opened(connection.admin()).create(name, 1)
    pack(connection.broker, partition.topic, [(0, None, bytes(10**6))] * 80, batch=90 * 10**6)
    reader = opened(connection.reader())
    reader.seek({partition: 78})
    assert eventually(lambda: reader.poll(0.05))[partition][0].offset == 78


class Watched(subprocess.Popen):
    """A command that is killed if it passes the cap."""

    peak = 0

    def check(self):
        """Whether it has ended."""
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text()):
            self.peak = 1024 * int(found[1])
        assert self.peak < CAP
        return self.poll() is not None


@contextmanager
def watched(connection, *arguments):
    kafka = ["--broker", connection.broker, "--client", connection.client]
    with Watched([*HEADRACE, *map(str, arguments), *kafka]) as process:
        try:
            yield process
        finally:
            process.kill()
            print(f"{connection.client} {arguments[0]}: {process.peak / 1e6:.0f} MB")


@pytest.mark.long
@pytest.mark.parametrize("count, padding", [(3000, 900_000), (27_000, 100_000)])
def test_commands_get_through_gigabytes_of_backlog_under_the_cap(
    connection, admin, name, tmp_path, count, padding
):
    admin.create(name, 4)
    event = b'{"x": %d, "y": %d' + b" " * padding + b"}"
    pack(connection.broker, name, ((n % 4, None, event % (n % 7, n % 5)) for n in range(count)))
    (pipeline := tmp_path / "pipeline.toml").write_text(PIPELINE.format(name=name))
    inputs = [Partition(name, number) for number in range(4)]

    def finish(*arguments):
        with watched(connection, *arguments) as process:
            eventually(process.check, 600)
        assert process.returncode == 0

    finish("init", "--topic", name, "--target", "y")
    finish("record", pipeline, "--out", tmp_path / "before.recording")
    # The first worker is killed, so the second relearns from the journal.
    for goal in (count // 2, count):
        [port] = free_ports(1)
        with watched(connection, "run", pipeline, "--port", port) as worker:

            def reached(worker=worker, goal=goal):
                assert not worker.check()
                return sum(admin.committed(f"{name}.workers", inputs).values()) >= goal

            eventually(reached, 600)
    finish("record", pipeline, "--out", tmp_path / "after.recording")
    assert len(read_topic(connection, f"{name}.predictions")) == count
