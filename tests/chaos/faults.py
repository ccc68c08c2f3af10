"""Every fault by name, and the loop that deals them out."""

import itertools
import threading
import time
from collections import defaultdict

from tests.chaos import nodes
from tests.chaos.arena import Arena

OF_WORKERS = {
    "kill -9": lambda arena: arena.kill(),
    "kill -9 in a commit": lambda arena: arena.kill("commit"),
    "kill -9 in a snapshot": lambda arena: arena.kill("snapshot"),
    "kill -9 in a restore": Arena.kill_in_restore,
    "SIGSTOP": lambda arena: arena.freeze(),
    "SIGSTOP before a commit": lambda arena: arena.freeze("before commit"),
    "SIGSTOP in a commit": lambda arena: arena.freeze("commit"),
    "join": Arena.join,
    "clean stop": Arena.leave,
    "reshard": Arena.reshard,
    "all start at once": Arena.start_all_at_once,
    "edit and clean stop": lambda arena: arena.edit(Arena.leave),
    "edit and kill -9": lambda arena: arena.edit(Arena.kill),
    "rollout": Arena.roll_out,
}
ROLES = {
    "leader": nodes.leader,
    "group coordinator": nodes.group_coordinator,
    "transaction coordinator": nodes.transaction_coordinator,
}
OF_NODES = {
    **{f"{name} killed": (role, "kill") for name, role in ROLES.items()},
    **{f"{name} frozen": (role, "freeze") for name, role in ROLES.items()},
    "leader restarted": (nodes.leader, "stop"),
}
BLACKOUT = "all brokers killed"
OUTAGES = [*OF_NODES, BLACKOUT]
OVERLAPPING = ["kill -9", "SIGSTOP", "join", "clean stop"]


class Tally:
    """The faults of all arenas, and the takeover times by fault."""

    def __init__(self, wanted, say=lambda line: None):
        self.faults, self.times = 0, defaultdict(list)
        self._wanted, self._say, self._lock = wanted, say, threading.Lock()

    @property
    def enough(self):
        return self.faults >= self._wanted

    def stop(self):
        self._wanted = 0

    def note(self, arena, names, seconds):
        with self._lock:
            self.faults += len(names)
            # An outage keeps its name, since it takes far longer than what overlaps it.
            alone = len(names) == 1 or names[0] in OUTAGES
            self.times[names[0] if alone else "two at once"].append(seconds)
            what = f"{arena.name}: {', then '.join(names)}"
            self._say(f"{time.strftime('%X')} {self.faults:4} {what}: {seconds:.1f} s")


def deck(random, outages, cluster):
    """Every fault of workers in each round, in a new order, and the next of the shared `outages`.

    A round has no outage if the cluster is not whole when its place comes.
    """
    while True:
        for name in random.sample([*OF_WORKERS, None], len(OF_WORKERS) + 1):
            if name or not cluster.turn.locked():
                yield name or next(outages)


def outages(random):
    return itertools.cycle(random.sample(OUTAGES, len(OUTAGES)))


def torment(arena, names, tally, cluster=None, overlap=0.3):
    """Inject faults until the tally has enough. After each, every shard must predict again."""
    arena.join()
    for name in itertools.takewhile(lambda _: not tally.enough, names):
        if shared := cluster and name in OUTAGES:
            arena.until(lambda: cluster.turn.acquire(blocking=False), "the cluster to be whole")
        try:
            _prepare(arena, name)
            struck, moment = [name], _inject(arena, name, cluster)
            if arena.workers and arena.random.random() < overlap:
                time.sleep(arena.random.uniform(0, 2))
                struck.append(arena.random.choice(OVERLAPPING))
                OF_WORKERS[struck[-1]](arena)
            tally.note(arena, struck, arena.recovery(moment))
        finally:
            if shared:
                cluster.mend()


def _prepare(arena, name):
    arena.thaw()
    while len(arena.workers) > (2 if name in ("join", "kill -9 in a restore") else 3):
        arena.leave()
    while len(arena.workers) < (1 if name == "join" else 2):
        arena.join()
    arena.calm()
    arena.recovery(time.time())
    time.sleep(arena.random.uniform(0, 0.5))


def _inject(arena, name, cluster):
    if name in OF_NODES:
        return cluster.strike(arena, *OF_NODES[name])
    return arena.restart_brokers() if name == BLACKOUT else OF_WORKERS[name](arena)
