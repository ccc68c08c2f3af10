"""Problems that a shard cannot see from its own records."""

from collections import deque
from concurrent.futures import Future
from itertools import pairwise

from headrace.consumers.worker.sharding import Sharding
from headrace.consumers.worker.straddling import shared_ids, split_keys
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.recent import recent

# A shard is behind if its lag has grown in each of so many periods, to so many seconds of work.
PERIOD, PERIODS, BEARABLE = 5.0, 4, 5.0
FIRST_SAMPLE, RAREST_SAMPLE = 2.0, 30.0
SAMPLE_RECORDS = 2000
# What an idle partition still ends with says nothing of how keys are sent now.
SAMPLE_MILLISECONDS = 600_000


class Pace:
    """Whether a shard keeps up."""

    def __init__(self) -> None:
        self._lags: deque[int] = deque(maxlen=PERIODS + 1)
        self._due = 0.0

    def problems(self, lag: int, backlog: float, shards: int, now: float) -> list[str]:
        """`backlog` is the seconds of work that the lag is."""
        if now >= self._due:
            self._lags.append(lag)
            self._due = now + PERIOD
        growing = len(self._lags) > PERIODS and all(a < b for a, b in pairwise(self._lags))
        return [
            f"records come faster than a shard can learn them, and {lag:,} wait; give each shard a "
            f"worker, and if it has one, run `headrace state reshard --shards {2 * shards}`"
        ] * (growing and backlog > BEARABLE)


class SplitKeys:
    """Now and then, looks in the background for a key or an id in the latest events of two shards.

    Those from before `since`, in epoch seconds, went to other shards.
    """

    def __init__(
        self, pipeline: Pipeline, connection: Connection, sharding: Sharding, since: float
    ) -> None:
        self._pipeline, self._connection, self._sharding = pipeline, connection, sharding
        self._since = 1000 * since
        self._found: list[str] = []
        self._sample: Future[list[str]] | None = None
        self._due, self._period, self._events = 0.0, FIRST_SAMPLE, 0

    def problems(self, events: int, now: float) -> list[str]:
        """`events` is a count, which tells whether any have come."""
        if self._sample and self._sample.done():
            # The worker meets and reports an outage by itself.
            self._found = self._found if self._sample.exception() else self._sample.result()
            self._sample = None
        fresh = self._sharding.count > 1 and events != self._events
        if fresh and not self._sample and now >= self._due:
            self._sample, self._events = in_daemon(self._find), events
            self._due, self._period = now + self._period, min(2 * self._period, RAREST_SAMPLE)
        return self._found

    def _find(self) -> list[str]:
        inputs = self._sharding.topics.inputs
        names = {t: each.name for t, each in inputs.items() if each.role in ("events", "labels")}
        records = recent(self._connection, names, SAMPLE_RECORDS)
        latest = max(record.timestamp or 0 for record in records if record.source != "labels")
        since = max(latest - SAMPLE_MILLISECONDS, self._since)
        rows = list(Decoder(self._pipeline).rows(r for r in records if (r.timestamp or 0) >= since))
        count = self._sharding.count
        return split_keys(self._pipeline, rows, count) + shared_ids(rows, count)
