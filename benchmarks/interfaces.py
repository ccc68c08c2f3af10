"""Heavy pipelines through each way in, at two sizes: `python -m benchmarks.interfaces`.

Commands are timed from start to exit, the service's learning from its first commit to its last.
"""

import json
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.asking import PATIENCE, request, wait_for
from benchmarks.latency import started
from benchmarks.scale import Rows, command, encoded, variants
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.recording import RecordingWriter
from tools.broker import Broker, free_ports

PIPELINES = ["init's pipeline", "100 features", "kNN window 10,000", "labels 1,000 late", "per_key"]
SIZES = (3000, 30_000)


def milliseconds(port: int, path: str, body: bytes | None = None) -> float:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        request(port, path, body)
        times.append(time.perf_counter() - began)
    return round(1000 * statistics.median(times), 1)


def learning(connection: Connection, topic: str, count: int) -> float:
    """Microseconds an event, until the topic has `count` predictions."""
    seen, first, deadline = 0, None, time.monotonic() + PATIENCE
    wait_for(lambda: topic in topics(connection))
    with closing(connection.reader()) as reader:
        reader.seek({Partition(topic, 0): 0})
        while seen < count:
            seen += sum(map(len, reader.poll(0.02).values()))
            first = first or (seen and (seen, time.perf_counter()))
            if time.monotonic() > deadline:
                raise TimeoutError(f"{seen} of {count} predictions came")
    return round((time.perf_counter() - first[1]) / (count - first[0]) * 1e6)


def topics(connection: Connection) -> list[str]:
    with closing(connection.admin()) as admin:
        return admin.topics()


def measure(
    tables: dict[str, Any], rows: Rows, size: int, broker: str, folder: Path
) -> Iterator[tuple[str, float]]:
    name, [port] = f"wide-{uuid.uuid4().hex[:8]}", free_ports(1)
    tables = tables | {"name": name, "input": tables["input"] | {"topic": f"{name}.events"}}
    if "labels" in tables:
        tables["labels"] = tables["labels"] | {"topic": f"{name}.labels"}
    pipeline, file, kafka = folder / "p.toml", folder / "in.recording", ("--broker", broker)
    pipeline.write_text(tomli_w.dumps(tables))
    records = list(encoded(rows(size)))
    with file.open("wb") as out, RecordingWriter(out) as writer:
        for record in records:
            writer.write(record)
    events: list[Any] = [record.value for record in records if record.source == "events"]

    def seconds(*arguments: object) -> float:
        return round(command(*arguments)[0], 1)

    yield "replay --report, s", seconds("replay", pipeline, file, "--report", folder / "out.html")
    yield "send, s", seconds("send", pipeline, file, *kafka, "--partitions", 1)
    with started("run", pipeline, *kafka, "--port", port):
        wait_for(lambda: request(port, "/healthz"))
        watcher = Connection(broker, "confluent-kafka")
        yield "run, µs an event", learning(watcher, f"{name}.predictions", size)
        yield (
            "record, s",
            seconds("record", pipeline, *kafka, "--out", folder / f"{name}.recording"),
        )
        yield "/predict, ms", milliseconds(port, "/predict", events[-1])
        yield "/metrics, ms", milliseconds(port, "/metrics")
        yield "the page's data, ms", milliseconds(port, "/overview")
        batch = b"[%b]" % b",".join(events[-size // 30 :])
        yield "/events with a thirtieth of them, ms", milliseconds(port, "/events", batch)


def main() -> None:
    known = variants()
    with (
        tempfile.TemporaryDirectory(prefix="headrace-interfaces-") as folder,
        Broker(Path(folder, "kafka"), warm=True) as broker,
    ):
        for name in PIPELINES:
            for size in SIZES:
                figures = dict(measure(*known[name], size, broker.address, Path(folder)))
                print(name, f"{size:,}", json.dumps(figures, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
