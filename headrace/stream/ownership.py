"""Which shard answers for a record that several of them read."""

from headrace.stream.batch import Batch
from headrace.stream.records import Record
from headrace.stream.stateful import Stateful

FOR_EVERY_SHARD = ("labels", "source")


def shard_of(partition: int, shards: int) -> int:
    """The shard that predicts a partition's events, and reports its unusable records."""
    return partition % shards


def is_own(record: Record) -> bool:
    return record.shards == 1 or shard_of(record.partition, record.shards) == record.shard


class Ownership(Stateful):
    """After a reshard, a partition with labels is read again from where the slowest shard stood.

    `answered` has, by input and partition, the offset up to which its last owner had answered.
    """

    kept = ("answered",)

    def __init__(self) -> None:
        self.answered: dict[tuple[str, int], int] = {}

    def own(self, batch: Batch) -> Batch:
        """The batch less the events and faults for which another shard answers, or has done."""
        records = batch.records
        if not self.answered and (not records or records[0].shards == records[-1].shards == 1):
            return batch
        mine = [self._is_unanswered(record) and is_own(record) for record in records]
        return batch.take(
            [row for row, role in enumerate(batch.roles) if mine[row] or role in FOR_EVERY_SHARD]
        )

    def _is_unanswered(self, record: Record) -> bool:
        place = record.source, record.partition
        if record.offset < self.answered.get(place, 0):
            return False
        self.answered.pop(place, None)
        return True
