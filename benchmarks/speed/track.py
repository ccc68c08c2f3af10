"""Running one contender as a process, and timing it from outside by its outputs."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from confluent_kafka import Consumer, TopicPartition

from benchmarks.asking import request, wait_for
from benchmarks.speed.workloads import document, events, joined, weather
from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from headrace.stream.transport.kafka.interface import Partition
from tests.serializers import avro, avro_schema
from tools.broker import free_ports

ROOT = Path(__file__).parents[2]
HEADRACE = [str(Path(sys.executable).with_name("headrace"))]
PEERS = [str(ROOT / ".venv/peers/bin/python"), "-m", "benchmarks.speed.peers"]
BARE = [sys.executable, "-m", "benchmarks.speed.bare"]
# The clock starts after these: imports and joining are over, and the windows are full.
WARM_UP = 1500
# headrace on librdkafka again, with the events in another shape.
SHAPES = ("partitions", "avro", "join")
SHAPED_EVENTS = 120_000
LOOK_SECONDS = 0.025
MOST_SECONDS = 300


class Lap(NamedTuple):
    """Events a second, and the first outputs."""

    rate: float
    outputs: list[bytes]


class Track:
    """The same events in a topic of one partition and in a file, for every contender."""

    def __init__(self, broker: str, registry: str, folder: Path, backlog: int) -> None:
        self.broker, self.registry, self.folder = broker, registry, folder
        self._topics: dict[str, str] = {}
        self.connection = Connection(broker, "confluent-kafka")
        self.file = folder / "events.jsonl"
        self.topic = self._new_topic("events")
        with closing(self.connection.producer()) as producer, self.file.open("wb") as file:
            for key, value in events(backlog):
                producer.send(self.topic, key, value)
                file.write(value + b"\n")
            producer.flush()

    def lap(self, contender: str, workload: str, count: int, keep: int) -> Lap:
        """Let a contender answer `count` events, and keep its first `keep` outputs."""
        if contender == "river":
            return self._on_file([*PEERS, "river", workload, self.file], count, keep)
        if contender == "replay":
            replay = ["replay", self._pipeline("replay", workload), self.file]
            return self._on_file([*HEADRACE, *replay, "--predictions", "/dev/stdout"], count, keep)
        sink = self._new_topic("predictions")
        if contender in (*CLIENTS, *SHAPES):
            name, [port] = sink.removesuffix(".predictions"), free_ports(1)
            pipeline = self._pipeline(name, workload, contender)
            client = contender if contender in CLIENTS else "confluent-kafka"
            options = ["--broker", self.broker, "--client", client, "--port", str(port)]
            options += ["--registry", self.registry] * (contender == "avro")
            return self._on_kafka([*HEADRACE, "run", pipeline, *options], sink, count, keep, port)
        program = BARE if contender == "bare" else [*PEERS, contender, workload]
        return self._on_kafka([*program, self.broker, self.topic, sink], sink, count, keep)

    def scores(self, workload: str, count: int) -> tuple[Any, Any]:
        """headrace's summary and stock river's scores, after the first `count` events."""
        first = self.folder / "first.jsonl"
        with self.file.open("rb") as lines:
            first.write_bytes(b"".join(islice(lines, count)))
        ours = [*HEADRACE, "replay", self._pipeline("replay", workload), first, "--json"]
        theirs = [*PEERS, "scores", workload, first]
        summary, scores = (subprocess.check_output(each, cwd=ROOT) for each in (ours, theirs))
        return json.loads(summary), json.loads(scores)

    def _on_file(self, command: Sequence[str | Path], count: int, keep: int) -> Lap:
        chunks, lines = [], 0
        with self._running(command) as process:

            def written() -> int:
                nonlocal lines
                chunks.append(process.stdout.read1(1 << 20))
                lines += chunks[-1].count(b"\n")
                return lines

            rate = _rate(process, written, count)
        return Lap(rate, b"".join(chunks).splitlines()[:keep])

    def _on_kafka(
        self, command: Sequence[str | Path], sink: str, count: int, keep: int, port: int = 0
    ) -> Lap:
        settings = {"bootstrap.servers": self.broker, "group.id": "watch"}
        watcher = Consumer({**settings, "isolation.level": "read_committed"})

        def committed() -> int:
            time.sleep(LOOK_SECONDS)
            return watcher.get_watermark_offsets(TopicPartition(sink, 0), timeout=30)[1]

        with closing(watcher), self._running(command) as process:
            if port:
                # Starting the HTTP server is not timed.
                wait_for(lambda: request(port, "/healthz"))
            rate = _rate(process, committed, count)
        outputs: list[Any] = []
        with closing(self.connection.reader()) as reader:
            reader.seek({Partition(sink, 0): 0})
            while len(outputs) < keep and (arrived := _patiently(reader)):
                outputs += [record.value for record in arrived]
        return Lap(rate, outputs[:keep])

    @contextmanager
    def _running(self, command: Sequence[str | Path]) -> Iterator[Any]:
        log = self.folder / "contender.log"
        clean = {name: v for name, v in os.environ.items() if not name.startswith("HEADRACE_")}
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                command, cwd=ROOT, env=clean, stdout=subprocess.PIPE, stderr=errors
            ) as process,
        ):
            try:
                yield process
            except RuntimeError as error:
                sys.exit(f"{' '.join(map(str, command))} {error}:\n{log.read_text()[-3000:]}")
            finally:
                process.kill()

    def _pipeline(self, name: str, workload: str, contender: str = "") -> Path:
        path, tables = self.folder / "pipeline.toml", document(name, workload, self.topic)
        if contender == "join":
            tables = joined(tables, self._shaped(contender))
        elif contender in SHAPES:
            tables = document(name, workload, self._shaped(contender))
        path.write_text(tomli_w.dumps(tables))
        return path

    def _shaped(self, shape: str) -> str:
        """A topic with the first events in another shape, or with their weather."""
        if shape not in self._topics:
            topic = self._topics[shape] = self._new_topic(shape, 24 if shape == "partitions" else 1)
            rows, rng = events(SHAPED_EVENTS), random.Random(0)
            with closing(self.connection.producer()) as producer:
                if shape == "avro":
                    schema = avro_schema(json.loads(next(events(1))[1]))
                    serialize = avro(self.registry, topic, schema)
                    rows = ((key, serialize(json.loads(value))) for key, value in rows)
                for key, value in weather(rows) if shape == "join" else rows:
                    if shape == "partitions":
                        producer.send(topic, None, value, rng.randrange(24))
                    else:
                        producer.send(topic, key, value)
                producer.flush()
        return self._topics[shape]

    def _new_topic(self, suffix: str, partitions: int = 1) -> str:
        topic = f"speed-{uuid.uuid4().hex[:8]}.{suffix}"
        with closing(self.connection.admin()) as admin:
            admin.create(topic, partitions)
        return topic


def _rate(process: subprocess.Popen[bytes], done: Callable[[], int], count: int) -> float:
    """Outputs come in bursts, so the clock starts and stops just as one is seen."""
    deadline, start, seen = time.monotonic() + MOST_SECONDS, None, 0
    while True:
        before, seen, now = seen, done(), time.monotonic()
        if start is None and seen >= WARM_UP:
            start = now, seen
        elif start and seen >= count and seen > before:
            return (seen - start[1]) / (now - start[0])
        if seen == before and (process.poll() is not None or now > deadline):
            raise RuntimeError(f"stopped after {seen} of {count} events")


def _patiently(reader: Any) -> list[Any]:
    polls = (records for _ in range(50) for records in reader.poll(0.2).values())
    return next(polls, [])
