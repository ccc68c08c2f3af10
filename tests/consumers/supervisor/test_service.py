"""Services in threads of this process, on a real broker."""

import json
import random
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from headrace.consumers.http.intake import Intake
from headrace.consumers.http.port import Port
from headrace.consumers.supervisor.job import Job
from headrace.consumers.supervisor.service import serve
from headrace.consumers.worker.operations import Operations
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.transport.kafka.interface import Partition
from tests.consumers.http.served import (
    PIN,
    beta,
    client_of,
    document,
    hosting,
    served,
    spread,
)
from tests.topics import eventually

ASKED = [{"unit": f"unit-{number}", "temp": 1} for number in range(12)]


@contextmanager
def service(pipeline, connection):
    stop = threading.Event()
    with closing(Port("127.0.0.1", 0)) as port, ThreadPoolExecutor(1) as thread:
        job = Job(pipeline, connection, port.access.address, 2, 8.0, discard_state=False)
        running = thread.submit(serve, job, port, 1, stop)
        try:
            with client_of(port.url) as client:
                yield client
        finally:
            stop.set()
            running.result()


def test_two_workers_answer_for_and_write_to_every_key_of_a_crc32_producer(
    default_connection, name
):
    pipeline = Pipeline.from_dict(document(name, shards=2))
    with (
        service(pipeline, default_connection) as first,
        service(pipeline, default_connection) as second,
        closing(default_connection.producer()) as producer,
    ):
        eventually(lambda: spread(first) == spread(second) == [1, 1])
        Operations(pipeline, default_connection).order(PIN)
        for number, row in enumerate(ASKED):
            key, value = row["unit"].encode(), json.dumps(row | {"beta": 2 * number}).encode()
            producer.send(pipeline.events_topic, key, value, partition=zlib.crc32(key) % 2)
        producer.flush()
        eventually(lambda: first.get("/scores").json().get("events") == 12)
        for client in (first, second):
            assert beta(client.post("/predict", json=ASKED)) == list(range(12))

        # Half of the labels have only an id to find their event by.
        events = [row | {"id": number} for number, row in enumerate(ASKED)]
        labels = [
            {"id": n, "beta": 3 * n + 2} | ({"unit": f"unit-{n}"} if n % 2 else {})
            for n in range(12)
        ]
        assert first.post("/events", json=events).json() == {"written": 12}
        assert second.post("/labels", json=labels).json() == {"written": 12}
        eventually(lambda: first.get("/scores").json()["labels"]["matched"] == 12)
        # The errors were 2N from a cold start, and are 2N + 2 on the shard that had learned N.
        overall = second.get("/scores").json()["tasks"]["beta"]["models"]["halfway"]["overall"]
        assert overall["mae"] == sum(4 * number + 2 for number in range(12)) / 24


def test_kafka_has_a_whole_batch_by_the_answer_and_none_of_a_bad_one(connection, name):
    pipeline = Pipeline.from_dict(document(name))
    events, labels = Partition(pipeline.events_topic, 0), Partition(pipeline.labels_topic, 0)
    with (
        closing(connection.admin()) as admin,
        closing(connection.reader()) as reader,
        closing(Intake(connection)) as intake,
        served(hosting({0: []}, pipeline=pipeline), intake=intake) as client,
    ):
        for partition in (events, labels):
            admin.create(partition.topic, 1)
        assert client.post("/events", json=[*ASKED, {"temp": "warm"}]).status_code == 422
        assert client.post("/events", json=ASKED).status_code == 200
        assert client.post("/labels?key=k", json={"id": "1", "beta": 2}).status_code == 200
        spans = admin.spans([events, labels])
        assert (spans[events].end, spans[labels].end) == (12, 1)

        reader.seek({events: 0})
        first = eventually(lambda: reader.poll(1))[events][0]
        assert (first.key, json.loads(first.value)) == (b"unit-0", ASKED[0])


def test_a_record_that_kafka_refuses_is_never_called_written(default_connection, name):
    pipeline = Pipeline.from_dict(document(name))
    with (
        closing(default_connection.admin()) as admin,
        closing(Intake(default_connection)) as intake,
        served(hosting({0: []}, pipeline=pipeline), intake=intake) as client,
    ):
        admin.create(pipeline.events_topic, 1, {"max.message.bytes": "500"})
        noise = random.Random(1).randbytes(5000).hex()
        response = client.post("/events", json={"temp": 1, "note": noise})
        assert (response.status_code, "did not confirm" in response.text) == (503, True)
        assert client.post("/events", json={"temp": 1}).status_code == 200
