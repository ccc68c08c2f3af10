"""What an import does with the events and labels that wait in the topics."""

import logging

from headrace.consumers.worker.generations import moment
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.recovery import Recovery
from headrace.stream.errors import UsageError
from headrace.stream.events.decoder import Decoder
from headrace.stream.transport.kafka.interface import Partition

log = logging.getLogger(__name__)

SAMPLE = 25


def skip(found: Recovered, recovery: Recovery) -> None:
    for where in _partitions(found, recovery, "events", "labels"):
        start, end = found.positions[where], recovery.spans[where].stable
        if start < end:
            log.warning("leaving offsets %d to %d of %s unread", start, end - 1, where)
        found.positions[where] = end


def check(found: Recovered, recovery: Recovery, ranges: RangeReader, until: float | None) -> None:
    """Refuse a backlog that models may have learned, whose last event had the time `until`.

    If their events had no time, that is any backlog of a shard that has not run.
    """
    decoder, inputs = Decoder(found.shard.pipeline), recovery.sharding.topics.inputs
    for where in _partitions(found, recovery, "events"):
        start, end = found.positions[where], recovery.spans[where].stable
        if not (records := ranges.read(where, start, min(start + SAMPLE, end))):
            continue
        for record in records:
            record.source = inputs[where.topic].name
        times = [time for time in decoder.decode(records).times if time is not None]
        if until is None or not times:
            if not found.shard.events:
                raise _undecided(f"{where.topic} holds events that the file may have learned")
        elif min(times) < until:
            raise _undecided(
                f"the file has learned events up to {moment(until)}, and {where.topic} holds "
                f"unread ones from {moment(min(times))}"
            )


def _partitions(found: Recovered, recovery: Recovery, *roles: str) -> list[Partition]:
    sharding = recovery.sharding
    read = sharding.partitions(found.partition)
    return [where for where in read if sharding.topics.inputs[where.topic].role in roles]


def _undecided(finding: str) -> UsageError:
    return UsageError(
        f"{finding}, so nothing changed. If that is the same history, add --skip-backlog, or it "
        "would be learned twice; any newer events there then get no prediction either. To predict "
        "and learn all of it, add --learn-backlog"
    )
