"""A pipeline's shards in one process."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from headrace.consumers.replay.delay import HalfDecoder, with_labels
from headrace.stream import snapshot, statefile
from headrace.stream.errors import StateError
from headrace.stream.events.decoder import Decoder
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

    def __getitem__(self, number: int) -> Shard:
        if number not in self.by_partition:
            self.by_partition[number] = Shard(self._fitted, number)
        return self.by_partition[number]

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

    def state(self) -> bytes:
        """The contents of a state file."""
        return statefile.pack(self.dump())
