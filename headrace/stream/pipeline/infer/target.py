"""What a sample says of a target: its kind, and how well its past predicts it."""

from collections.abc import Hashable, Sequence
from typing import Literal, TypeAlias

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.pipeline.infer.column import Column, Floats

Kind: TypeAlias = Literal["regression", "classification"]
MAX_CLASSES = 1000
MAX_CODES = 10


class Target:
    """`labels` holds numbers, or a code for each class, and NaN where there is no label."""

    def __init__(self, column: Column, kind: Kind | None, times: Floats) -> None:
        self._in_time_order = np.argsort(times, kind="stable")
        self.name, self.column, self.kind = column.name, column, kind or _kind(column)
        if not column.present:
            raise UsageError(f"the target {self.name!r} has no value in the sample")
        if not kind and (example := column.dressed_number):
            raise UsageError(
                f"the target {self.name!r} holds values such as {example!r}; write them as plain "
                "numbers, or pass --kind classification"
            )
        if self.kind == "regression":
            if not len(column.known) or column.type == "text":
                raise UsageError(f"the target {self.name!r} is not numbers: {column.describe()}")
            self.labels = column.numbers
            return
        if len(column.counts) > MAX_CLASSES:
            raise UsageError(
                f"the target {self.name!r} has {len(column.counts):,} classes; "
                f"the limit is {MAX_CLASSES:,}"
            )
        codes = {class_: float(code) for code, class_ in enumerate(column.counts)}
        self.labels = np.array([np.nan if c is None else codes[c] for c in column.classes])

    def last_label_loss(self, keys: Sequence[Hashable], shuffled: bool = False) -> float:
        """The loss of repeating each key's last label; `shuffled`, were rows in no order."""
        rows = self._in_time_order[~np.isnan(self.labels[self._in_time_order])]
        if shuffled:
            rows = np.random.default_rng(0).permutation(rows)
        codes: dict[Hashable, int] = {}
        groups = np.array([codes.setdefault(key, len(codes)) for key in keys])
        rows = rows[np.argsort(groups[rows], kind="stable")]
        steps: Floats = np.diff(self.labels[rows])[np.diff(groups[rows]) == 0]
        if not len(steps):
            return float("inf")
        return float(np.mean(np.abs(steps) if self.kind == "regression" else steps != 0))

    def persistence(self, keys: Sequence[Hashable]) -> float:
        """1 if a key's label never changes, and about 0 if the order of rows says nothing."""
        by_chance = self.last_label_loss(keys, shuffled=True)
        if by_chance == float("inf") or not self.last_label_loss([0] * len(keys), shuffled=True):
            return float(by_chance == 0)
        return 1 - self.last_label_loss(keys) / by_chance if by_chance else 1.0

    def is_copy(self, other: Column) -> bool:
        """Whether a column is this target in other units or other words."""
        if self.column.distinct < 2 or other.distinct < 2:
            return False
        if self.kind == "classification":
            if other.distinct != self.column.distinct:
                return False
            pairs = zip(self.column.classes, other.classes, strict=True)
            known = [pair for pair in pairs if None not in pair]
            return len(set(known)) == other.distinct and len(known) >= 5 * other.distinct
        both = ~np.isnan(self.labels + other.numbers)
        x, y = other.numbers[both], self.labels[both]
        if other.type != "number" or len(x) < 10 or not (np.ptp(x) and np.ptp(y)):
            return False
        return bool(abs(np.corrcoef(x / np.abs(x).max(), y / np.abs(y).max())[0, 1]) > 0.99999)

    def is_given_away(self, other: Column) -> bool:
        """Whether one threshold on a column splits two classes without a fault."""
        if self.kind == "regression" or self.column.distinct != 2 or other.type != "number":
            return False
        a, b = (other.numbers[(self.labels == code) & ~np.isnan(other.numbers)] for code in (0, 1))
        return min(len(a), len(b)) >= 20 and bool(a.max() < b.min() or b.max() < a.min())


def _kind(column: Column) -> Kind:
    """Whole numbers are classes if there are two of them, or a few that count up from 0 or 1."""
    if column.type != "number":
        return "classification"
    if not column.is_whole:
        return "regression"
    coded = column.known.min() >= -1 and column.known.max() <= MAX_CODES
    repeated = column.present >= 3 * column.distinct
    return "classification" if repeated and (coded or column.distinct == 2) else "regression"
