"""A worker process that can be told where to die, and whose safeguards can be taken away."""

import ctypes
import faulthandler
import logging
import os
import random
import signal
import sys
import threading
import time
import uuid

from headrace.consumers.host import Host
from headrace.consumers.processes import calm_collector
from headrace.consumers.worker import journal, store
from headrace.consumers.worker.consent import Consent
from headrace.consumers.worker.live import LiveShard
from headrace.consumers.worker.transaction import Transaction
from headrace.consumers.worker.worker import Worker
from headrace.stream.transport.kafka.connection import Connection
from tests.chaos.stream import pipeline


class Shared(ctypes.Structure):
    """Memory shared with the harness. It has no lock, which a killed process could keep."""

    _fields_ = (
        ("trap", ctypes.c_char * 16),
        ("signal", ctypes.c_int),
        ("sprung", ctypes.c_double),
        ("started", ctypes.c_bool),
        ("ready", ctypes.c_bool),
        ("shards", ctypes.c_int),
        ("commits", ctypes.c_int),
        ("mismatches", ctypes.c_int),
    )


def serve(connection, name, session_timeout, without, version, shared, log):
    logging.basicConfig(filename=log, format=f"%(asctime)s {os.getpid()} %(name)s %(message)s")
    logging.getLogger("headrace").setLevel(logging.DEBUG)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), sys.stderr.fileno())
    faulthandler.register(signal.SIGUSR1)
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    shared.started = True
    if without:
        {"fencing": remove_fencing, "relearning": remove_relearning}[without]()
    lay_traps(shared)
    # As `headrace run` does. A full collection stops kafka-python's heartbeats while it lasts.
    calm_collector()
    host = Host(pipeline(name, version))
    threading.Thread(target=report, args=(host.status, shared, os.getppid()), daemon=True).start()
    # Members are sorted by their addresses, so an evicted one comes back to the same shards.
    address = f"worker-{os.getpid()}:1"
    Worker(host, connection, address=address, session_timeout=session_timeout).run(stop)


def report(status, shared, parent):
    while os.getppid() == parent:
        shared.ready = status.not_ready is None
        shared.shards = len(status.partitions)
        shared.mismatches = status.digest_mismatches
        time.sleep(0.05)
    os._exit(1)


def lay_traps(shared):
    commit, read, urgency = Transaction.commit, store.read, LiveShard.urgency
    took = 0.02

    def fire():
        shared.sprung = time.time()
        signal.raise_signal(shared.signal)

    def spring(phase, within):
        if shared.trap == phase:
            shared.trap = b""
            if within:
                threading.Timer(random.uniform(0, within), fire).start()
            else:
                fire()

    def trapped_commit(self, writer, assignment):
        nonlocal took
        if self.timestamps:
            spring(b"before commit", 0)
        saves = any(partition.topic.endswith(".state") for partition in self.messages)
        spring(b"snapshot" if saves else b"commit", took)
        began = time.monotonic()
        commit(self, writer, assignment)
        shared.commits += 1
        took = min(0.1, time.monotonic() - began)

    def trapped_read(*arguments):
        blob = read(*arguments)
        spring(b"restore", 0.04)
        return blob

    Transaction.commit, store.read = trapped_commit, trapped_read
    LiveShard.urgency = lambda *arguments: urgency(*arguments) + (shared.trap == b"snapshot")


def remove_fencing():
    """No successor knows the writer's name, and no group checks its offsets."""
    writer, commit = Connection.writer, Transaction.commit

    def unfenced_commit(self, *arguments):
        self.offsets = {}
        commit(self, *arguments)

    Connection.writer = lambda self, _, timeout: writer(self, uuid.uuid4().hex, timeout)
    Transaction.commit = unfenced_commit
    # A worker notices a journal that a zombie wrote to. The verifier must find that alone.
    Consent.check = lambda *_: None


def remove_relearning():
    """A restore goes on from the committed offsets with the snapshot's models."""
    journal.records_of = lambda *_: ([], [])
