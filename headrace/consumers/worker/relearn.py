"""Training a new shard on what the topics hold, and putting its models in the live one's place.

It learns only what the live shard has answered, so no record is learned twice.
"""

import logging
import time
from collections.abc import Callable, Mapping
from math import inf

from headrace.consumers.worker.history import History, Offsets
from headrace.consumers.worker.sharding import Sharding
from headrace.stream.records import Command
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.interface import Partition, Span

log = logging.getLogger(__name__)

# What is left after so short a pass is the worker's to learn, while it answers nothing.
SHORT_PASS_SECONDS = 1.0
Spans = Mapping[Partition, Span]


class Relearning:
    """A shard apart from the live one, which has read up to `positions`. It obeys no command."""

    def __init__(
        self, shard: Shard, positions: Offsets, history: History, sharding: Sharding
    ) -> None:
        self.shard, self.positions = shard, dict(positions)
        self._history, self._sharding = history, sharding

    def follow(self, look: Callable[[], tuple[Offsets, Spans]]) -> None:
        """Catch up with a live shard that keeps moving, for as long as the gap shrinks."""
        before = inf
        while True:
            began = time.monotonic()
            self.catch_up(*look())
            if not SHORT_PASS_SECONDS < (seconds := time.monotonic() - began) < before:
                return
            log.info("shard %d: %s events so far", self.shard.partition, f"{self.shard.events:,}")
            before = seconds

    def catch_up(self, live: Offsets, spans: Spans) -> None:
        """Learn up to the live shard's positions, and all of any labels or source that it lacks."""
        number, sharding = self.shard.partition, self._sharding
        starts, ends = {}, {}
        for where in sharding.partitions(number)[:-1]:
            span, events = spans[where], where.topic in sharding.topics.of_events
            starts[where] = max(self.positions.get(where, 0), span.first)
            ends[where] = min(live.get(where, span.first if events else span.stable), span.stable)
        self._history.teach(self.shard, self._history.by_time(starts, ends, number, sharding.count))
        self.positions = {where: max(starts[where], ends[where]) for where in ends}

    def suspend_as_in(self, shard: Shard) -> None:
        """The history may hold the very record for which a model was suspended."""
        for name in shard.suspensions.reasons:
            self.shard.obey(Command("suspend", None, name))
        for task_name, task in shard.tasks.items():
            for name, each in task.ensemble.items():
                if each.status.suspended:
                    self.shard.obey(Command("suspend", task_name, name))

    def hand_over(self, shard: Shard, live: Offsets, spans: Spans) -> None:
        self.suspend_as_in(shard)
        self.catch_up(live, spans)
        shard.adopt(self.shard)
