"""Which snapshots to keep: many recent ones, and a few from long ago."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

import msgspec

CHUNK = 512 * 1024
HOUR = 3600
# (seconds, how many): the first snapshot of each of the latest periods that have one is kept.
SPACING = [(HOUR // 6, 3), (HOUR, 6), (6 * HOUR, 6), (24 * HOUR, 8)]
# More than two, so that stopping the workers for a rollback does not push out the one just listed.
NEWEST = 4
UNDOABLE_CUTS = 3


class Generation(msgspec.Struct, omit_defaults=True):
    """A snapshot of the state after journal entry `number`, taken at `time` in epoch seconds.

    Its chunks, and that entry, are at or after `state_offset` and `journal_offset`.
    """

    number: int
    time: float
    events: int
    size: int
    checksum: int
    state_offset: int
    journal_offset: int
    cut: str | None = None


def thin(generations: Sequence[Generation]) -> list[Generation]:
    """Those worth keeping. Newest first, in and out.

    Periods without a snapshot do not count, so a long stop costs no generation.
    """
    kept = list(generations[:NEWEST])
    for seconds, count in SPACING:
        firsts = {each.time // seconds: each for each in generations}
        kept += list(firsts.values())[:count]
    for pair in [pair for pair in pairwise(generations) if pair[0].cut][:UNDOABLE_CUTS]:
        kept += pair
    numbers = {each.number for each in kept}
    return [each for each in generations if each.number in numbers]


def moment(seconds: float) -> str:
    """A time as `state list` shows it and `state rollback --to` takes it.

    >>> moment(86_400.5)
    '1970-01-02T00:00:00.500Z'
    """
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
