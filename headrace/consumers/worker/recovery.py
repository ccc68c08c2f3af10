"""Rebuilding a shard from Kafka: load a snapshot, then relearn what the journal says came after."""

import logging
import time
from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from headrace.consumers.worker import commands, journal, offers, store
from headrace.consumers.worker.generations import Generation
from headrace.consumers.worker.history import History
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.relearn import Relearning
from headrace.consumers.worker.sharding import Sharding
from headrace.consumers.worker.topics import spans_of
from headrace.consumers.worker.unsaveable import take_back, unsaveable
from headrace.stream import snapshot, wire
from headrace.stream.errors import StateError, WouldDiscardState
from headrace.stream.events.decoder import Decoder
from headrace.stream.parts import Part
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Record
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Admin, Partition

log = logging.getLogger(__name__)

RELEARN_SLICE = 256


class Recovery:
    """Reads some shards, and no further than their topics went when this was made.

    An `owner` waits out open transactions, and heeds the group's offsets. An onlooker does neither.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        admin: Admin,
        ranges: RangeReader,
        shards: Collection[int],
        sharding: Sharding,
        owner: bool,
    ) -> None:
        self._topics = topics = sharding.topics
        self._decoder = Decoder(pipeline)
        self._pipeline = pipeline.model_copy(update={"shards": sharding.count})
        self._admin, self._ranges, self.sharding = admin, ranges, sharding
        # The group's offsets, then the logs, then the inputs: each is past all that the last names.
        inputs = {where for shard in shards for where in sharding.partitions(shard)}
        self._committed = admin.committed(topics.group, inputs) if owner else {}
        logs = admin.spans([log for shard in shards for log in topics.logs(shard)])
        # A former owner flushed its records before it asked to commit, so whatever it may still
        # commit lies before `end`. An open transaction can hide later commits from `stable`.
        if not owner:
            logs = {where: span._replace(end=span.stable) for where, span in logs.items()}
        ranges.read_tails(logs)
        self.spans = logs | admin.spans(inputs)

    def recover(self, partition: int) -> Recovered:
        found = Recovered(Shard(self._pipeline, partition, time.perf_counter), partition)
        if manifest := self.manifest(partition):
            found.take(manifest)
            if manifest.shards != self.sharding.count:
                raise StartOver(f"the pipeline now has {manifest.shards} shards")
            # What an earlier pipeline read may have to be relearned.
            self.spans |= spans_of(self._admin, found.positions.keys() - self.spans.keys())
        if generation := self._load_newest(found) if manifest else None:
            self._relearn(found, generation)
            if generation != found.generations[0]:
                found.cut = found.cut or "repair"
        else:
            self._start_cold(found)
        if found.cut in ("repair", "discard"):
            # One of them may be what could not be read, so the next snapshot writes its own anew.
            found.parts = {
                name: replace(part, offset=store.LOST) for name, part in found.parts.items()
            }
        self._check_positions(found)
        self._settle_offers(found)
        if generation:
            self._take_back_unsaveable(found, generation)
        self._ranges.forget([*found.positions, *self._topics.logs(partition)])
        return found

    def logs_of(self, partition: int) -> Recovered:
        """A shard that is not in use, with no more than what its logs need to go on."""
        found = Recovered(Shard(self._pipeline, partition), partition)
        if manifest := self.manifest(partition):
            found.take(manifest)
        return found

    def obey_commands(self, found: Recovered) -> None:
        """Apply those that the shard has yet to read."""
        where = Partition(self._topics.commands, found.partition)
        records = self._ranges.read(where, found.positions[where], self.spans[where].stable)
        found.shard.apply(self._decoder.decode([replace(r, source="commands") for r in records]))

    def manifest(self, partition: int) -> store.Manifest | None:
        state = Partition(self._topics.state, partition)
        return store.newest_manifest(self._ranges, state, self.spans[state])

    def positions(self, partition: int) -> dict[Partition, int]:
        """The next offset in each partition that the shard read at its last commit."""
        entry = self.last_entry(partition)
        return {each.where: each.end for each in entry.stretches} if entry else {}

    def last_entry(self, partition: int) -> journal.Entry | None:
        source = Partition(self._topics.journal, partition)
        records = self._ranges.backwards(source, self.spans[source].first, self.spans[source].end)
        return next(journal.entries(records, source), None)

    def read(self, partition: int, generation: Generation) -> bytes:
        state = Partition(self._topics.state, partition)
        return store.read(self._ranges, state, self.spans[state], generation)

    def load(
        self, blob: bytes, found: Recovered, parts: list[Part] | None = None, park: bool = False
    ) -> Shard:
        """Fit a snapshot to the pipeline, noting in `found` what that loses."""
        load = partial(snapshot.load, timer=time.perf_counter, parts=parts, park=park)
        try:
            return load(blob, self._pipeline)
        except WouldDiscardState as refusal:
            for loss in refusal.losses:
                found.lose(loss)
            return load(blob, self._pipeline, discard=True)

    def _load_newest(self, found: Recovered) -> Generation | None:
        errors, state = [], Partition(self._topics.state, found.partition)
        for generation in found.generations:
            try:
                blob = self.read(found.partition, generation)
                names = [name for name, _ in snapshot.header(blob).parts]
                parts = store.read_parts(self._ranges, state, self.spans[state], names, found.parts)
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
                if header.version != self._pipeline.version:
                    found.cut = found.cut or "edit"
                return generation
        found.lose(
            f"all that it learned, since its snapshot cannot be read ({errors[0]}); "
            "`headrace state rollback` or `headrace state import` can put other models in place"
        )
        return None

    def _relearn(self, found: Recovered, generation: Generation) -> None:
        # An edited pipeline relearns as it is now. Building the old one would run code that only
        # the snapshot names. Its outputs then differ, so they are not compared.
        source = Partition(self._topics.journal, found.partition)
        span = self.spans[source]
        start, last = max(span.first, generation.journal_offset), None
        failed = self._suspend_failed(found)
        for entry in journal.entries(self._ranges.forwards(source, start, span.end), source):
            if entry.number > generation.number:
                if entry.number != (last or generation.number) + 1 or entry.cut:
                    found.lose(f"part of what it learned after snapshot {generation.number}")
                self._apply(found, entry, failed)
            if entry.number >= generation.number:
                last = entry.number
        if (last or generation.number) < found.number:
            found.lose(f"what it learned after snapshot {generation.number}")
        if last is None:
            # The journal is a new one, where the snapshot's journal offset means nothing.
            found.cut = found.cut or "new journal"

    def _suspend_failed(self, found: Recovered) -> bool:
        """A model that failed as it was relearned is suspended as its snapshot has it."""
        where = Partition(self._topics.commands, found.partition)
        ends = found.positions | self.positions(found.partition)
        unread = self._commands(where, ends.get(where, 0), "suspend").values()
        for command in (failed := [each for each in unread if each.restoring]):
            found.shard.obey(command)
            found.cut = found.cut or "repair"
        return bool(failed)

    def _commands(self, where: Partition, start: int, action: str) -> dict[int, Command]:
        span = self.spans[where]
        records = self._ranges.read(where, max(start, span.first), span.stable)
        return commands.among(records, self._pipeline, action)

    def _settle_offers(self, found: Recovered) -> None:
        """Only the newest counts, and it waits for a worker that has its pipeline."""
        where = Partition(self._topics.commands, found.partition)
        made = offers.among(self._commands(where, found.settled, "relearn"))
        found.settled = self.spans[where].stable
        if made and (newest := made[max(made)]).shards == self.sharding.count:
            if newest.version == self._pipeline.version:
                self._take_offer(found, newest)
            else:
                del made[(settled := max(made))]
                found.settled = settled
        found.obsolete = [k for o in made.values() for k in store.keys_of(o.name, o.part.size)]

    def _take_offer(self, found: Recovered, offer: offers.Offer) -> None:
        state, name = Partition(self._topics.state, found.partition), offer.name
        # It may have been stored after the state topic's span was taken.
        span = self._admin.spans([state])[state]
        try:
            [blob] = store.read_parts(self._ranges, state, span, [name], {name: offer.part})
            shard = snapshot.load(bytes(blob), self._pipeline, timer=time.perf_counter)
        except StateError as error:
            log.warning("shard %d: passing over relearned models: %s", found.partition, error)
            return
        positions = {Partition(topic, n): at for topic, n, at in offer.positions}
        aside = Relearning(shard, positions, History(self._pipeline, self._ranges), self.sharding)
        aside.hand_over(found.shard, found.positions, self.spans)
        found.cut = "discard" if found.losses else "relearn"

    def _take_back_unsaveable(self, found: Recovered, generation: Generation) -> None:
        if suspensions := unsaveable(found.shard):
            blob = self.read(found.partition, generation)
            parts = [Part() for _ in snapshot.header(blob).parts]
            saved = self.load(blob, found, parts, park=True)
            take_back(found.shard, saved, suspensions)
            found.suspensions = suspensions
            found.shard = self.load(snapshot.dump(found.shard), found)
            found.cut = found.cut or "repair"

    def _records(self, found: Recovered, entry: journal.Entry) -> list[Record]:
        """Those of the entry's inputs that the pipeline has. Another pipeline may have had more."""
        inputs = self._pipeline.inputs
        order = [run for run in entry.order if entry.stretches[run[0]].input in inputs]
        records, lacking = journal.records_of(
            replace(entry, order=order), found.partition, self._ranges, self.spans
        )
        for where in lacking:
            if self._is_compacted_source(where):
                found.cut = found.cut or "repair"
            else:
                found.lose(f"what it learned since its snapshot from records now gone from {where}")
        return records

    def _apply(self, found: Recovered, entry: journal.Entry, no_resuming: bool) -> None:
        records = self._records(found, entry)
        if no_resuming:
            orders = [record for record in records if record.source == "commands"]
            resumes = commands.among(orders, self._pipeline, "resume")
            records = [r for r in records if r.source != "commands" or r.offset not in resumes]
        if entry.format < journal.FORMAT:
            # Another release made these outputs, so they are not compared.
            found.cut = found.cut or "upgrade"
        digest = 0
        for start in range(0, len(records), RELEARN_SLICE):
            self._ranges.tick()
            began = time.perf_counter()
            outputs = found.shard.apply(
                self._decoder.decode(records[start : start + RELEARN_SLICE])
            )
            digest = journal.digest(wire.encode_all(outputs), digest)
            found.seconds += time.perf_counter() - began
        found.relearned += len(records)
        found.mismatches += digest != entry.digest and not found.cut
        found.advance(entry)

    def _is_compacted_source(self, where: Partition) -> bool:
        """Then a record is gone only because a later one, still to be read, has replaced it."""
        read = self._topics.inputs.get(where.topic)
        policy = self._admin.configs(where.topic).get("cleanup.policy") if read else None
        return bool(read and read.role == "source" and policy == "compact")

    def _start_cold(self, found: Recovered) -> None:
        if entry := self.last_entry(found.partition):
            found.advance(entry)
            if not found.generations:
                found.lose(
                    f"all that it learned, since {self._topics.state} has no snapshot of it; "
                    "`headrace state import` can put other models in place"
                )
        found.cut = found.cut or "start"

    def _check_positions(self, found: Recovered) -> None:
        last_read = self.positions(found.partition) or found.positions
        for where in self.sharding.partitions(found.partition):
            span, own = self.spans[where], self.sharding.owns(found.partition, where)
            # An input that comes back after an edit owes no more of its past than a new one.
            if where in found.positions and where not in last_read:
                found.positions[where], own = max(found.positions[where], span.first), False
                found.cut = found.cut or "edit"
            if (read := self._topics.inputs[where.topic]).role == "source":
                own = False
                # Its table may have been parked for too long, and its records still hold.
                empty = not found.shard.assembly.sources[read.name].coverage.records
                if empty and found.cut == "edit":
                    found.positions[where] = span.first
            if where not in found.positions:
                # An earlier release read a partition of labels in its owner alone.
                if found.cut == "upgrade" and read.role != "source" and not own:
                    found.positions[where] = self._committed.get(where, span.first)
                found.cut = found.cut or "edit"
            position = found.positions.get(where, span.first)
            if own and (offset := self._committed.get(where, position)) > position:
                found.lose(
                    f"offsets {position} to {offset - 1} of {where}, which the group "
                    f"{self._topics.group} has passed but {self._topics.journal} does not have"
                )
                position = offset
            if position < span.first:
                found.lose(
                    f"offsets {position} to {span.first - 1} of {where}, which retention "
                    "deleted before they were read"
                )
            elif position > span.end:
                found.lose(
                    f"its place in {where}, which was offset {position}, while the topic ends at "
                    f"{span.end}: it was made anew or cut short, and will be read from its start"
                )
            found.positions[where] = position if span.first <= position <= span.end else span.first
