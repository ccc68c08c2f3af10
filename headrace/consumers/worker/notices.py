"""Problems that a shard cannot see from its own records."""

from collections import defaultdict, deque
from concurrent.futures import Future
from itertools import pairwise

from headrace.consumers.worker.sharding import Sharding
from headrace.stream.events.decoder import Decoder
from headrace.stream.ownership import shard_of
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
    """Now and then, looks in the background for a key among the latest events of two shards."""

    def __init__(self, pipeline: Pipeline, connection: Connection, sharding: Sharding) -> None:
        self._pipeline, self._connection, self._sharding = pipeline, connection, sharding
        self._keys: list[str] = []
        self._sample: Future[list[str]] | None = None
        self._due, self._period, self._events = 0.0, FIRST_SAMPLE, 0

    def problems(self, events: int, now: float) -> list[str]:
        """`events` is a count, which tells whether any have come."""
        if self._sample and self._sample.done():
            # The worker meets and reports an outage by itself.
            self._keys = self._keys if self._sample.exception() else self._sample.result()
            self._sample = None
        fresh = self._sharding.count > 1 and events != self._events
        if fresh and not self._sample and now >= self._due:
            self._sample, self._events = in_daemon(self._find), events
            self._due, self._period = now + self._period, min(2 * self._period, RAREST_SAMPLE)
        if self._keys == [""] and not self._pipeline.input.key:
            return [
                "with no input.key the records are one series, and it is split over several "
                "shards; set input.key, or run `headrace state reshard --shards 1`"
            ]
        return [
            "some keys have their events in several shards, each of which sees only part of their "
            "history; send each key to one partition, with the key as its Kafka key, or run "
            f"`headrace state reshard --shards 1`. Among them: {', '.join(map(repr, self._keys))}"
        ] * bool(self._keys)

    def _find(self) -> list[str]:
        pipeline, topics = self._pipeline, self._sharding.topics
        names = {topic: topics.inputs[topic].name for topic in topics.of_events}
        records = recent(self._connection, names, SAMPLE_RECORDS)
        since = max(record.timestamp or 0 for record in records) - SAMPLE_MILLISECONDS
        shards = defaultdict(set)
        for row in Decoder(pipeline).rows(r for r in records if (r.timestamp or 0) >= since):
            if row.role in ("events", "reading"):
                shards[row.key or ""].add(shard_of(row.record.partition, self._sharding.count))
        # Events that have no key are one series only if something looks back along it.
        if not (pipeline.input.pivot or pipeline.input.fill) and not any(
            task.horizon or task.history.model_fields_set for task in pipeline.tasks.values()
        ):
            shards.pop("", None)
        return sorted(key for key, found in shards.items() if len(found) > 1)[:5]
