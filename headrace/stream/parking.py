"""What edits took away from a shard, kept for a while in case they are undone."""

from pickle import PickleBuffer
from typing import NamedTuple, TypeAlias

from headrace.stream.parts import Part

MOST_VERSIONS = 8
Stored: TypeAlias = list[tuple[str, float, PickleBuffer]]


class Changes(NamedTuple):
    """What cannot go on after an edit, each with its cause. Only the `parked` can come back.

    The `reshaped` tasks go on with other columns. The `unreadable` models could not be loaded.
    """

    parked: list[str]
    lost: list[str]
    reshaped: list[str]
    unreadable: list[str]


class Parked(NamedTuple):
    """A shard's last snapshot under a `version` of the pipeline. `until` is in epoch seconds."""

    version: str
    until: float
    snapshot: Part


class Parking(list[Parked]):
    """Newest first. A shard never reads these: they count only when a snapshot is loaded."""

    def park(self, parked: Parked) -> list[Parked]:
        """Gives what had to make room."""
        others = [each for each in self if each.version != parked.version]
        self[:] = [parked, *others][:MOST_VERSIONS]
        return others[MOST_VERSIONS - 1 :]

    def expire(self, now: float) -> list[Parked]:
        """Gives those whose time is up."""
        expired = [each for each in self if each.until <= now]
        self[:] = [each for each in self if each.until > now]
        return expired

    def state(self) -> Stored:
        return [(version, until, PickleBuffer(part)) for version, until, part in self]

    def restore(self, state: list[tuple[str, float, Part]]) -> None:
        """A part is empty if the snapshot was loaded for its models alone."""
        self[:] = [Parked(*each) for each in state if each[-1]]
