"""Stands in for your devices: `devices.py BROKER NAME` sends 400 readings a second until stopped.

Each reading's label follows it half an hour later, in the readings' own time.
"""

import json
import signal
import sys
import threading
from collections import deque

from kafka import KafkaProducer

import headrace

UNITS, DELAY = 40, 6 * 40
broker, name = sys.argv[1:]
# Like any producer, it finds added partitions when it next asks for the topic's metadata.
producer = KafkaProducer(bootstrap_servers=broker, metadata_max_age_ms=1000)
stop, labels = threading.Event(), deque()
for each in (signal.SIGINT, signal.SIGTERM):
    signal.signal(each, lambda *_: stop.set())


def send(topic, record):
    producer.send(f"{name}.{topic}", json.dumps(record).encode(), record["unit"].encode())


for count, reading in enumerate(headrace.Fleet(UNITS).readings(), 1):
    labels.append({"id": reading["id"], "unit": reading["unit"], "beta": reading.pop("beta")})
    send("events", reading)
    if len(labels) > DELAY:
        send("labels", labels.popleft())
    if count % UNITS == 0 and stop.wait(0.1):
        break
for label in labels:
    send("labels", label)
producer.close()
print(f"sent {count} readings")
