"""Checks what a run left in Kafka. It shares only the documented formats with the worker."""

import itertools
import json
import logging
import re
import time
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from contextlib import closing
from functools import partial
from operator import attrgetter

import msgspec
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.schema_registry.avro import AvroDeserializer
from msgspec.structs import replace

from headrace.producers.fleet import Fleet
from headrace.stream import snapshot, wire
from headrace.stream.metrics.scores import Scores
from headrace.stream.records import Alert, Prediction, Record
from headrace.stream.reshard import reshard
from headrace.stream.shard import Shard
from tests.chaos.stream import (
    IMPATIENT,
    MOST_SHARDS,
    PARTITIONS,
    UNITS,
    VERSIONS,
    pipeline,
    untouched,
)
from tests.serializers import client
from tests.shards import apply

# librdkafka's RD_KAFKA_OFFSET_TAIL_BASE
TAIL = -2000
FLAWS = (
    "lost",
    "doubled",
    "invented",
    "wrong",
    "misapplied",
    "unmatched",
    "different models",
    "changed by an edit",
    "digest mismatches",
)


def consumer(broker, wait_ms=20):
    return Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": "verifier",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": wait_ms,
            "fetch.queue.backoff.ms": 10,
            **IMPATIENT,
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


class Inputs:
    """Every record of the input topics. Confluent's deserialiser reads the Avro."""

    def __init__(self, broker, registry, name):
        self._from_avro = AvroDeserializer(client(registry))
        self.held = {
            (source, n): [
                Record(m.value(), source, n, m.offset(), m.key(), m.timestamp()[1])
                for m in read(broker, f"{name}.{source}", n)
            ]
            for source, size in PARTITIONS.items()
            for n in range(size)
        }

    def between(self, source, partition, start, end):
        held = self.held.get((source, partition), [])
        start, end = (
            bisect_left(held, offset, key=attrgetter("offset")) for offset in (start, end)
        )
        return held[start:end]

    def given(self, record, shard, shards):
        framed = record.value.startswith(b"\0")
        value = self._from_avro(record.value, None) if framed else record.value
        return replace(record, value=value, shard=shard, shards=shards)


class Replica:
    """A shard that only edits disturb. An edit loads its last snapshot, and relearns the rest."""

    def __init__(self, shard):
        self.shard = shard
        self.save()

    def save(self):
        self._saved, self._since = snapshot.dump(self.shard), []

    def apply(self, records):
        self._since += records
        return apply(self.shard, records)

    def edit(self, pipeline):
        if edited := pipeline is not self.shard.pipeline:
            self.shard = snapshot.load(self._saved, pipeline)
            apply(self.shard, self._since)
        return edited


def replay(inputs, periods, pipeline_at, found, emit):
    """Apply the journal to fresh shards, and return them.

    `pipeline_at` has the pipeline of each snapshot, by its shard and its entry's number.
    """
    replicas, positions = [Replica(Shard(pipeline_at[0, 1]))], [{}]
    for period, entries in enumerate(periods):
        if period:
            for replica in replicas:
                found["edits"] += replica.edit(pipeline_at[0, entries[0][0]["number"]])
            shards = [replica.shard for replica in replicas]
            shards, positions = resharded(shards, positions, [own[0] for own in entries], found)
            replicas = list(map(Replica, shards))
        for number, (replica, own) in enumerate(zip(replicas, entries, strict=True)):
            records = []
            for entry in own:
                records += applied(inputs, entry, number, positions[number], found)
                saved = pipeline_at.get((number, entry["number"]))
                if saved or entry is own[-1] or len(records) > 10_000:
                    emit(replica.apply(records))
                    records = []
                if saved:
                    edited = replica.edit(saved)
                    found["edits"] += edited
                    found["misapplied"] += edited and entry.get("cut") != "edit"
                    replica.save()
                found["misapplied"] += entry.get("cut") not in (None, "start", "edit", "reshard")
    return [replica.shard for replica in replicas]


def verify(broker, registry, name, snapshots):
    """Counts of each flaw, and of the events, labels, alerts and edits.

    `snapshots` is what `snapshots_in` gave of the state topic before it was compacted.
    """
    logging.disable(logging.WARNING)  # Each edit would say what it parks.
    inputs, found, expected, judged = Inputs(broker, registry, name), Counter(), {}, {}
    periods = between_reshards(broker, name, found)
    for number in range(MOST_SHARDS):
        snapshots |= snapshots_in(read(broker, f"{name}.state", number))
    versions = {each.version: each for each in map(partial(pipeline, name), VERSIONS)}

    def expect(outputs):
        for output in outputs:
            found["misapplied"] += place(output) in expected
            expected[place(output)] = hash(wire.encode(output))
            found["events"] += isinstance(output, Prediction)
        judged.update(judgements(outputs))

    pipeline_at = {where: versions[each] for where, each in snapshots.items()}
    shards = replay(inputs, periods, pipeline_at, found, expect)

    # Those shards were edited by the code under test. These never are, and must agree with them.
    if found["edits"]:
        control, never = {}, untouched(name)
        pipeline_at = dict.fromkeys([(0, 1), *reshards(periods)], never)
        unedited = replay(
            inputs, periods, pipeline_at, Counter(), lambda each: control.update(judgements(each))
        )
        found["changed by an edit"] = len(judged.items() ^ control.items()) + sum(
            errors(ours) != errors(theirs) for ours, theirs in zip(shards, unedited, strict=True)
        )

    seen = Counter()
    for topic, partition in itertools.product(
        ("predictions", "rejected", "alerts"), range(MOST_SHARDS)
    ):
        for message in read(broker, f"{name}.{topic}", partition):
            output = json.loads(message.value())
            where = output.get("source", "events"), output["partition"], output["offset"]
            where = (output["episode"], output["state"]) if topic == "alerts" else where
            seen[where] += 1
            found["invented"] += where not in expected
            found["wrong"] += where in expected and expected[where] != hash(message.value())
    found["alerts"] = sum(where[-1] == "open" for where in seen)
    found["invented"] += sum(w[-1] == "closed" and (w[0], "open") not in seen for w in seen)
    records = [record for held in inputs.held.values() for record in held]
    due = {place(r) for r in records if r.source == "events" or r.value == b"not JSON"}
    found["lost"] = len((due | expected.keys()) - seen.keys())
    found["doubled"] = seen.total() - len(seen)

    found["labels"] = sum(r.source == "labels" and r.value != b"not JSON" for r in records)
    for undisturbed in shards:
        blob = newest_snapshot(broker, name, undisturbed.partition)
        final = snapshot.load(blob, undisturbed.pipeline)
        found["matched"] += final.view().labels["matched"]
        found["defaults"] += final.view().labels["defaulted"]
        found["different models"] += behaviour(final) != behaviour(undisturbed)
    found["unmatched"] = abs(found["labels"] - found["matched"])
    return found


