"""The pipeline under test, and the process that feeds it events, late labels and a source."""

import time
import zlib
from datetime import datetime, timedelta

import msgspec
from confluent_kafka import Producer

from headrace.producers.faults import Fault
from headrace.producers.fleet import Fleet, with_late_labels
from headrace.stream.pipeline.pipeline import Pipeline
from tests.serializers import avro, avro_schema

PARTITIONS = {"events": 8, "labels": 5, "weather": 2}
MOST_SHARDS = 4
UNITS = 20
LABEL_DELAY = 500
BAD_EVERY, WEATHER_EVERY, SPIKE_EVERY = 997, 13, 101
# Hours by which the clock of each of the first units is wrong.
SKEWS = (8, -8, 30, -30)
# For the harness's own clients, which would wait a minute for a frozen broker.
IMPATIENT = {"socket.timeout.ms": 3000, "reconnect.backoff.max.ms": 500, "log_level": 0}

NUMBERS = {"weather.wind": "number", "outdoor_temp": "number", "occupancy": "number"}
SMOOTHING = {"smoothing": {"type": "smoothing", "rate": 0.05}}
RIDGE = {"ridge": {"type": "ridge"}}
BOOST = {"boost": {"type": "boosting", "every": 500, "trees": 10}}
FEATURES = NUMBERS | {"window_open": "bool"}
# The features of each version of the pipeline, and its models of `beta`.
VERSIONS = {
    "first": (FEATURES, SMOOTHING | RIDGE | BOOST),
    "added": (
        FEATURES | {"humidity": {"type": "number", "lags": [1]}},
        SMOOTHING | RIDGE | BOOST | {"tree": {"type": "hoeffding_tree"}},
    ),
    "reordered": (dict(reversed(FEATURES.items())), SMOOTHING | RIDGE | BOOST),
    "removed": ({n: kind for n, kind in FEATURES.items() if n != "occupancy"}, SMOOTHING | RIDGE),
}


def pipeline(name, version="first"):
    features, models = VERSIONS[version]
    tree = {"tree": {"type": "hoeffding_tree"}}
    return _pipeline(name, features, models, tree)


def untouched(name):
    """The part of the pipeline that no edit touches, since it reads no feature."""
    return _pipeline(name, FEATURES, SMOOTHING, {})


def _pipeline(name, features, of_beta, of_override):
    # Labels come two hours late and may wait six, so all match unless a catch-up neglects them.
    return Pipeline.from_dict(
        {
            "name": name,
            "input": {"key": "unit", "time": "time", "id": "id"},
            "labels": {"topic": f"{name}.labels", "wait": "6h", "default": {"override": False}},
            "sources": {"weather": {"on": "room", "time": "time", "max_age": "2h"}},
            "features": features,
            "tasks": {
                "beta": {
                    "kind": "regression",
                    "window": 200,
                    "interval": 0.9,
                    "history": {"means": [5]},
                    "models": of_beta,
                },
                "override": {"kind": "classification", "window": 200, "models": of_override},
                "odd": {"kind": "anomaly", "fields": ["co2", "weather.wind"], "false_alerts": 0.01},
            },
        }
    )


def feed(broker, registry, name, rate, seed, sent, enough):
    """Send until `enough` is set, then the last labels. `sent` counts the good events.

    Events are Avro, on their unit's partition. Labels are keyed by their ids.
    """
    producer = Producer({"bootstrap.servers": broker, "enable.idempotence": True, **IMPATIENT})
    began = time.monotonic()
    _, first = next(with_late_labels(Fleet().readings(), LABEL_DELAY))
    as_avro = avro(registry, f"{name}.events", avro_schema(first))

    def produce(source, value, key, partition):
        producer.produce(f"{name}.{source}", value, key, partition=partition % PARTITIONS[source])

    def readings():
        for reading in Fleet(UNITS, seed, faults=[Fault("silent", UNITS - 1, 300)]).readings():
            if enough.value:
                return
            if sent.value % UNITS == 0:
                # Events that sat behind a frozen broker would come too late for their labels.
                producer.flush()
                time.sleep(max(0, began + sent.value / rate - time.monotonic()))
            sent.value += 1
            if sent.value % SPIKE_EVERY == 0:
                reading["co2"] *= 20
            yield reading

    for count, (source, row) in enumerate(with_late_labels(readings(), LABEL_DELAY)):
        unit = int(row["unit"].removeprefix("unit-"))
        if unit < len(SKEWS):
            told = datetime.fromisoformat(row["time"]) + timedelta(hours=SKEWS[unit])
            row["time"] = told.isoformat()
        elif source == "events" and count % WEATHER_EVERY == 0:
            weather = {field: row[field] for field in ("room", "time", "wind")}
            produce("weather", msgspec.json.encode(weather), row["room"], len(row["room"]))
        if source == "events":
            value, key, partition = as_avro(row), row["unit"], unit
        else:
            if not row["override"]:
                del row["override"]
            value, key, partition = (
                msgspec.json.encode(row),
                row["id"],
                zlib.crc32(row["id"].encode()),
            )
        for each in [value, *[b"not JSON"] * (count % BAD_EVERY == 0)]:
            produce(source, each, key, partition)
        producer.poll(0)
    if producer.flush(120):
        raise TimeoutError("the feeder could not deliver its last records")
