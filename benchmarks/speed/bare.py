"""The least that the light pipeline can cost: exactly-once, but with no scores or snapshots.

python -m benchmarks.speed.bare BROKER SOURCE SINK
"""

import sys
from typing import Any

import msgspec
from confluent_kafka import Consumer, Producer
from river.tree import HoeffdingTreeClassifier

from benchmarks.speed.stock import TREE
from headrace.stream.transport.kafka.confluent.client import PRODUCING

# About as many events as headrace commits at once on a backlog.
BATCH, BATCHES_PER_COMMIT = 2000, 50


def main(broker: str, source: str, sink: str) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": sink,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            # By default, a full queue stops fetching for a second.
            "fetch.queue.backoff.ms": 5,
        }
    )
    producer = Producer({"bootstrap.servers": broker, "transactional.id": sink, **PRODUCING})
    consumer.subscribe([source])
    producer.init_transactions()
    tree = HoeffdingTreeClassifier(**TREE)
    while True:
        producer.begin_transaction()
        for _ in range(BATCHES_PER_COMMIT):
            answer(tree, consumer.consume(BATCH, 1), producer, sink)
        offsets = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        producer.commit_transaction()


def answer(tree: Any, messages: list[Any], producer: Any, sink: str) -> None:
    events = msgspec.json.Decoder().decode_lines(b"\n".join([each.value() for each in messages]))
    encode, produce = msgspec.json.Encoder().encode, producer.produce
    for x in events:
        id, key, when, y = x.pop("id"), x.pop("unit"), x.pop("time"), x.pop("cooling")
        del x["beta"]
        chance = tree.predict_proba_one(x).get(True, 0.0)
        tree.learn_one(x, y)
        chances = {"false": 1 - chance, "true": chance}
        served = {"prediction": chance > 0.5, "model": "tree", "probabilities": chances}
        output = {"id": id, "key": key, "time": when, "tasks": {"cooling": served}}
        produce(sink, encode(output), key)


if __name__ == "__main__":
    main(*sys.argv[1:])
