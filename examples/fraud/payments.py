"""Send a month of made-up card payments to Kafka in Avro, with a chargeback for each fraud.

    python payments.py PAYMENTS_TOPIC CHARGEBACKS_TOPIC

It reads HEADRACE_BROKER and HEADRACE_REGISTRY. As in life, some values are missing, some records
are late, doubled or junk, and a few chargebacks take over a week.
"""

import io
import json
import os
import random
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import fastavro
import httpx
from kafka import KafkaAdminClient, KafkaProducer

Row = dict[str, Any]

START, MONTH = datetime(2024, 3, 1, tzinfo=UTC), timedelta(days=31)
TIME = {"type": "long", "logicalType": "timestamp-millis"}
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
PAYMENT = {
    "payment_id": "string",
    "card": "string",
    "time": TIME,
    "amount": ["null", MONEY],
    "merchant": "string",
    "channel": {"type": "enum", "name": "Channel", "symbols": ["SHOP", "WEB", "ATM"]},
    "memo": ["null", "string"],
}
CHARGEBACK = {"payment_id": "string", "time": TIME, "fraud": "boolean"}
USUAL = ["groceries", "fuel", "Coffee", "lunch", "books", "shoes", "TRAIN", "taxi", "café"]
RISKY = ["gift card", "Voucher", "crypto", "top-up"]


def payments(rng: random.Random) -> Iterator[tuple[Row, bool]]:
    """Each with whether it is a fraud. A thief pays more, more often, and at a few merchants."""
    for _ in range(12_000):
        card, time = f"c{rng.randrange(1000)}", START + rng.random() * MONTH
        fraud = rng.random() < 0.008
        for _ in range(rng.randint(1, 5) if fraud else rng.choices([1, 2, 3], [85, 12, 3])[0]):
            amount = Decimal(f"{rng.lognormvariate(4.2 if fraud else 3.2, 1):.2f}")
            words = RISKY if rng.random() < (0.4 if fraud else 0.04) else USUAL
            memo = f"{rng.choice(words)} ref#{rng.randrange(10**6)}"
            channels = [2, 7, 1] if fraud else [6, 3, 1]
            payment = {
                "card": card,
                "time": time,
                "amount": amount if rng.random() > 0.02 else None,
                "merchant": f"m{rng.randrange(10 if fraud and rng.random() < 0.5 else 500)}",
                "channel": rng.choices(["SHOP", "WEB", "ATM"], channels)[0],
                "memo": memo if rng.random() > 0.1 else None,
            }
            yield payment, fraud
            time += timedelta(minutes=rng.expovariate(1 / 8))


def serialiser(topic: str, name: str, types: Row) -> Callable[[Row], bytes]:
    """Register a schema, and write rows as Confluent's serialisers do."""
    fields = [{"name": field, "type": type_} for field, type_ in types.items()]
    schema = {"type": "record", "name": name, "fields": fields}
    url = f"{os.environ['HEADRACE_REGISTRY']}/subjects/{topic}-value/versions"
    answer = httpx.post(url, json={"schema": json.dumps(schema)}, timeout=30).raise_for_status()
    header, parsed = answer.json()["id"].to_bytes(5), fastavro.parse_schema(schema)

    def serialise(row: Row) -> bytes:
        fastavro.schemaless_writer(body := io.BytesIO(), parsed, row)
        return bytes(header + body.getvalue())

    return serialise


def records(events: str, labels: str) -> Iterator[tuple[datetime, str, bytes | None, bytes]]:
    """The time at which each is sent, its topic, its key and its value."""
    rng = random.Random(0)
    as_payment = serialiser(events, "Payment", PAYMENT)
    as_chargeback = serialiser(labels, "Chargeback", CHARGEBACK)
    for number, (row, fraud) in enumerate(sorted(payments(rng), key=lambda p: p[0]["time"])):
        id_, key = {"payment_id": f"p{number}"}, row["card"].encode()
        sent = row["time"] + timedelta(hours=2 * rng.random() * (rng.random() < 0.01))
        yield from [(sent, events, key, as_payment(row | id_))] * (1 + (rng.random() < 0.005))
        if rng.random() < 0.001:
            yield sent, events, key, b"not Avro"
        if fraud:
            reported = row["time"] + timedelta(days=rng.lognormvariate(0.5, 0.6))
            yield reported, labels, None, as_chargeback(id_ | {"time": reported, "fraud": True})


def main(events: str, labels: str) -> None:
    broker = os.environ["HEADRACE_BROKER"]
    admin = KafkaAdminClient(bootstrap_servers=broker)
    admin.create_topics({events: {"num_partitions": 24}, labels: {"num_partitions": 3}})
    admin.close()
    producer = KafkaProducer(bootstrap_servers=broker, linger_ms=200)
    for sent, topic, key, value in sorted(records(events, labels), key=lambda each: each[0]):
        if topic == events or sent < START + MONTH:
            producer.send(topic, value, key)
    producer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
