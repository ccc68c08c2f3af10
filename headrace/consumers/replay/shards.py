"""A pipeline's shards in one process."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from msgspec.structs import replace

from headrace.consumers.replay.delay import HalfDecoder, with_labels
from headrace.stream import snapshot, statefile
from headrace.stream.errors import StateError
from headrace.stream.events.decoder import Decoder
from headrace.stream.explain.shards import most_informed
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Output, Shard
from headrace.stream.view import ShardView


class Shards:
    """Gives each record to its shard, which starts cold if there is none.

    With a `delay`, the records must come through a `Postponer`.
    """

    def __init__(self, pipeline: Pipeline, delay: Delay | None = None) -> None:
        self.pipeline, self.delay = pipeline, delay
        self.by_partition: dict[int, Shard] = {}
        self.decoder = HalfDecoder(pipeline) if delay else Decoder(pipeline)
        self._fitted = with_labels(pipeline) if delay else pipeline
        self._home = 0

    def __getitem__(self, number: int) -> Shard:
        if number not in self.by_partition:
            self.by_partition[number] = Shard(self._fitted, number)
        return self.by_partition[number]

    def of_key(self, key: str | None) -> Shard:
        """The shard that knows the key, or else the one that had learned most when resumed."""
        knowing = (shard for shard in self.by_partition.values() if key in shard.keys)
        return next(knowing, None) or self[self._home]

    def routed(self, records: Iterable[Record]) -> Iterable[Record]:
        """The records, each for the shards that the service would have given it to."""
        return self._routed(records) if any(self.by_partition) else records

    def _routed(self, records: Iterable[Record]) -> Iterator[Record]:
        numbers = sorted(self.by_partition)
        for record, role, _, _, key, _ in self.decoder.rows(records):
            if record.shards > 1:  # as it was recorded
                yield record
            elif role in ("events", None):
                shard = self.of_key(key)
                # A later reshard sends a key where the partition of its latest event belongs.
                partition = shard.keys.partitions.get(key or "", shard.partition)
                yield replace(record, shard=shard.partition, partition=partition)
            else:
                yield from (replace(record, shard=n, shards=len(numbers)) for n in numbers)

    def apply(self, records: Sequence[Record]) -> list[Output]:
        """The outputs, grouped by shard."""
        runs: defaultdict[int, list[Record]] = defaultdict(list)
        for record in records:
            runs[record.shard].append(record)
        outputs = []
        for number, run in runs.items():
            outputs += self[number].apply(self.decoder.decode(run))
        return outputs

    def in_order(self) -> list[Shard]:
        return [self[number] for number in sorted(self.by_partition)]

    def views(self) -> list[ShardView]:
        return [shard.view() for shard in self.in_order()]

    def dump(self) -> dict[int, bytes]:
        return {number: snapshot.dump(shard) for number, shard in self.by_partition.items()}

    def load(self, snapshots: Mapping[int, bytes], discard: bool = False) -> None:
        """Put these in the place of the shards with the same numbers."""
        for number, blob in snapshots.items():
            self.by_partition[number] = snapshot.load(blob, self._fitted, discard)

    def resume(self, path: str | PathLike[str], discard: bool = False) -> None:
        """Load a state file."""
        try:
            snapshots = statefile.unpack(Path(path).read_bytes())
        except (OSError, StateError) as error:
            raise StateError(f"{path}: {getattr(error, 'strerror', error)}") from error
        self.load(snapshots, discard)
        self._home = most_informed(self.in_order() or [self[0]]).partition
        for shard in self.in_order():
            # These are offsets of the topics, which say nothing of a file's.
            shard.ownership.answered.clear()

    def state(self) -> bytes:
        """The contents of a state file."""
        return statefile.pack(self.dump())
