"""Where a restored shard goes on in each of its inputs, and what it loses by that."""

from collections.abc import Container

from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.stored import Stored
from headrace.stream.transport.kafka.interface import Partition


def settle_positions(found: Recovered, stored: Stored, replaced: Container[Partition]) -> None:
    last_read = stored.positions(found.partition) or dict(found.positions)
    for where in stored.sharding.partitions(found.partition):
        span, position = stored.spans[where], _position(found, stored, where, last_read)
        if where in replaced or position > span.end:
            found.lose(
                f"its place in {where}, which was offset {position}: the topic no longer has the "
                "last record that was read there, so it was made anew or cut short, and will be "
                "read from its start"
            )
            position = span.first
            found.last_records.pop(where, None)
        elif position < span.first:
            found.lose(
                f"offsets {position} to {span.first - 1} of {where}, which retention "
                "deleted before they were read"
            )
        found.positions[where] = max(position, span.first)


def _position(
    found: Recovered, stored: Stored, where: Partition, last_read: Container[Partition]
) -> int:
    """Where it would go on, if the topic still held all that it did."""
    first, read = stored.spans[where].first, stored.topics.inputs[where.topic]
    position, source = found.positions.get(where, first), read.role == "source"
    in_group = not source and stored.sharding.owns(found.partition, where)
    if where not in found.positions:
        # An earlier release read a partition of labels in its owner alone.
        if found.cut == "upgrade" and not source and not in_group:
            position = stored.committed.get(where, first)
        found.cut = found.cut or "edit"
    elif where not in last_read:
        # An input that comes back after an edit owes no more of its past than a new one.
        position, in_group = max(position, first), False
        found.cut = found.cut or "edit"
    # A source's table may have been parked for too long, and its records still hold.
    if (
        source
        and found.cut == "edit"
        and not found.shard.assembly.sources[read.name].coverage.records
    ):
        return first
    if in_group and (offset := stored.committed.get(where, position)) > position:
        found.lose(
            f"offsets {position} to {offset - 1} of {where}, which the group "
            f"{stored.topics.group} has passed but {stored.topics.journal} does not have"
        )
        return offset
    return position
