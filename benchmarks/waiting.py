"""One worker on its defaults, with three days of predictions at 20 a second waiting for labels.

The environment's WAITING and CLIENT set another count, or the other Kafka client.
"""

import os
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import tomli_w

from benchmarks.asking import request, wait_for
from benchmarks.latency import HEADRACE, Service, milliseconds
from benchmarks.speed.workloads import document, events
from headrace.stream.transport.kafka.connection import Connection
from tools.broker import Broker

WAITING = int(os.environ.get("WAITING", 3 * 86_400 * 20))
CLIENT = os.environ.get("CLIENT", "confluent-kafka")
TRAINING = 20_000
RATE, SECONDS = 500, 90
START = 1_700_000_000


def send(service: Service, first: int, count: int, start: float = 0, rate: float = np.inf) -> None:
    """Events that are a twentieth of a second apart. At a rate, each brings the oldest's label."""
    rows = [msgspec.json.decode(value) for _, value in events(100_000)]
    with closing(service.connection.producer()) as producer:
        for number in range(first, first + count):
            row, oldest = rows[number % len(rows)], number - first + TRAINING
            if (early := start + (number - first) / rate - time.time()) > 0:
                time.sleep(max(early, 0.005))
            key, event = row["unit"].encode(), row | {"id": number, "time": START + number / 20}
            event["beta"] = row["beta"] if number < TRAINING else None
            producer.send(service.events, key, msgspec.json.encode(event), 0)
            if start:
                label = {"id": oldest, "beta": rows[oldest % len(rows)]["beta"]}
                producer.send(f"{service.name}.labels", None, msgspec.json.encode(label), 0)
        producer.flush()


def shard_of(service: Service) -> dict:
    return msgspec.json.decode(request(service.port, "/status"))["workers"][0]["shards"][0]


def peak(worker: subprocess.Popen) -> str:
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]
    return f"{int(kilobytes) * 1024 / 1e9:.2f} GB at most"


def waiting(folder: Path) -> None:
    with Broker(folder / "kafka", warm=True) as broker, ProcessPoolExecutor(2) as pool:
        service = Service(Connection(broker.address, "confluent-kafka"), CLIENT, 1, folder)
        pipeline = document(service.name, "standard", service.events)
        del pipeline["tasks"]["cooling"]
        pipeline["labels"] = {"topic": f"{service.name}.labels", "wait": "4d"}
        service.file.write_text(tomli_w.dumps(pipeline))
        command = [HEADRACE, "run", service.file, "--port", str(service.port)]
        command += ["--broker", broker.address, "--client", CLIENT]
        total, count = TRAINING + WAITING, RATE * SECONDS
        with subprocess.Popen(command) as worker:
            try:
                pool.submit(send, service, 0, total).result()
                wait_for(lambda: request(service.port, "/readyz"))
                while shard_of(service)["events"] < total:
                    time.sleep(2)
                time.sleep(5)
                ends, start = service.ends(service.predictions), time.time() + 15
                sent = pool.submit(send, service, total, count, start, RATE)
                arrived = pool.submit(service.arrivals, count, ends).result()
                sent.result()
                shard, waits = shard_of(service), arrived - (start + np.arange(count) / RATE)
                print(f"{shard['waiting']:,} wait, {shard['labels']['matched']:,} matched")
                print(f"the worker: {peak(worker)}; a snapshot: {shard['snapshot_bytes']:,} bytes")
                print(f"event to commit, ms: {milliseconds(waits)}", flush=True)
            finally:
                worker.kill()
        ends, killed = service.ends(service.predictions), time.time()
        with subprocess.Popen(command) as worker:
            try:
                pool.submit(send, service, total + count, 1)
                seconds = service.arrivals(1, ends)[0] - killed
                print(f"takeover after kill -9: {seconds:.1f} s, {peak(worker)}")
                print(f"{shard_of(service)['waiting']:,} wait")
            finally:
                worker.terminate()
