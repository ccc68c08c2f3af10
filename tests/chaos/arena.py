"""Workers, a feeder and a watcher around one broker, and the faults that can befall them."""

import ctypes
import itertools
import multiprocessing
import os
import random
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

from confluent_kafka import TopicPartition

from headrace.consumers.worker.operations import Operations
from headrace.consumers.worker.topics import Topics
from headrace.stream.transport.kafka.connection import Connection
from tests.chaos import stream, verifier, victim

PATIENCE = 120

# Workers are forked from a warm process, or starting them would take most of the run.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.chaos.warm"])


class Arena:
    """A fault returns the moment from which the takeover is timed."""

    def __init__(
        self, broker, registry, client, name, log, *, rate, session_timeout, seed=0, without=None
    ):
        self.broker, self.registry, self.name, self.log = broker, registry, name, log
        self.shards, self._counts = 1, itertools.cycle([3, 2, stream.MOST_SHARDS, 1])
        self.address = getattr(broker, "address", broker)
        self.random = random.Random(seed)
        self.workers, self._started, self._frozen = [], [], []
        self._connection = Connection(self.address, client, registry=registry)
        self._settings = self._connection, name, session_timeout, without
        self.sent = processes.RawValue(ctypes.c_long)
        self._enough = processes.RawValue(ctypes.c_bool)
        feeding = self.address, registry, name, rate, seed, self.sent, self._enough
        self._feeder = processes.Process(target=stream.feed, args=feeding, daemon=True)
        self._newest = [0.0] * stream.MOST_SHARDS
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        with closing(Connection(self.address).admin()) as admin:
            for source, partitions in stream.PARTITIONS.items():
                admin.create(f"{self.name}.{source}", partitions)
            for topic, configs in Topics(stream.pipeline(self.name)).own.items():
                admin.create(topic, stream.MOST_SHARDS, configs)
        self._feeder.start()
        self._watcher.start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        for process in [self._feeder, *self._started]:
            process.kill()
            process.join()
        self._watcher.join()

    def join(self, trap=b""):
        shared = processes.RawValue(victim.Shared, trap, signal.SIGKILL)
        settings = *self._settings, shared, str(self.log)
        worker = processes.Process(target=victim.serve, args=settings, daemon=True)
        worker.shared = shared
        worker.start()
        self._started.append(worker)
        self.workers.append(worker)
        return time.time()

    def leave(self, worker=None):
        worker, moment = worker or self.random.choice(self.workers), time.time()
        self.until(lambda: worker.shared.started, "a worker to heed signals")
        self.workers.remove(worker)
        worker.terminate()
        self.until(lambda: not worker.is_alive(), "a worker to stop")
        assert worker.exitcode == 0, f"a worker stopped with {worker.exitcode}; see {self.log}"
        return moment

    def kill(self, phase=None):
        return self._strike(signal.SIGKILL, phase)[1]

    def freeze(self, phase=None):
        """The worker wakes at the next `thaw`."""
        worker, moment = self._strike(signal.SIGSTOP, phase)
        self._frozen.append(worker)
        return moment

    def thaw(self):
        while self._frozen:
            self.workers.append(worker := self._frozen.pop())
            worker.shared.ready = False
            os.kill(worker.pid, signal.SIGCONT)

    def kill_in_restore(self):
        # A worker that joins is given shards, and must restore them, unless it is one too many.
        while len(self.workers) >= self.shards:
            self.leave()
        self.join(trap=b"restore")
        worker = self.workers.pop()
        self.until(lambda: worker.shared.sprung, "a restore")
        return worker.shared.sprung

    def start_all_at_once(self):
        while self.workers:
            self.kill()
        return min(self.join() for _ in range(3))

    def reshard(self):
        """All workers are killed but one, which sleeps through it."""
        self.freeze()
        while self.workers:
            self.kill()
        self.shards = next(self._counts)
        Operations(stream.pipeline(self.name), self._connection).reshard(self.shards)
        return self.join()

    def restart_broker(self, how):
        getattr(self.broker, how)()
        self.broker.start()
        return time.time()

    def recovery(self, moment):
        """The seconds until every shard has committed a prediction made from now on."""
        if not self.workers:
            self.join()
        now = time.time()
        self.until(lambda: min(self._newest[: self.shards]) > now, "every shard to predict")
        return time.time() - moment

    def calm(self):
        self.thaw()
        self.until(lambda: all(w.shared.ready for w in self.workers), "the workers to be ready")

    def finish(self):
        """Drain the inputs, stop cleanly, and return the verifier's counts."""
        self._enough.value = True
        self.thaw()
        self.until(lambda: not self._feeder.is_alive(), "the feeder")
        assert self._feeder.exitcode == 0
        # One worker has every shard at the end, so its last snapshots are of the final state.
        while len(self.workers) > 1:
            self.kill()
        self.until(self._drained, "the inputs to be applied", PATIENCE + self.sent.value / 1000)
        self.until(self._saved, "the final snapshots")
        with ProcessPoolExecutor(1, processes) as pool:
            found = pool.submit(verifier.verify, self.address, self.registry, self.name).result()
        found["lost"] += abs(self.sent.value - found["events"])
        found["digest mismatches"] = sum(worker.shared.mismatches for worker in self._started)
        return found

    def until(self, condition, what, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not condition():
            for worker in self.workers:
                assert worker.is_alive(), f"a worker ended with {worker.exitcode}; see {self.log}"
            if time.monotonic() > deadline:
                for worker in self.workers:
                    os.kill(worker.pid, signal.SIGUSR1)
                time.sleep(1)
                raise TimeoutError(f"waited {seconds} s for {what}; {self.log} has the stacks")
            time.sleep(0.02)

    def _strike(self, how, phase):
        # One that stands by never reaches a phase.
        worker = self.random.choice([w for w in self.workers if w.shared.shards or not phase])
        self.workers.remove(worker)
        if phase is None:
            os.kill(worker.pid, how)
            return worker, time.time()
        worker.shared.sprung, worker.shared.signal, worker.shared.trap = 0, how, phase.encode()
        self.until(lambda: worker.shared.sprung, f"a worker to reach its {phase}")
        return worker, worker.shared.sprung

    def _drained(self):
        return verifier.drained(self.address, self.name, self.shards)

    def _saved(self):
        # A worker that is stopped while it restores saves nothing, so it may take another.
        if not self.workers:
            self.join()
        self.calm()
        self.leave()
        return all(verifier.saved(self.address, self.name, n) for n in range(self.shards))

    def _watch(self):
        reader = verifier.consumer(self.address)
        reader.assign(
            [TopicPartition(f"{self.name}.predictions", n, 0) for n in range(stream.MOST_SHARDS)]
        )
        while not self._closed.is_set():
            for message in reader.consume(5000, 0.05):
                if not message.error():
                    self._newest[message.partition()] = message.timestamp()[1] / 1000
        reader.close()
