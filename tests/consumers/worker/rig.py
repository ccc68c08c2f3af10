"""A pipeline on the real broker, with workers in threads."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import msgspec

from headrace.consumers.host import Host
from headrace.consumers.record import applied
from headrace.consumers.worker.operations import Operations
from headrace.consumers.worker.sharding import find
from headrace.consumers.worker.topics import Topics, ensure
from headrace.consumers.worker.worker import Worker
from headrace.stream import wire
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.shard import Shard
from tests.chaos.verifier import read
from tests.shards import apply
from tests.topics import eventually

LEVEL = {"type": "smoothing", "initial": 0.0, "rate": 0.5}


class Rig(ExitStack):
    """Unless edited, the pipeline smooths `y` at rate one half, which can be followed by hand."""

    def __init__(self, connection, name, folder):
        super().__init__()
        self.connection, self.name, self.folder = connection, name, folder
        self.admin = self.enter_context(closing(connection.admin()))
        self.producer = self.enter_context(closing(connection.producer()))
        self.shards = None
        self.edit()

    def edit(self, models=None, **tables):
        task = {"kind": "regression", "drift": "off", "models": models or {"level": LEVEL}}
        document = {"name": self.name, "tasks": {"y": task}} | tables
        document |= {"shards": self.shards} if self.shards else {}
        self.pipeline = Pipeline.from_dict(document, self.folder)
        self.topics = Topics(self.pipeline)
        self.operations = Operations(self.pipeline, self.connection)

    def create(self, partitions=1, shards=None):
        """Unless told otherwise, there is a shard for each partition."""
        self.shards = shards or partitions
        self.edit(**self.pipeline.to_dict())
        ensure(self.admin, self.topics, partitions)

    def send(self, values, topic=None, partition=0, key=b"k"):
        for value in values:
            data = value if isinstance(value, bytes) else msgspec.json.encode(value)
            self.producer.send(topic or self.topics.events, key, data, partition)
        self.producer.flush()

    def labelled(self, *ys, partition=0):
        self.send([{"y": y} for y in ys], partition=partition)

    @contextmanager
    def worker(self, connection=None, **options):
        """Gives the worker's host. Its error, if any, is raised by `wait` or on leaving."""
        host, stop = Host(self.pipeline), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(Worker(host, connection or self.connection, **options).run, stop)
            host.wait = lambda ready: eventually(
                lambda: running.result() if running.done() else ready()
            )
            try:
                yield host
            finally:
                stop.set()
                running.result()

    def run(self, connection=None, **options):
        """Run a worker until it has committed all that was sent. Returns its host."""
        with self.worker(connection, **options) as host:
            self.catch_up(host)
        return host

    def catch_up(self, host):
        sharding = find(self.admin, self.connection, self.topics)
        inputs = {where for n in range(sharding.count) for where in sharding.partitions(n)}
        ends = {where: span.end for where, span in self.admin.spans(inputs).items()}

        def committed():
            # A worker may add a command of its own.
            offsets = self.admin.committed(self.topics.group, inputs)
            return all(offsets.get(where, -1) >= end for where, end in ends.items())

        host.wait(lambda: host.status.not_ready is None and committed())

    def raw(self, topic, partition=0):
        return [message.value() for message in read(self.connection.broker, topic, partition)]

    def outputs(self, topic=None, partition=0):
        return list(map(json.loads, self.raw(topic or self.topics.predictions, partition)))

    def replayed(self, partition=0):
        records = applied(self.connection, self.pipeline, partition)
        return list(map(wire.encode, apply(Shard(self.pipeline, partition), records)))

    def level(self, partition=0):
        """The smoothed level that the stored state holds."""
        [(_, shard)] = self.operations.shards(partition)
        return level_of(shard)


def level_of(shard):
    return next(iter(shard.explain("y", "level", "k").levels.values()), None)


def smoothed(*ys):
    level = 0.0
    for y in ys:
        level = (level + y) / 2
    return level
