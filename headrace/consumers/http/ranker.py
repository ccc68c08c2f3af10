"""Ranking features for the live page, in a small share of a worker's time."""

import time
from collections.abc import Iterator

from headrace.consumers.host import Host
from headrace.stream.explain.effects import measuring
from headrace.stream.explain.views import Effects
from headrace.stream.shard import Shard

# A question gets so many seconds of work, and so many times as long must pass before the next.
WORK_SECONDS, REST = 0.05, 40
ROUND_SECONDS = 10


class Ranker:
    """Goes on only while it is asked. It ranks for one shard, as the page shows one ranking."""

    def __init__(self) -> None:
        self._found: dict[str, Effects] = {}
        self._round: Iterator[bool] = iter(())
        self._resumes = self._restarts = 0.0

    def effects(self, host: Host) -> dict[str, Effects]:
        """For each task, the latest that were measured on what it serves."""
        if (began := time.monotonic()) >= self._resumes:
            spent, busy = 0.0, True
            while busy and spent < WORK_SECONDS:
                with host.turn() as shards:
                    start = time.monotonic()
                    busy = next(self._round, False) or self._restart(shards)
                    spent += time.monotonic() - start
            self._resumes = began + REST * spent
        return self._found

    def _restart(self, shards: dict[int, Shard]) -> bool:
        busiest = max(shards.values(), key=lambda shard: shard.events, default=None)
        if not busiest or not busiest.events or time.monotonic() < self._restarts:
            return False
        self._round, self._restarts = self._steps(busiest), time.monotonic() + ROUND_SECONDS
        return True

    def _steps(self, shard: Shard) -> Iterator[bool]:
        for name, task in shard.tasks.items():
            for found in measuring(task, task.selector.champion):
                # A new dict, since another thread may be reading the last.
                self._found = self._found | {name: found} if found else self._found
                yield True
