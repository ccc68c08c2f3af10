"""A shard as a restore finds it."""

from dataclasses import dataclass, field

from headrace.consumers.worker import store
from headrace.consumers.worker.generations import Generation
from headrace.consumers.worker.journal import Entry
from headrace.consumers.worker.last_records import LastRecord
from headrace.stream.inputs import is_events
from headrace.stream.records import Command
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.interface import Partition


@dataclass
class Recovered:
    """A shard as of journal entry `number`, with the next offset in each partition.

    It may be used only with the user's consent to its `losses`. If `cut` is set, the journal
    does not lead to this state, and a snapshot must be committed before any record is applied.
    `suspensions` are of the plugins that turned out not to be saveable. The offers before
    `settled` are done with, and the next snapshot deletes the chunks that are `obsolete`.
    """

    shard: Shard
    partition: int
    number: int = 0
    positions: dict[Partition, int] = field(default_factory=dict)
    last_records: dict[Partition, LastRecord] = field(default_factory=dict)
    generations: list[Generation] = field(default_factory=list)
    parts: dict[str, store.StoredPart] = field(default_factory=dict)
    cut: str | None = None
    losses: list[str] = field(default_factory=list)
    consented: bool = False
    settled: int = 0
    obsolete: list[bytes] = field(default_factory=list)
    suspensions: list[Command] = field(default_factory=list)
    relearned: int = 0
    seconds: float = 0.0
    mismatches: int = 0

    def take(self, manifest: store.Manifest) -> None:
        self.positions = {Partition(topic, n): at for topic, n, at in manifest.positions}
        self.generations, self.number = manifest.generations, manifest.generations[0].number
        self.parts, self.consented = manifest.parts, manifest.consented
        self.settled = manifest.settled

    def advance(self, entry: Entry) -> None:
        """A source that the pipeline lacks stays unread, for a pipeline that has it."""
        if entry.number > self.number:
            self.number, self.consented = entry.number, entry.consented
            for each in entry.stretches:
                known = each.input in self.shard.pipeline.inputs
                if known or each.input == "labels" or is_events(each.input):
                    self.positions[each.where] = each.end

    def lose(self, loss: str) -> None:
        self.cut = "discard"
        if (line := f"shard {self.partition}: {loss}") not in self.losses:
            self.losses.append(line)
