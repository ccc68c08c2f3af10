"""A shard that a worker owns: what it has read, what it has yet to commit, and its snapshots."""

import time
import zlib
from collections import Counter
from collections.abc import Sequence
from math import inf

import msgspec

from headrace.consumers.host import PartitionStatus
from headrace.consumers.worker import commands, offers, store
from headrace.consumers.worker.generations import Generation, thin
from headrace.consumers.worker.journal import FORMAT, Entry, Stretch
from headrace.consumers.worker.last_records import LastRecord
from headrace.consumers.worker.merge import Order, merge
from headrace.consumers.worker.notices import Pace
from headrace.consumers.worker.outbox import Outbox, Outlets
from headrace.consumers.worker.queue import Queue
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.sharding import Sharding
from headrace.consumers.worker.transaction import Transaction
from headrace.stream import snapshot
from headrace.stream.events.decoder import Decoder
from headrace.stream.records import Command, Prediction, Record
from headrace.stream.shard import Output
from headrace.stream.snapshot import Split
from headrace.stream.transport.kafka.interface import Partition, Span

LARGEST_SLICE = 1024
RATE_STEP = 100
# A slice lasts at least so many times the quickest one. A fitted model takes about as long over
# one event as over a hundred, so shorter slices would end in one event each.
SHORTEST_SLICE = 3
# What a takeover may spend on relearning all of one worker's shards.
RELEARN_SECONDS = 1.5
# A shard learns for at least this many times as long as its last snapshot took.
SNAPSHOT_SHARE = 15
SNAPSHOT_AGE = 300.0
# A burst spans this share of `labels.wait` in event time, and more than a live stream could.
BURST_SHARE, SHORTEST_BURST = 0.25, 5.0
# Seconds that a producer may take to write, to all its partitions, what it sent together.
GRACE = 0.08
# Seconds without a reading after which a pivot's events wait no longer for the rest of their rows.
QUIET = 5.0


