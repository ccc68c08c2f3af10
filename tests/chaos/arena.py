"""Workers, a feeder and a watcher around one pipeline, and the faults that can befall them."""

import ctypes
import itertools
import multiprocessing
import os
import random
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress

from confluent_kafka import TopicPartition

from headrace.consumers.worker.operations import Operations
from headrace.consumers.worker.topics import Topics
from headrace.stream.errors import HeadraceError
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import StartOver, TryAgain
from tests.chaos import stream, verifier, victim

PATIENCE = 120

# Workers are forked from a warm process, or starting them would take most of the run.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.chaos.warm"])
# Starting a process asks after every other, and only one thread can read how a process ended.
ASKING = threading.Lock()


def alive(process):
    with ASKING:
        return process.is_alive()


class Arena:
    """A fault returns the moment from which the takeover is timed.

    `version` is that of the pipeline that the next worker will run.
    """

    def __init__(
        self, broker, registry, client, name, log, *, rate, session_timeout, seed=0, without=None
    ):
        self.broker, self.registry, self.name, self.log = broker, registry, name, log
        self.shards, self._counts = 1, itertools.cycle([3, 2, stream.MOST_SHARDS, 1])
        self.address = getattr(broker, "address", broker)
        self.random, self.version = random.Random(seed), "first"
        self.longest_wait = 0.0, ""
        self.workers, self._started, self._frozen = [], [], []
        self._connection = Connection(self.address, client, registry=registry)
        self._settings = self._connection, name, session_timeout, without
        self.sent = processes.RawValue(ctypes.c_long)
        self._enough = processes.RawValue(ctypes.c_bool)
        feeding = self.address, registry, name, rate, seed, self.sent, self._enough
        self._feeder = processes.Process(target=stream.feed, args=feeding, daemon=True)
        self._newest = [0.0] * stream.MOST_SHARDS
        self._snapshots = {}
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        with closing(Connection(self.address).admin()) as admin:
            for source, partitions in stream.PARTITIONS.items():
                admin.create(f"{self.name}.{source}", partitions)
            for topic, configs in Topics(stream.pipeline(self.name)).own.items():
                admin.create(topic, stream.MOST_SHARDS, configs)
        with ASKING:
            self._feeder.start()
        self._watcher.start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        for process in [self._feeder, *self._started]:
            with ASKING:
                process.kill()
                process.join()
        self._watcher.join()

    def join(self, trap=b""):
        shared = processes.RawValue(victim.Shared, trap, signal.SIGKILL)
        settings = *self._settings, self.version, shared, str(self.log)
        worker = processes.Process(target=victim.serve, args=settings, daemon=True)
        worker.shared = shared
        with ASKING:
            worker.start()
        self._started.append(worker)
        self.workers.append(worker)
        return time.time()

    def leave(self, worker=None):
        worker, moment = worker or self.random.choice(self.workers), time.time()
        self.until(lambda: worker.shared.started, "a worker to heed signals")
        self.workers.remove(worker)
        worker.terminate()
        self.until(lambda: not alive(worker), "a worker to stop")
        assert worker.exitcode == 0, f"a worker stopped with {worker.exitcode}; see {self.log}"
        return moment

    def kill(self, phase=None, worker=None):
        return self._strike(signal.SIGKILL, phase, worker)[1]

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
        self.until(self._resharded, "the reshard")
        return self.join()

    def edit(self, how):
        """A worker of another version joins, and `how` ends one that has shards.

        The rest run on beside it. Half of the edits that can go back to the first version do.
        """
        owner = self._owner()
        others = [version for version in stream.VERSIONS if version != self.version]
        self.version = self.random.choice([*others, *others[:1] * (self.version != "first")])
        self.join()
        return how(self, worker=owner)

    def roll_out(self):
        """Every worker is replaced by one of another version, one at a time."""
        old = list(self.workers)
        moment = self.edit(Arena.leave)
        for worker in (each for each in old if each in self.workers):
            self.join()
            moment = self.leave(worker)
        return moment

    def restart_brokers(self):
        self.broker.kill()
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
        self.until(lambda: not alive(self._feeder), "the feeder")
        assert self._feeder.exitcode == 0
        # One worker has every shard at the end, so its last snapshots are of the final state.
        while len(self.workers) > 1:
            self.kill()
        self.until(self._drained, "the inputs to be applied", PATIENCE + self.sent.value / 1000)
        self.until(self._saved, "the final snapshots")
        where = self.address, self.registry, self.name, dict(self._snapshots)
        with ProcessPoolExecutor(1, processes) as pool:
            with ASKING:
                verifying = pool.submit(verifier.verify, *where)
            found = verifying.result()
        found["lost"] += abs(self.sent.value - found["events"])
        found["digest mismatches"] = sum(worker.shared.mismatches for worker in self._started)
        return found

    def until(self, condition, what, seconds=PATIENCE):
        began = time.monotonic()
        while not condition():
            for worker in self.workers:
                assert alive(worker), f"a worker ended with {worker.exitcode}; see {self.log}"
            if time.monotonic() > began + seconds:
                for worker in self.workers:
                    os.kill(worker.pid, signal.SIGUSR1)
                time.sleep(1)
                raise TimeoutError(f"waited {seconds} s for {what}; {self.log} has the stacks")
            time.sleep(0.05)
        when = f"{what}, until {time.strftime('%X')}"
        self.longest_wait = max(self.longest_wait, (time.monotonic() - began, when))

    def _owner(self):
        owners = []
        self.until(
            lambda: owners.extend(w for w in self.workers if w.shared.shards) or owners,
            "a worker to have a shard",
        )
        return self.random.choice(owners)

    def _strike(self, how, phase, worker=None):
        # One that stands by never reaches a phase.
        worker = worker or (self._owner() if phase else self.random.choice(self.workers))
        self.workers.remove(worker)
        if phase is None:
            os.kill(worker.pid, how)
            return worker, time.time()
        shared = worker.shared
        shared.sprung, shared.signal, shared.trap = 0, how, phase.encode()

        def idle():
            """One that has just woken may not have known yet that its shards had moved."""
            return shared.trap and shared.ready and not shared.shards

        self.until(lambda: shared.sprung or idle(), f"a worker to reach its {phase}")
        if shared.sprung:
            return worker, shared.sprung
        shared.trap = b""
        self.workers.append(worker)
        return self._strike(how, phase)

    def _resharded(self):
        # Another arena may have struck the cluster, and a new coordinator is slow to evict the
        # dead. A reshard that is done already does nothing.
        with suppress(TryAgain, StartOver, HeadraceError):
            pipeline = stream.pipeline(self.name, self.version)
            return Operations(pipeline, self._connection).reshard(self.shards)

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
        """Snapshots are noted as they come, since compaction removes the old ones."""
        reader = verifier.consumer(self.address, wait_ms=200)
        topics = predictions, _ = f"{self.name}.predictions", f"{self.name}.state"
        reader.assign([TopicPartition(t, n, 0) for t in topics for n in range(stream.MOST_SHARDS)])
        while not self._closed.is_set():
            for message in reader.consume(5000, 0.05):
                if message.error():
                    continue
                if message.topic() != predictions:
                    self._snapshots |= verifier.snapshots_in([message])
                else:
                    self._newest[message.partition()] = message.timestamp()[1] / 1000
        reader.close()
