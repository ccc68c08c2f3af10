"""The pipeline under test, and the process that feeds it events and late labels."""

import time
import zlib
from datetime import datetime, timedelta

import msgspec
from confluent_kafka import Producer

from headrace.producers.fleet import Fleet, with_late_labels
from headrace.stream.pipeline.pipeline import Pipeline

PARTITIONS = 4
UNITS = 20
LABEL_DELAY = 500
BAD_EVERY = 997
# Hours by which the clock of one unit of each partition is wrong.
SKEWS = (8, -8, 30, -30)


def pipeline(name):
    # Labels come two hours late and may wait six, so all match unless a catch-up neglects them.
    return Pipeline.from_dict(
        {
            "name": name,
            "input": {"key": "unit", "time": "time", "id": "id"},
            "labels": {"topic": f"{name}.labels", "wait": "6h", "default": {"override": False}},
            "features": {"outdoor_temp": "number", "occupancy": "number", "window_open": "bool"},
            "tasks": {
                "beta": {
                    "kind": "regression",
                    "window": 200,
                    "interval": 0.9,
                    "history": {"means": [5]},
                    "models": {
                        "smoothing": {"type": "smoothing", "rate": 0.05},
                        "ridge": {"type": "ridge"},
                    },
                },
                "override": {
                    "kind": "classification",
                    "window": 200,
                    "models": {"tree": {"type": "hoeffding_tree"}},
                },
            },
        }
    )


def feed(broker, name, rate, seed, sent, enough):
    """Send until `enough` is set, then the last labels. `sent` counts the good events."""
    producer = Producer(
        {"bootstrap.servers": broker, "enable.idempotence": True, "linger.ms": 10, "log_level": 0}
    )
    began, skewed = time.monotonic(), {}

    def readings():
        for reading in Fleet(UNITS, seed).readings():
            if enough.value:
                return
            if sent.value % 20 == 0:
                time.sleep(max(0, began + sent.value / rate - time.monotonic()))
            sent.value += 1
            yield reading

    for count, (source, row) in enumerate(with_late_labels(readings(), LABEL_DELAY)):
        key = row["unit"].encode()
        partition = zlib.crc32(key) % PARTITIONS
        if skewed.setdefault(partition, key) == key:
            told = datetime.fromisoformat(row["time"]) + timedelta(hours=SKEWS[partition])
            row["time"] = told.isoformat()
        if source == "labels" and not row["override"]:
            del row["override"]
        values = [msgspec.json.encode(row), *[b"not JSON"] * (count % BAD_EVERY == 0)]
        for value in values:
            while len(producer) > 90_000:
                producer.poll(0.1)
            producer.produce(f"{name}.{source}", value, key, partition=partition)
        producer.poll(0)
    if producer.flush(120):
        raise TimeoutError("the feeder could not deliver its last records")