def snapshots_in(messages):
    """The version of the pipeline in each snapshot, by its shard and its entry's number."""
    return {
        (message.partition(), int(first[1])): snapshot.header(message.value()).version
        for message in messages
        if message.value() and (first := re.fullmatch(rb"(\d{1,9})/0", message.key()))
    }


def judgements(outputs):
    """What the anomaly task said, which no edit touches."""
    return {
        place(each): hash(
            msgspec.json.encode(each if isinstance(each, Alert) else each.tasks["odd"])
        )
        for each in outputs
        if isinstance(each, Alert | Prediction)
    }


def errors(shard):
    """The scores of the models that no edit touches."""
    overall = Scores([shard.view().tasks["beta"].scores]).overall
    return [(overall[model].n, overall[model].absolute) for model in ("smoothing", "last_label")]


def reshards(periods):
    return [(0, entries[0][0]["number"]) for entries in periods[1:]]


def between_reshards(broker, name, found):
    """For each period between reshards, the journal entries of each shard that it had."""
    periods = defaultdict(list)
    for shard in range(MOST_SHARDS):
        messages = read(broker, f"{name}.journal", shard)
        entries = [json.loads(message.value()) for message in messages]
        found["misapplied"] += sum(e["number"] != n for n, e in enumerate(entries, start=1))
        if not shard:
            counts = [entry.get("shards", 1) for entry in entries if entry.get("cut") == "reshard"]
            counts.insert(0, 1)
        # A shard has an entry for each reshard that it takes part in, before it or after.
        its = iter([n for n in range(1, len(counts)) if shard < max(counts[n - 1 : n + 1])])
        period, by_period = 0, defaultdict(list)
        for entry in entries:
            period = next(its) if entry.get("cut") == "reshard" else period
            by_period[period].append(entry)
        for period, count in enumerate(counts):
            periods[period] += [by_period[period]] * (shard < count)
    return list(periods.values())


def resharded(shards, positions, entries, found):
    """A partition goes on from its slowest reader, and what its owner had answered stays so."""
    new = list(reshard(shards, len(entries)))
    starts = [{(source, n): end for source, _, n, _, end, _ in e["stretches"]} for e in entries]
    for shard, own in zip(new, starts, strict=True):
        for where, start in own.items():
            if where[0] != "commands":
                found["misapplied"] += start != min(p[where] for p in positions if where in p)
                owner = where[1] % len(shards)
                answered = max(
                    positions[owner][where], shards[owner].ownership.answered.get(where, 0)
                )
                if answered > start and where[1] % len(new) == shard.partition:
                    shard.ownership.answered[where] = answered
    return [snapshot.load(snapshot.dump(each), each.pipeline) for each in new], starts


def applied(inputs, entry, shard, reached, found):
    """The records in the journal's order. Each stretch must go on from the last, and be used up."""
    stretches = []
    for source, _, partition, start, end, _ in entry["stretches"]:
        found["misapplied"] += start != reached.get((source, partition), 0)
        reached[source, partition] = end
        stretches.append(deque(inputs.between(source, partition, start, end)))
    for index, count in entry["order"]:
        found["misapplied"] += max(count - len(stretches[index]), 0)
        for _ in range(min(count, len(stretches[index]))):
            yield inputs.given(stretches[index].popleft(), shard, entry.get("shards", 1))
    found["misapplied"] += sum(map(len, stretches))


def drained(broker, name, shards):
    """Whether every shard's journal has reached the end of its inputs."""
    entries = [json.loads(last(broker, f"{name}.journal", n).value()) for n in range(shards)]
    stretches = [each[1:5] for e in entries for each in e["stretches"] if each[0] != "commands"]
    with closing(consumer(broker)) as reader:
        return all(
            end == reader.get_watermark_offsets(TopicPartition(topic, number), timeout=30)[1]
            for topic, number, _, end in stretches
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


def place(each):
    if isinstance(each, Alert):
        return each.episode, each.state
    if isinstance(each, Prediction):
        return "events", each.partition, each.offset
    record = getattr(each, "record", each)
    return record.source, record.partition, record.offset
