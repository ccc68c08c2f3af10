"""How long the service keeps people waiting: `python -m benchmarks.latency`.

One worker runs the standard pipeline on its defaults. Its full load is measured on a backlog, and
the rest at half of that. Everything is timed from when it was due, not from when it was sent, so
a stall counts against all that it held up.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import tomli_w

from benchmarks.asking import PATIENCE, request, wait_for
from benchmarks.holdup import hold_ups
from benchmarks.speed.workloads import document, events
from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from headrace.stream.transport.kafka.interface import Partition
from tools.broker import Broker, free_ports

HEADRACE = Path(sys.executable).with_name("headrace")
ASKS = {"/healthz": 2.0, "/predict": 40.0, "/metrics": 0.5}  # a second
WARM_UP = 2.0
SCORES = [b"headrace_rolling_mae{", b"headrace_rolling_confusion{", b"headrace_rolling_roc_auc{"]


@contextmanager
def started(*arguments: object, **environment: str) -> Iterator[None]:
    command = [str(each) for each in (HEADRACE, *arguments)]
    with subprocess.Popen(command, stdout=sys.stderr, env=os.environ | environment) as process:
        try:
            yield
        finally:
            process.terminate()


@dataclass
class Service:
    """A pipeline of its own, and the clients that load it. These always use librdkafka."""

    connection: Connection
    client: str
    shards: int
    folder: Path
    boosting: bool = False
    sent: int = 0

    def __post_init__(self) -> None:
        self.name, [self.port] = f"latency-{uuid.uuid4().hex[:8]}", free_ports(1)
        self.events, self.predictions = f"{self.name}.events", f"{self.name}.predictions"
        self.file = self.folder / f"{self.name}.toml"
        tables = document(self.name, "standard", self.events) | {"shards": self.shards}
        for task in tables["tasks"].values() if self.boosting else ():
            task["models"] = task["models"] | {"boost": {"type": "boosting"}}
        self.file.write_text(tomli_w.dumps(tables))
        with closing(self.connection.admin()) as admin:
            for topic in (self.events, self.predictions):
                admin.create(topic, self.shards)

    @contextmanager
    def running(self) -> Iterator[None]:
        kafka = ("--broker", self.connection.broker, "--client", self.client)
        with started("run", self.file, "--port", self.port, *kafka):
            yield

    def ends(self, topic: str) -> dict[Partition, int]:
        with closing(self.connection.admin()) as admin:
            spans = admin.spans([Partition(topic, number) for number in range(self.shards)])
        return {partition: span.end for partition, span in spans.items()}

    def take(self, count: int) -> list[tuple[bytes, bytes]]:
        """The stream's next events. Starting over would be a drift, which doubles the work."""
        self.sent += count
        return list(islice(events(self.sent), self.sent - count, None))

    def send(
        self, messages: list[tuple[bytes, bytes]], start: float = 0.0, rate: float = float("inf")
    ) -> None:
        """Event N is due at `start + N / rate`, and goes to partition N modulo the count."""
        with closing(self.connection.producer()) as producer:
            for number, message in enumerate(messages):
                if (early := start + number / rate - time.time()) > 0:
                    time.sleep(max(early, 0.005))
                producer.send(self.events, *message, number % self.shards)
            producer.flush()

    def arrivals(self, count: int, ends: dict[Partition, int]) -> np.ndarray:
        """When a read_committed reader had the prediction of each event of one `send`."""
        times: list[list[float]] = [[] for _ in range(self.shards)]
        deadline = time.monotonic() + PATIENCE
        with closing(self.connection.reader(wait_ms=10)) as reader:
            reader.seek(ends)
            while sum(map(len, times)) < count:
                for partition, records in reader.poll(0.005).items():
                    times[partition.number] += [time.time()] * len(records)
                    deadline = time.monotonic() + PATIENCE
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{sum(map(len, times))} of {count} predictions came")
        return np.array([times[n % self.shards][n // self.shards] for n in range(count)])

    def ask(self, path: str, start: float, seconds: float, rate: float) -> np.ndarray:
        """The seconds from when each request was due to its answer."""
        bodies = [value if path == "/predict" else None for _, value in events(1000)]
        waits = []
        for number in range(int(seconds * rate)):
            due = start + number / rate
            time.sleep(max(0, due - time.time()))
            request(self.port, path, bodies[number % len(bodies)])
            waits.append(time.time() - due)
        return np.array(waits)

    def full_load(self, backlog: int) -> float:
        """Events a second over a backlog that was there at the start, without its first fifth."""
        times = np.sort(self.arrivals(backlog, dict.fromkeys(self.ends(self.predictions), 0)))
        first = times[backlog // 5]
        return float(np.sum(times > first) / (times[-1] - first))

    def under_load(
        self, rate: float, seconds: float, path: str, asks_per_second: float
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The latencies of events and of requests to `path`, when they come together."""
        wait_for(lambda: request(self.port, "/readyz"))
        count, ends = int(rate * (WARM_UP + seconds)), self.ends(self.predictions)
        messages = self.take(count)
        start = time.time() + 2
        with ProcessPoolExecutor(3) as pool:
            sent = pool.submit(self.send, messages, start, rate)
            asked = pool.submit(self.ask, path, start + WARM_UP, seconds, asks_per_second)
            arrived = pool.submit(self.arrivals, count, ends)
            sent.result()
            waits = arrived.result() - (start + np.arange(count) / rate)
            return milliseconds(waits[int(rate * WARM_UP) :]), milliseconds(asked.result())

    def warm_start(self) -> float:
        """Seconds from the command to the prediction of an event that was waiting for it."""
        ends = self.ends(self.predictions)
        self.send(self.take(1))
        start = time.time()
        with self.running():
            return float(self.arrivals(1, ends)[0] - start)


def milliseconds(waits: np.ndarray) -> dict[str, float]:
    p50, p99, most = np.percentile(1000 * waits, [50, 99, 100]).round(1).tolist()
    return {"n": len(waits), "p50": p50, "p99": p99, "max": most}


def seconds(measure: Callable[[], float], rounds: int) -> dict[str, float]:
    times = [round(measure(), 2) for _ in range(rounds)]
    return {"n": rounds, "median": statistics.median(times), "min": min(times), "max": max(times)}


def help_time() -> float:
    start = time.monotonic()
    subprocess.run([HEADRACE, "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def cold_demo() -> float:
    """Seconds until the demo exports its scores, with nothing compiled."""
    [port], start = free_ports(1), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as cache,
        started("demo", "--port", port, NUMBA_CACHE_DIR=cache),
    ):
        wait_for(lambda: all(map(request(port, "/metrics").__contains__, SCORES)))
        return time.monotonic() - start


def measure(options: argparse.Namespace, broker: str, folder: Path) -> Iterator[tuple[str, object]]:
    connection = Connection(broker, "confluent-kafka", {"linger.ms": "5"})
    for shards, loads in ((1, ["/healthz", "/predict"]), (32, ["/metrics"])):
        service = Service(
            connection, options.client, shards, folder, options.boosting and shards == 1
        )
        service.send(service.take(options.backlog))
        with service.running():
            wait_for(lambda: request(service.port, "/healthz"))  # noqa: B023
            full = service.full_load(options.backlog)
            yield f"{shards} shards: full load, events a second", round(full)
            if options.warm_up and shards == 1:
                service.under_load(full / 2, options.warm_up, "/healthz", 1)
            for path in loads:
                commits, requests = service.under_load(full / 2, options.seconds, path, ASKS[path])
                idle = service.ask(path, time.time() + 2, 10 / ASKS[path], ASKS[path])
                yield f"{shards} shards, half load and {path}: event to commit, ms", commits
                yield f"{shards} shards, half load: {path}, ms", requests
                yield f"{shards} shards, no load: {path}, ms", milliseconds(idle)
        yield f"{shards} shards: warm start, s", seconds(service.warm_start, options.rounds)
    with ProcessPoolExecutor(1) as pool:
        pauses = pool.submit(hold_ups, 32, 10).result()
    yield "32 shards, full load: longest hold-up of learning, ms", pauses
    yield "headrace --help, s", seconds(help_time, options.rounds)
    yield "cold demo to exported scores, s", seconds(cold_demo, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", help="a broker on loopback; by default, one is started")
    parser.add_argument("--client", choices=CLIENTS, default="kafka-python", help="the worker's")
    parser.add_argument("--backlog", type=int, default=60_000, help="events to find full load on")
    parser.add_argument("--seconds", type=float, default=20, help="of each run at half load")
    parser.add_argument(
        "--warm-up",
        type=float,
        default=90,
        help="seconds for a new broker's JIT, which takes a core",
    )
    parser.add_argument("--rounds", type=int, default=3, help="of each start")
    parser.add_argument("--boosting", action="store_true", help="add it to the one shard's tasks")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="headrace-latency-")))
        broker = options.broker or stack.enter_context(Broker(folder / "kafka", warm=True)).address
        for name, figures in measure(options, broker, folder):
            print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
