"""Rebuilding a shard from Kafka: load a snapshot, then relearn what the journal says came after."""

import logging
import time
from functools import cached_property, partial

from msgspec.structs import replace

from headrace.consumers.worker import commands, journal, store
from headrace.consumers.worker.generations import Generation
from headrace.consumers.worker.history import History
from headrace.consumers.worker.offered import settle_offers
from headrace.consumers.worker.positions import settle_positions
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.relearn import Spans
from headrace.consumers.worker.stored import Stored
from headrace.consumers.worker.topics import spans_of
from headrace.consumers.worker.unsaveable import take_back, unsaveable
from headrace.stream import snapshot, wire
from headrace.stream.errors import StateError, WouldDiscardState
from headrace.stream.parts import Part
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Partition

log = logging.getLogger(__name__)


class Recovery(Stored):
    """Makes shards of what is stored."""

    @cached_property
    def _history(self) -> History:
        return History(self.pipeline, self.ranges)

    def recover(self, partition: int) -> Recovered:
        found = Recovered(Shard(self.pipeline, partition, time.perf_counter), partition)
        if manifest := self.manifest(partition):
            found.take(manifest)
            if manifest.shards != self.sharding.count:
                raise StartOver(f"the pipeline now has {manifest.shards} shards")
            # What an earlier pipeline read may have to be relearned.
            self.spans |= spans_of(self.admin, found.positions.keys() - self.spans.keys())
        found.last_records, replaced = self.last_records(partition), self.replaced([partition])
        if generation := self._load_newest(found) if manifest else None:
            self._relearn(found, generation, replaced)
            if generation != found.generations[0]:
                found.cut = found.cut or "repair"
        else:
            self._start_cold(found)
        if found.cut in ("repair", "discard"):
            # One of them may be what could not be read, so the next snapshot writes its own anew.
            found.parts = {
                name: replace(part, offset=store.LOST) for name, part in found.parts.items()
            }
        settle_positions(found, self, replaced)
        settle_offers(found, self)
        if generation:
            self._take_back_unsaveable(found, generation)
        self.ranges.forget([*found.positions, *self.topics.logs(partition)])
        return found

    def logs_of(self, partition: int) -> Recovered:
        """A shard that is not in use, with no more than what its logs need to go on."""
        found = Recovered(Shard(self.pipeline, partition), partition)
        if manifest := self.manifest(partition):
            found.take(manifest)
        return found

    def obey_commands(self, found: Recovered) -> None:
        """Apply those that the shard has yet to read."""
        where = Partition(self.topics.commands, found.partition)
        records = self.ranges.read(where, found.positions[where], self.spans[where].stable)
        # The events that a flush lets go would be predicted here, where nothing is written.
        flushes = commands.among(records, found.shard.pipeline, "flush")
        orders = [replace(r, source="commands") for r in records if r.offset not in flushes]
        self._history.teach(found.shard, orders)

    def load(
        self, blob: bytes, found: Recovered, parts: list[Part] | None = None, park: bool = False
    ) -> Shard:
        """Fit a snapshot to the pipeline, noting in `found` what that loses."""
        load = partial(snapshot.load, timer=time.perf_counter, parts=parts, park=park)
        try:
            return load(blob, self.pipeline)
        except WouldDiscardState as refusal:
            for loss in refusal.losses:
                found.lose(loss)
            return load(blob, self.pipeline, discard=True)

    def _load_newest(self, found: Recovered) -> Generation | None:
        errors, state = [], Partition(self.topics.state, found.partition)
        for generation in found.generations:
            try:
                blob = self.read(found.partition, generation)
                names = [name for name, _ in snapshot.header(blob).parts]
                parts = store.read_parts(self.ranges, state, self.spans[state], names, found.parts)
                found.shard = self.load(blob, found, parts, park=True)
            except StateError as error:
                log.warning("shard %d: snapshot %d: %s", found.partition, generation.number, error)
                errors.append(error)
                if generation.cut:
                    break
            else:
                header = snapshot.header(blob)
                if header.format < snapshot.FORMAT:
                    found.cut = found.cut or "upgrade"
                if header.version != self.pipeline.version:
                    found.cut = found.cut or "edit"
                return generation
        found.lose(
            f"all that it learned, since its snapshot cannot be read ({errors[0]}); "
            "`headrace state rollback` or `headrace state import` can put other models in place"
        )
        return None

    def _relearn(self, found: Recovered, generation: Generation, replaced: set[Partition]) -> None:
        # An edited pipeline relearns as it is now. Building the old one would run code that only
        # the snapshot names. Its outputs then differ, so they are not compared.
        source = Partition(self.topics.journal, found.partition)
        span = self.spans[source]
        start, last = max(span.first, generation.journal_offset), None
        failed = self._suspend_failed(found)
        inputs = {where: span for where, span in self.spans.items() if where not in replaced}
        for entry in journal.entries(self.ranges.forwards(source, start, span.end), source):
            if entry.number > generation.number:
                if entry.number != (last or generation.number) + 1 or entry.cut:
                    found.lose(f"part of what it learned after snapshot {generation.number}")
                self._apply(found, entry, self._records(found, entry, inputs, failed))
            if entry.number >= generation.number:
                last = entry.number
        if (last or generation.number) < found.number:
            found.lose(f"what it learned after snapshot {generation.number}")
        if last is None:
            # The journal is a new one, where the snapshot's journal offset means nothing.
            found.cut = found.cut or "new journal"

    def _suspend_failed(self, found: Recovered) -> bool:
        """A model that failed as it was relearned is suspended as its snapshot has it."""
        where = Partition(self.topics.commands, found.partition)
        ends = found.positions | self.positions(found.partition)
        unread = self.commands(found.partition, ends.get(where, 0), "suspend").values()
        for command in (failed := [each for each in unread if each.restoring]):
            found.shard.obey(command)
            found.cut = found.cut or "repair"
        return bool(failed)

    def _take_back_unsaveable(self, found: Recovered, generation: Generation) -> None:
        if suspensions := unsaveable(found.shard):
            blob = self.read(found.partition, generation)
            parts = [Part() for _ in snapshot.header(blob).parts]
            saved = self.load(blob, found, parts, park=True)
            take_back(found.shard, saved, suspensions)
            found.suspensions = suspensions
            found.shard = self.load(snapshot.dump(found.shard), found)
            found.cut = found.cut or "repair"

    def _records(
        self, found: Recovered, entry: journal.Entry, spans: Spans, no_resuming: bool
    ) -> list[Record]:
        """Those of the entry's inputs that the pipeline has. Another pipeline may have had more."""
        inputs = self.pipeline.inputs
        order = [run for run in entry.order if entry.stretches[run[0]].input in inputs]
        records, lacking = journal.records_of(
            replace(entry, order=order), found.partition, self.ranges, spans
        )
        for where in lacking:
            if self._is_compacted_source(where):
                found.cut = found.cut or "repair"
            else:
                found.lose(f"what it learned since its snapshot from records now gone from {where}")
        if no_resuming:
            orders = [record for record in records if record.source == "commands"]
            resumes = commands.among(orders, self.pipeline, "resume")
            records = [r for r in records if r.source != "commands" or r.offset not in resumes]
        return records

    def _apply(self, found: Recovered, entry: journal.Entry, records: list[Record]) -> None:
        if entry.format < journal.FORMAT:
            # Another release made these outputs, so they are not compared.
            found.cut = found.cut or "upgrade"
        digest, began = 0, time.perf_counter()
        for outputs in self._history.outputs(found.shard, records):
            digest = journal.digest(wire.encode_all(outputs), digest)
        found.seconds += time.perf_counter() - began
        found.relearned += len(records)
        found.mismatches += digest != entry.digest and not found.cut
        found.advance(entry)

    def _is_compacted_source(self, where: Partition) -> bool:
        """Then a record is gone only because a later one, still to be read, has replaced it."""
        read = self.topics.inputs.get(where.topic)
        policy = self.admin.configs(where.topic).get("cleanup.policy") if read else None
        return bool(read and read.role == "source" and policy == "compact")

    def _start_cold(self, found: Recovered) -> None:
        if entry := self.last_entries[found.partition]:
            found.advance(entry)
            if not found.generations:
                found.lose(
                    f"all that it learned, since {self.topics.state} has no snapshot of it; "
                    "`headrace state import` can put other models in place"
                )
        found.cut = found.cut or "start"
