"""What one field of a sample holds, as the decoder would read it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from headrace.stream.events.values import TRUTH, Values, as_name
from headrace.stream.records import Class, class_name

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
# The share of a column's values that must be of a type for the rest to count as faults.
MOST = 0.9
_AM_PM = re.compile(r"[ap]\.?m\.?", re.IGNORECASE)
_DRESSED_NUMBER = re.compile(r"[$€£¥<>(]? ?[+-]?\d[\d., ]*(?:[%°)€$].{0,3}| [a-zA-Zµ/³²]{1,5})?")


class Column:
    """`strays` counts the values that are neither numbers nor missing."""

    def __init__(self, name: str, cells: Sequence[Any], values: Values) -> None:
        self.name, self.cells, self._values = name, cells, values
        numbers, self.strays = [], Counter[str]()
        for cell in cells:
            try:
                numbers.append(values.number(cell))
            except (ValueError, ArithmeticError):
                numbers.append(np.nan)
                self.strays[str(cell).strip()[:300]] += 1
        self.numbers: Floats = np.array(numbers, dtype=np.float64)
        self.known: Floats = self.numbers[~np.isnan(self.numbers)]
        self.type = self._type()

    def _type(self) -> Literal["empty", "number", "bool", "text"]:
        present = len(self.known) + self.strays.total()
        if not present:
            return "empty"
        spelled = self.strays or any(isinstance(cell, bool) for cell in self.cells)
        truthful = all(text.lower() in TRUTH for text in self.strays)
        if spelled and truthful and np.isin(self.known, (0, 1)).all():
            return "bool"
        varied = len(np.unique(self.known)) > 10 * len(self.strays)
        # However short the sample, 12.49 is a measurement and no class.
        measured = np.count_nonzero(self.known % 1) > self.strays.total()
        return "number" if varied or measured or len(self.known) >= MOST * present else "text"

    @cached_property
    def example(self) -> str:
        """A usual value. Of numbers a high one, as a clock that is not yet set reads low."""
        if self.type == "number":
            return f"{np.quantile(self.known, 0.9, method='lower'):.16g}"
        texts = list(self.strays)
        return texts[len(texts) // 2] if texts else ""

    @cached_property
    def classes(self) -> list[Class | None]:
        """Each cell as a class. In a column of numbers or bools, "unknown" is none."""
        return [self._class(cell) for cell in self.cells]

    def _class(self, cell: Any) -> Class | None:
        try:
            class_ = self._values.class_(cell)
        except ValueError:
            return None
        return None if self.type != "text" and self._values.is_missing(class_) else class_

    @cached_property
    def counts(self) -> Counter[Class]:
        return Counter(each for each in self.classes if each is not None)

    @cached_property
    def names(self) -> list[str | None]:
        """Each cell as a key or an id."""
        try:
            return [as_name(cell) for cell in self.cells]
        except ValueError:
            return [None] * len(self.cells)

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.known)) if self.type == "number" else len(self.counts)

    @property
    def present(self) -> int:
        return len(self.known) if self.type == "number" else self.counts.total()

    @cached_property
    def filled(self) -> Mask:
        """Which rows have a value."""
        return np.logical_or(~np.isnan(self.numbers), [each is not None for each in self.classes])

    @cached_property
    def is_am_pm(self) -> bool:
        halves = sum(n for text, n in self.strays.items() if _AM_PM.fullmatch(text))
        return self.type == "text" and halves > MOST * self.present

    @property
    def is_whole(self) -> bool:
        return self.type == "number" and bool((self.known % 1 == 0).all())

    @property
    def is_unique(self) -> bool:
        """Nearly, since a stream may repeat a record."""
        return len(set(self.names) - {None}) >= 0.99 * len(self.cells)

    @property
    def dressed_number(self) -> str | None:
        """An example, if the column is numbers with units or separators, such as 45% or 1,234."""
        if self.type != "text":
            return None
        if len(np.unique(self.known)) > max(10, len(self.strays) / 2):
            return next(iter(self.strays))[:40]
        dressed = [text for text in self.strays if _DRESSED_NUMBER.fullmatch(text)]
        return dressed[0][:40] if len(dressed) > max(10, MOST * len(self.strays)) else None

    def describe(self, as_classes: bool = False) -> str:
        if self.type == "number" and not as_classes:
            return f"{self.known.min():.6g} to {self.known.max():.6g}"
        shares = [
            f"{class_name(value)[:60]} {count / self.present:.1%}"
            for value, count in self.counts.most_common(4)
        ]
        return ", ".join(shares) + (f", … {self.distinct:,} in all" if self.distinct > 4 else "")
