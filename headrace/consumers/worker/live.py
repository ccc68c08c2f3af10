"""A shard that a worker owns: what it has read, what it has yet to commit, and its snapshots."""

import time
import zlib
from collections.abc import Mapping, Sequence

from headrace.consumers.host import PartitionStatus
from headrace.consumers.worker import journal, store
from headrace.consumers.worker.generations import Generation, thin
from headrace.consumers.worker.merge import merge, queues_of
from headrace.consumers.worker.outbox import Outbox, SizeLimits
from headrace.consumers.worker.ranges import FORMAT
from headrace.consumers.worker.recovery import Recovered
from headrace.consumers.worker.topics import Topics
from headrace.consumers.worker.transaction import Transaction
from headrace.stream import snapshot
from headrace.stream.records import Prediction, Record, Rejection
from headrace.stream.transport.kafka.interface import Partition, Span

LARGEST_SLICE = 1024
# What a takeover may spend on relearning all of one worker's shards.
RELEARN_SECONDS = 1.5
# A shard learns for at least this many times as long as its last snapshot took.
SNAPSHOT_SHARE = 15
SNAPSHOT_AGE = 300.0


class LiveShard:
    """Sealing assumes that the transaction will commit. If it does not, throw this away."""

    def __init__(self, found: Recovered, topics: Topics, count: int, limits: SizeLimits) -> None:
        self.shard, self.partition = found.shard, found.partition
        self.number, self.cut = found.number, found.cut
        self.outbox = Outbox(limits)
        queues = queues_of(found.positions, topics.inputs, self.shard.decoder)
        self.queues = {Partition(topic, self.partition): each for topic, each in queues.items()}
        self.logs = [Partition(topic, self.partition) for topic in (topics.state, topics.journal)]
        self.snapshot_seconds = 0.0
        self.caught_up = time.monotonic()
        self._topics, self._count, self._limits = topics, count, limits
        self._positions, self._generations = found.positions, found.generations
        self._relearn_seconds = found.seconds
        self._rate = 0.0

    def take(self, seconds: float) -> list[Record]:
        """The next records: about as many as the shard applies in this time."""
        self._rate = min(self._rate, LARGEST_SLICE / seconds)
        queues = list(self.queues.values())
        records = merge(queues, max(1, int(self._rate * seconds)))
        if all(queue.position >= queue.end and not queue.records for queue in queues):
            self.caught_up = time.monotonic()
        return records

    def applied(
        self, records: Sequence[Record], outputs: Sequence[Prediction | Rejection], seconds: float
    ) -> int:
        """Note what `take` gave, and what became of it. Returns the bytes of the outputs."""
        self._relearn_seconds += seconds
        # Records a second. It moves by steps, since one slice can be all rejections, or compile.
        rate = len(records) / max(seconds, 1e-6)
        self._rate = max(self._rate / 2, min(rate, 2 * self._rate + 100))
        return self.outbox.add(records, outputs)

    @property
    def unsaved(self) -> bool:
        """Whether a restore would have anything to relearn."""
        return bool(self.cut) or self.moved or self.number > self._generations[0].number

    @property
    def moved(self) -> bool:
        return any(q.position != self._positions[p.topic] for p, q in self.queues.items())

    def urgency(self, shards: int, now: float) -> float:
        """1 or more when a snapshot is due, in a worker that has this many shards."""
        bearable = max(RELEARN_SECONDS / shards, SNAPSHOT_SHARE * self.snapshot_seconds)
        age = abs(now - self._generations[0].time)
        return max(self._relearn_seconds / bearable, age / SNAPSHOT_AGE)

    def status(self) -> PartitionStatus:
        sources, newest = self._topics.inputs, next(iter(self._generations), None)
        return PartitionStatus(
            lag={sources[p.topic]: max(0, q.end - q.position) for p, q in self.queues.items()},
            snapshot_time=newest.time if newest else None,
            snapshot_bytes=newest.size if newest else None,
        )

    def seal(self, transaction: Transaction) -> None:
        """Hand over all that happened since the last seal."""
        topics, outbox = self._topics, self.outbox
        self.number += 1
        stretches = []
        for where, queue in self.queues.items():
            topic, end = where.topic, queue.position
            stretches.append(
                journal.Stretch(topics.inputs[topic], topic, self._positions[topic], end)
            )
            self._positions[topic] = end
            transaction.offsets[where] = end
        order = journal.order_of(outbox.records)
        entry = journal.Entry(FORMAT, self.number, stretches, order, outbox.digest, self.cut)
        transaction.add(Partition(topics.journal, self.partition), [entry.message()])
        transaction.add(Partition(topics.predictions, self.partition), outbox.predictions)
        transaction.add(Partition(topics.rejected, self.partition), outbox.rejections)
        transaction.timestamps += [
            r.timestamp for r in outbox.records if r.source == "events" and r.timestamp
        ]
        self.outbox = Outbox(self._limits)

    def seal_with(
        self, transaction: Transaction, blob: bytes, ends: Mapping[Partition, Span]
    ) -> None:
        """Seal, and add a snapshot of the shard as it is now. `ends` has its `logs`."""
        self.seal(transaction)
        state, entries = self.logs
        generation = Generation(
            number=self.number,
            time=round(time.time(), 3),
            events=snapshot.header(blob).events,
            size=len(blob),
            checksum=zlib.crc32(blob),
            state_offset=ends[state].end,
            journal_offset=ends[entries].end,
            cut=self.cut,
        )
        kept = thin([generation, *self._generations])
        manifest = store.Manifest(FORMAT, self._count, self._positions, kept)
        transaction.add(state, store.messages(blob, manifest, self._generations))
        self._generations, self.cut, self._relearn_seconds = kept, None, 0.0
