"""The values of a nominal feature."""

from headrace.stream.stateful import Stateful

OTHER = "(other)"


class Categories(Stateful):
    """The first `limit` values keep their names; later ones, and a gap before any, are OTHER."""

    kept = ("counts", "codes", "mode", "missing")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.counts: dict[str, int] = {}
        self.codes = {OTHER: 0}
        self.mode = OTHER
        self.missing = 0

    def read(self, value: str | None) -> tuple[str, int, bool]:
        """Count a value. Gives the text and the code that models see, and whether it is usual."""
        if value is None:
            self.missing += 1
            return self.mode, self.codes[self.mode], True
        if value not in self.codes and len(self.codes) > self.limit:
            value = OTHER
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
