"""Membership of the pipeline's consumer group."""

import functools
import time

from headrace.consumers.worker.topics import Topics
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Assignment

POLL_SECONDS = 0.02
SESSION_TIMEOUT = 8.0
# A client waits five minutes for a frozen coordinator to answer its join. A new one asks afresh.
LONGEST_JOIN = 20.0


class Rebalanced(Exception):
    """The assignment that the work began under has ended."""


class Membership:
    def __init__(self, connection: Connection, topics: Topics, name: str, timeout: float) -> None:
        # The group shares out a topic of the pipeline's own. If it shared out the events, two
        # workers whose pipelines name different topics would both own every shard.
        self._join = functools.partial(
            connection.member, topics.group, [topics.commands], name, timeout
        )
        self._member = self._join()
        self._waiting_since: float | None = None
        self._assignment: Assignment | None = None
        self._polled = -POLL_SECONDS

    def poll(self) -> Assignment | None:
        """The assignment, or None during a rebalance. Cheap enough to call at any rate."""
        if time.monotonic() - self._polled >= POLL_SECONDS:
            self._assignment = self._member.poll()
            self._polled = now = time.monotonic()
            self._waiting_since = None if self._assignment else self._waiting_since or now
            if self._waiting_since and now - self._waiting_since > LONGEST_JOIN:
                stuck, self._member, self._waiting_since = self._member, self._join(), None
                stuck.close()
        return self._assignment

    def hold(self, assignment: Assignment) -> None:
        if self.poll() is not assignment:
            raise Rebalanced

    def close(self) -> None:
        self._member.close()
