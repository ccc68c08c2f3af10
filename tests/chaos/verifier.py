"""Checks what a run left in Kafka. It shares only the documented formats with the worker."""

import itertools
import json
import time
from collections import Counter

import msgspec
from confluent_kafka import Consumer, KafkaError, TopicPartition

from headrace.producers.fleet import Fleet
from headrace.stream import snapshot, wire
from headrace.stream.records import Prediction, Record
from headrace.stream.shard import Shard
from tests.chaos.stream import UNITS, pipeline
from tests.shards import apply

SOURCES = ("events", "labels", "commands")
# librdkafka's RD_KAFKA_OFFSET_TAIL_BASE
TAIL = -2000
FLAWS = ("lost", "doubled", "invented", "wrong", "misapplied", "unmatched", "different models")


def consumer(broker):
    return Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": "verifier",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 20,
            "fetch.queue.backoff.ms": 10,
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
    )


def read(broker, topic, partition, back=None):
    """Every committed record, or those among the last `back` offsets."""
    reader, deadline = consumer(broker), time.monotonic() + 600
    reader.assign([TopicPartition(topic, partition, TAIL - back if back else 0)])
    try:
        while time.monotonic() < deadline:
            for message in reader.consume(5000, 0.05):
                if not message.error():
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    return
        raise TimeoutError(f"{topic}-{partition} has no end")
    finally:
        reader.close()


def verify(broker, name, partition):
    """Counts of each flaw in one shard, and of its events and labels."""
    inputs = {
        source: [
            Record(m.value(), source, partition, m.offset(), m.key(), m.timestamp()[1])
            for m in read(broker, f"{name}.{source}", partition)
        ]
        for source in SOURCES
    }
    found = Counter()
    order = applied_order(broker, name, partition, inputs, found)
    undisturbed = Shard(pipeline(name), partition)
    expected = {}
    for start in range(0, len(order), 10_000):
        for output in apply(undisturbed, order[start : start + 10_000]):
            expected[place(output)] = wire.encode(output)
            found["events"] += isinstance(output, Prediction)

    seen = Counter()
    for topic in ("predictions", "rejected"):
        for message in read(broker, f"{name}.{topic}", partition):
            output = json.loads(message.value())
            where = output.get("source", "events"), output["offset"]
            seen[where] += 1
            found["invented"] += where not in expected
            found["wrong"] += expected.get(where, message.value()) != message.value()
    due = {("events", record.offset) for record in inputs["events"]} | expected.keys()
    found["lost"] = len(due - seen.keys())
    found["doubled"] = seen.total() - len(seen)

    final = snapshot.load(newest_snapshot(broker, name, partition), pipeline(name))
    found["labels"] = sum(record.value != b"not JSON" for record in inputs["labels"])
    found["unmatched"] = abs(found["labels"] - final.view().labels.get("matched", 0))
    found["defaults"] = final.view().labels["defaulted"]
    found["different models"] = int(behaviour(final) != behaviour(undisturbed))
    return found


def drained(broker, name, partition):
    """Whether the journal has reached the end of every input."""
    entry = json.loads(last(broker, f"{name}.journal", partition).value())
    return all(
        end == 1 + last(broker, topic, number).offset()
        for source, topic, number, _, end in entry["stretches"]
        if source != "commands"
    )


def saved(broker, name, partition):
    """Whether the newest snapshot is of the journal's last entry."""
    entry = json.loads(last(broker, f"{name}.journal", partition).value())
    return last(broker, f"{name}.state", partition).key() == b"%d/manifest" % entry["number"]


def last(broker, topic, partition):
    for back in (10, 1000, None):
        if messages := list(read(broker, topic, partition, back)):
            return messages[-1]
    raise LookupError(f"{topic}-{partition} is empty")


def applied_order(broker, name, partition, inputs, found):
    """The records in the journal's order. Each must be there once, and each input in sequence."""
    order, unread = [], {source: iter(records) for source, records in inputs.items()}
    for number, message in enumerate(read(broker, f"{name}.journal", partition), start=1):
        entry = json.loads(message.value())
        found["misapplied"] += entry["number"] != number
        for index, count in entry["order"]:
            source, topic, read_from, start, end = entry["stretches"][index]
            found["misapplied"] += (topic, read_from) != (f"{name}.{source}", partition)
            run = list(itertools.islice(unread[source], count))
            found["misapplied"] += count - sum(start <= record.offset < end for record in run)
            order += run
    left = [record for records in unread.values() for record in records]
    found["misapplied"] += len(left)
    return order + left


def newest_snapshot(broker, name, partition):
    chunks, number = {}, None
    for message in read(broker, f"{name}.state", partition):
        if message.value() is None:
            chunks.pop(message.key().decode(), None)
        elif message.key().endswith(b"/manifest"):
            number = json.loads(message.value())["generations"][0]["number"]
        else:
            chunks[message.key().decode()] = message.value()

    def stored(name):
        keys = itertools.takewhile(chunks.__contains__, (f"{name}/{n}" for n in itertools.count()))
        return b"".join(map(chunks.get, keys))

    parts = snapshot.header(rest := stored(number)).parts
    return b"".join([rest, *(stored(part) for part, _ in parts)])


def behaviour(shard):
    """What a shard shows and explains, and how it goes on. Pickles of equal states can differ."""
    future = [
        Record(reading | {"id": f"probe-{reading['id']}", "time": None}, offset=offset)
        for offset, reading in enumerate(Fleet(UNITS, seed=0).readings(500))
    ]
    answers = [wire.encode(output) for output in apply(shard, future)]
    view = shard.view(detail=True)
    for task in view.tasks.values():
        for model in task.models.values():
            model.seconds, model.size = 0.0, None
    learned = [shard.explain(t, m) for t, task in view.tasks.items() for m in task.models]
    return answers, msgspec.json.encode([view, learned], order="sorted")


def place(output):
    if isinstance(output, Prediction):
        return "events", output.offset
    return output.record.source, output.record.offset
