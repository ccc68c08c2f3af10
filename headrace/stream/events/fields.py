"""Reading named fields from parsed records, a column at a time, and naming the one at fault."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.events.values import MAX_MAGNITUDE, Values
from headrace.stream.records import Unusable

Reader: TypeAlias = Callable[..., Any]
Faults: TypeAlias = dict[int, Unusable]
Rows: TypeAlias = Sequence[dict[str, Any]]

_SHORT = reprlib.Repr()
_SHORT.maxstring = 100
_UNREADABLE = (Unusable, ValueError, TypeError, ArithmeticError)


def attempt(results: Iterable[Any], count: int, instead: Callable[[int, Exception], Any]) -> Any:
    """The `count` results of a `map`. Where it fails, `instead` is given the place and the error.

    >>> attempt(map(int, "1x3"), 3, lambda place, error: -place)
    [1, -1, 3]
    """
    made: list[Any] = []
    while len(made) < count:
        try:
            # What came before an error stays in the list, and the map goes on after it.
            made += results
        except _UNREADABLE as error:
            made.append(instead(len(made), error))
    return made


def read_column(rows: Rows, names: Sequence[str], reader: Reader, faults: Faults) -> list[Any]:
    """What the reader makes of each row's fields. Where it fails there is None, and a fault."""
    if not names:
        return [None] * len(rows)
    cells = [[*map(dict.get, rows, repeat(name))] for name in names]

    def note(row: int, error: Exception) -> None:
        value = cells[0][row] if len(cells) == 1 else tuple(column[row] for column in cells)
        faults.setdefault(row, _fault(", ".join(names), value, error))

    return attempt(map(reader, *cells), len(rows), note)  # type: ignore[no-any-return]


def read_numbers(rows: Rows, names: Sequence[str], values: Values, faults: Faults) -> Floats:
    """A column for each name. Only a cell that is no ordinary number costs a call of Python."""
    cells: list[Any] = []
    absent = repeat(np.nan)
    for row in rows:
        cells += map(row.get, names, absent)

    def odd(place: int, _: object = None) -> float:
        try:
            return values.number(cells[place])
        except _UNREADABLE as error:
            row, column = divmod(place, len(names))
            faults.setdefault(row, _fault(names[column], cells[place], error))
            return np.nan

    numbers = np.fromiter(attempt(map(float, cells), len(cells), odd), float, len(cells))
    suspect = np.abs(numbers) > MAX_MAGNITUDE
    for sentinel in values.sentinels:
        suspect |= numbers == sentinel
    for place in suspect.nonzero()[0].tolist():
        numbers[place] = odd(place)
    return numbers.reshape(len(rows), len(names))


def _fault(name: str, value: Any, error: Exception) -> Unusable:
    if isinstance(error, ArithmeticError) or (
        isinstance(value, int) and abs(value) > MAX_MAGNITUDE
    ):
        return Unusable("value", f"{name} is too large a number")
    rule = "it must be a single number, bool or text" if isinstance(error, TypeError) else error
    if isinstance(error, UnicodeError):
        rule = "it must be UTF-8, with no lone surrogate"
    return Unusable("value", f"{name} is {_SHORT.repr(value)}; {rule}")