class LiveShard:
    """Sealing assumes that the transaction will commit. If it does not, throw this away.

    Once it has been `offered` other models it takes no more records, and must be restored.
    """

    def __init__(self, found: Recovered, sharding: Sharding, limits: Outlets) -> None:
        self.shard, self.partition = found.shard, found.partition
        self.number, self.cut = found.number, found.cut
        self.consented = self._was_consented = found.consented
        self.offered, self._settled, self._obsolete = False, found.settled, found.obsolete
        self.outbox = Outbox(limits)
        self.order: Order = []
        labels, times_of = self.shard.pipeline.labels, Decoder(self.shard.pipeline).times_of
        lead = max(BURST_SHARE * labels.wait, SHORTEST_BURST) if labels else inf
        topics, partitions = sharding.topics, sharding.partitions(self.partition)
        inputs = {where: topics.inputs[where.topic] for where in partitions}
        grace = GRACE * (sum(each.role in ("events", "source") for each in inputs.values()) > 1)
        self.queues = {
            where: Queue(each, found.positions[where], times_of, lead, grace)
            for where, each in inputs.items()
        }
        self.logs = topics.logs(self.partition)
        self.snapshot_seconds = 0.0
        self._sharding, self._limits, self._pace = sharding, limits, Pace()
        self._positions, self._generations = found.positions, found.generations
        self._relearn_seconds, self._parts = found.seconds, found.parts
        self.last_records = dict(found.last_records)
        self._rate = self._seconds = self._quickest = 0.0
        self._heard = time.monotonic()

    def take(self, seconds: float) -> list[Record]:
        """The next records: about as many as the shard applies in this time."""
        if self.offered:
            return []
        seconds = max(seconds, min(SHORTEST_SLICE * self._quickest, 1.0))
        self._rate, self._seconds = min(self._rate, LARGEST_SLICE / seconds), seconds
        queues, limit = list(self.queues.values()), max(1, int(self._rate * seconds))
        records, order = self._urgent(queues) or merge(queues, limit)
        self.order += order
        if queues[-1].taken:
            made = offers.among(commands.among(queues[-1].taken, self.shard.pipeline, "relearn"))
            theirs = {offer.version for at, offer in made.items() if at >= self._settled}
            self.offered = self.shard.version in theirs
        for record in records if (count := self._sharding.count) > 1 else ():
            record.shard, record.shards = self.partition, count
        return records

    def _urgent(self, queues: list[Queue]) -> tuple[list[Record], Order] | None:
        """A suspension goes ahead of any backlog, which holds the record that it is meant for."""
        waiting = queues[-1].records
        if not (offsets := commands.among(waiting, self.shard.pipeline, "suspend")):
            return None
        count = sum(record.offset <= max(offsets) for record in waiting)
        return queues[-1].take(count), [(len(queues) - 1, count)]

    def applied(self, records: Sequence[Record], outputs: Sequence[Output], seconds: float) -> int:
        """Note what `take` gave, and what became of it. Returns the bytes of the outputs."""
        self._relearn_seconds += seconds
        if self.shard.assembly.pivot and any(r.source.startswith("events") for r in records):
            self._heard = time.monotonic()
        if outputs and isinstance(outputs[0], Prediction):
            # On busy cores, one that was once quick says little of what one event takes now.
            self._quickest = min(self._quickest or inf, seconds) if records[1:] else seconds
        # Records a second. It moves by steps, since one slice can be all rejections, or compile.
        # A few records are mostly a run's fixed cost, so only a slice that overran may lower it.
        rate = len(records) / max(seconds, 1e-6)
        least = self._rate / 2 if seconds > self._seconds else self._rate
        self._rate = max(least, min(rate, 2 * self._rate + RATE_STEP))
        return self.outbox.add(records, outputs)

    @property
    def has_records(self) -> bool:
        return any(queue.records for queue in self.queues.values())

    @property
    def backlog(self) -> float:
        """The seconds that it would take to apply all that Kafka is known to hold."""
        return sum([queue.lag for queue in self.queues.values()]) / max(self._rate, RATE_STEP)

    @property
    def unsaved(self) -> bool:
        """Whether a restore would have anything to relearn."""
        return bool(self.cut) or self.moved or self.number > self._generations[0].number

    @property
    def resharded(self) -> float:
        """When that last happened, in epoch seconds, or 0."""
        return next((each.time for each in self._generations if each.cut == "reshard"), 0.0)

    @property
    def moved(self) -> bool:
        """Whether there is anything for a journal entry to say."""
        read = any(q.position != self._positions[p] for p, q in self.queues.items())
        return read or self.consented != self._was_consented or bool(self._flush())

    def _flush(self) -> Command | None:
        """A shard reads no clock, so only a command can tell it that its readings have paused."""
        pivot = self.shard.assembly.pivot
        if not (pivot and len(pivot.held)) or time.monotonic() - self._heard < QUIET:
            return None
        behind = any(queue.lag for queue in self.queues.values() if queue.input.role == "events")
        return None if behind else Command("flush", before=pivot.made)

    def urgency(self, shards: int, now: float) -> float:
        """1 or more when a snapshot is due, in a worker that has this many shards."""
        bearable = max(RELEARN_SECONDS / shards, SNAPSHOT_SHARE * self.snapshot_seconds)
        age = abs(now - self._generations[0].time)
        return max(self._relearn_seconds / bearable, age / SNAPSHOT_AGE)

    def problems(self, now: float) -> list[str]:
        lag, sharding = sum([queue.lag for queue in self.queues.values()]), self._sharding
        return sharding.problems() + self._pace.problems(lag, self.backlog, sharding.count, now)

    def status(self) -> PartitionStatus:
        lag, newest = Counter[str](), next(iter(self._generations), None)
        for queue in self.queues.values():
            lag[queue.input.name] += queue.lag
        return PartitionStatus(dict(lag), *((newest.time, newest.size) if newest else ()))

    def seal(self, transaction: Transaction) -> None:
        """Hand over all that happened since the last seal."""
        sharding, topics, outbox = self._sharding, self._sharding.topics, self.outbox
        self.number += 1
        stretches = []
        for where, queue in self.queues.items():
            start, end = self._positions[where], queue.position
            if queue.taken:
                self.last_records[where] = LastRecord.of(queue.taken[-1])
            last = self.last_records.get(where)
            stretches.append(Stretch(queue.input.name, *where, start, end, last))
            self._positions[where] = end
            if sharding.owns(self.partition, where):
                transaction.offsets[where] = end
                events = queue.taken if queue.input.role == "events" else []
                transaction.timestamps += filter(None, [each.timestamp for each in events])
            queue.taken.clear()
        entry = Entry(
            FORMAT, self.number, stretches, self.order, outbox.digest, self.cut, sharding.count
        )
        entry.consented = self._was_consented = self.consented
        transaction.add(Partition(topics.journal, self.partition), [entry.message()])
        transaction.add(Partition(topics.predictions, self.partition), outbox.predictions)
        transaction.add(Partition(topics.rejected, self.partition), outbox.rejections)
        transaction.add(Partition(topics.alerts, self.partition), outbox.alerts)
        if flush := self._flush():
            message = None, msgspec.json.encode(flush)
            transaction.add(Partition(topics.commands, self.partition), [message])
            self._heard = inf
        self.outbox, self.order = Outbox(self._limits), []

    def seal_with(
        self, transaction: Transaction, saved: Split, ends: dict[Partition, Span]
    ) -> None:
        """Seal, and add a snapshot of the shard as it is now. `ends` has its `logs`."""
        self.seal(transaction)
        (blob, parts), (state, entries) = saved, self.logs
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
        positions = [(*where, offset) for where, offset in self._positions.items()]
        stored = store.parts_after(self._parts, parts, ends[state].end)
        manifest = store.Manifest(
            FORMAT, self._sharding.count, positions, kept, stored, self.consented, self._settled
        )
        transaction.add(state, [(key, None) for key in self._obsolete])
        transaction.add(
            state, store.messages(blob, parts, manifest, self._generations, self._parts)
        )
        self._parts, self._obsolete = stored, []
        self._generations, self.cut, self._relearn_seconds = kept, None, 0.0
