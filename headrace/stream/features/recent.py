"""What the labels have lately been for each value of an id, or each word of a text."""

from collections.abc import Container, Sequence
from itertools import islice

import numpy as np
from numba import njit

from headrace.stream.columns import Floats
from headrace.stream.features.groups import Groups
from headrace.stream.features.readings import Memory, Readings
from headrace.stream.features.tokens import unpacked
from headrace.stream.health import LATELY
from headrace.stream.stateful import Parts

# A value's table has these rows, and a column for each source. ALL is the table of every label.
COUNT, USUAL, RECENT = range(3)
ALL = -1
# The usual label is a mean of about so many, and counts the mean of all as so many more.
MEMORY, PRIOR = 500, 5
RATE = 0.2
SAMPLE = 100


@njit(cache=True)
def _learn(table: Floats, values: Floats, everything: Floats) -> None:
    for j in range(len(values)):
        recent = table[RECENT, j] if table[COUNT, j] else everything[USUAL, j]
        table[RECENT, j] = recent + RATE * (values[j] - recent)
        table[COUNT, j] = min(table[COUNT, j] + 1, MEMORY)
        table[USUAL, j] += (values[j] - table[USUAL, j]) / table[COUNT, j]


class RecentLabels(Memory):
    """For one column of a frame's tokens, which all keys share. No event sees its own label.

    One token gives its usual label, its recent label and its count of labels. Many give the sum
    of their effects on the usual label, and the least and the greatest of their usual labels.
    """

    kept = ("groups", "crowded")
    prefix, reads = "", True

    def __init__(
        self, sources: Sequence[str], name: str, column: int, many: bool, limit: int
    ) -> None:
        self._name, self._column, self._many, self._limit = name, column, many, limit
        words = ("usual", "least", "greatest") if many else ("usual", "recent")
        self.names = [f"label {word}({source}, {name})" for word in words for source in sources]
        self.names += [] if many else [f"labels({name})"]
        self.groups = Parts({", ".join(sources): Groups(np.zeros((3, len(sources))))})
        self.crowded = 0

    def extend(self, readings: Readings, last: Floats) -> Floats:
        [groups], priors, starts = self.groups.values(), [], []
        seen: list[Floats] = []
        cells = readings.features["tokens"][:, self._column].tolist()
        learns = ~np.isnan(readings.values[:, 0]) & readings.features["found"]
        for row, (cell, asks) in enumerate(zip(cells, readings.asks.tolist(), strict=True)):
            hashes = [each for each, _ in unpacked(cell)] or [0]
            if asks:
                starts.append(len(seen))
                seen += [groups.peek(each).copy() for each in hashes]
                priors.append(groups.peek(ALL).copy())
            if learns[row]:
                self._add(groups, hashes, readings.values[row])
        if not starts:
            return np.empty((0, len(self.names)))
        return self._columns(np.array(seen), np.array(priors), starts, last[:, None])

    def retain(self, keys: Container[str]) -> None:
        """Nothing here is a key's own."""

    def problems(self) -> list[str]:
        advice = "the idlest lose their recent labels; raise limits.keys"
        sentence = f"the feature {self._name!r} has over {self._limit:,} values, so {advice}"
        return [sentence] if self.crowded else []

    def _add(self, groups: Groups, hashes: list[int], values: Floats) -> None:
        everything, self.crowded = groups.open(ALL), max(self.crowded - 1, 0)
        _learn(everything, values, everything)
        everything = everything.copy()
        for each in hashes:
            _learn(groups.open(each), values, everything)
        groups.open(ALL)
        # A value that has had few labels says little, and most values of a long tail are such.
        if left := groups.evict(self._limit + 1):
            # But values that come in turn push each other out before any has had a second label.
            latest = map(groups.peek, islice(reversed(groups.places), 1, 1 + SAMPLE))
            if any(each[COUNT, 0] >= PRIOR for each in left) or all(
                each[COUNT, 0] == 1 for each in latest
            ):
                self.crowded = LATELY

    def _columns(self, seen: Floats, priors: Floats, starts: list[int], last: Floats) -> Floats:
        prior = np.where(priors[:, COUNT], priors[:, USUAL], np.nan)
        counts, each = seen[:, COUNT], np.repeat(prior, np.diff([*starts, len(seen)]), axis=0)
        effects = (seen[:, USUAL] - each) * counts / (counts + PRIOR)
        if self._many:
            ways = np.add, np.minimum, np.maximum
            return np.hstack([prior + way.reduceat(effects, starts) - last for way in ways])
        recent = np.where(counts, seen[:, RECENT], prior)
        return np.hstack([prior + effects - last, recent - last, np.log1p(counts[:, :1])])
