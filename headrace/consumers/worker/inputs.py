"""Problems with the topics that a worker reads, which no record shows."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial

from headrace.consumers.worker.last_records import LastRecord, replaced
from headrace.consumers.worker.live import LiveShard
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.topics import Topics
from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Admin, Partition

COMPACTION_LAG, DAY_MILLISECONDS = "min.compaction.lag.ms", 86_400_000
CHECK_SECONDS = 30.0


def compacted(admin: Admin, topics: Topics) -> list[str]:
    """Of the topics of events and labels, those whose records Kafka may delete within a day."""
    configs = {t: admin.configs(t) for t in topics.theirs if topics.inputs[t].role != "source"}
    return [
        f"{topic} is compacted, so Kafka may delete a record before it is read, or before a crash "
        "needs it again; keep records for longer than workers will ever be stopped, as with "
        f"`kafka-configs.sh --alter --topic {topic} --add-config "
        f"{COMPACTION_LAG}={7 * DAY_MILLISECONDS}`, and restart the workers"
        for topic, own in configs.items()
        if "compact" in own.get("cleanup.policy", "")
        and int(own.get(COMPACTION_LAG, 0)) < DAY_MILLISECONDS
    ]


class Replacements:
    """Now and then, looks in the background whether the records read earlier are still there.

    If a topic is made anew and filled between two of its fetches, neither client says so.
    """

    def __init__(self, connection: Connection, shards: Sequence[LiveShard], now: float) -> None:
        self._connection, self._shards, self._due = connection, shards, now + CHECK_SECONDS
        self._earlier: dict[Partition, LastRecord] = {}
        self._later: dict[Partition, LastRecord] = {}
        self._check: Future[set[Partition]] | None = None
        self._topics: set[str] = set()

    def problems(self, now: float) -> list[str]:
        latest = {p: each for live in self._shards for p, each in live.last_records.items()}
        if self._check and self._check.done():
            # The worker meets and reports an outage by itself.
            if not self._check.exception():
                self._topics |= {where.topic for where in self._check.result()}
                self._earlier = self._later
            self._check = None
        self._earlier = latest | self._earlier
        if not self._check and now >= self._due and latest != self._earlier:
            self._later, self._due = latest, now + CHECK_SECONDS
            self._check = in_daemon(partial(self._find, self._earlier))
        return [
            f"{topic} was made anew while it was being read, and the new topic's records before "
            "the old offsets were skipped; send those again, and restart the worker"
            for topic in sorted(self._topics)
        ]

    def _find(self, known: Mapping[Partition, LastRecord]) -> set[Partition]:
        connection = self._connection
        with closing(connection.admin()) as admin, closing(RangeReader(connection)) as ranges:
            return replaced(known, admin.spans(known), ranges, admin)
