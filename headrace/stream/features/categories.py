"""The values of a nominal feature."""

from collections.abc import Iterable

from headrace.stream.health import LATELY
from headrace.stream.stateful import Stateful

OTHER = "(other)"


def agree(ours: Iterable[object], theirs: Iterable[object]) -> bool:
    """Whether two shards number values alike, as far as both have met them.

    >>> agree("ab", "abc"), agree("ab", "ba")
    (True, False)
    """
    return all(one == other for one, other in zip(ours, theirs, strict=False))


class Categories(Stateful):
    """The first `limit` values keep their names; later ones, and a gap before any, are OTHER.

    `crowded` counts down from the last value that found no room.
    """

    kept = ("counts", "codes", "mode", "missing", "crowded")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.counts: dict[str, int] = {}
        self.codes = {OTHER: 0}
        self.mode = OTHER
        self.missing = self.crowded = 0

    def read(self, value: str | None) -> tuple[str, int, bool]:
        """Count a value. Gives the text and the code that models see, and whether it is usual."""
        if value is None:
            self.missing += 1
            return self.mode, self.codes[self.mode], True
        if value not in self.codes and len(self.codes) > self.limit:
            value, self.crowded = OTHER, LATELY
        elif self.crowded:
            self.crowded -= 1
        count = self.counts[value] = self.counts.get(value, 0) + 1
        if count > self.counts.get(self.mode, 0):
            self.mode = value
        return value, self.codes.setdefault(value, len(self.codes)), value == self.mode

    def adopt(self, other: "Categories") -> None:
        """Take the other's values, and keep our count of gaps, which must only grow."""
        self.counts, self.codes, self.mode = dict(other.counts), dict(other.codes), other.mode

    def fork(self) -> "Categories":
        fork = Categories(self.limit)
        fork.adopt(self)
        return fork
