"""Units in a table: in rows under its header, as data loggers write them, or beside numbers."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from headrace.stream.events.values import NO_MEASURE

# Some loggers add rows that say how each column was measured and aggregated.
MAX_ROWS = 5
_RULE = re.compile(r"[-–—=_:+|\s]+")
_MEASURE = re.compile(
    r"""(?P<sign>[+−-]?)(?:(?P<before>[$€£¥])\s?)?(?P<number>-?\d(?:[\d.,'\s]*\d)?)
    (?(before)|\s?(?![ap]m$|[AP]M$|[eE]\d|Z$)
    (?P<after>(?:[^\W\d_]|[%‰°℃$€£¥])(?:[^\W\d_]|[%°/]){0,7}[23]?))""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[+−-]?[\d.,]*\d(?:[eE][+-]?\d+)?")


def unit_rows(rows: list[list[str]]) -> list[list[str]]:
    """Those of the first rows that hold units. A row that may be an event is not among them.

    >>> unit_rows([["", "kWh"], ["hall", "1.5"], ["lab", "2"]])
    [['', 'kWh']]
    >>> unit_rows([["hall", "ERR"], ["hall", "1.5"], ["lab", "2"]])
    []
    """
    for count in range(min(MAX_ROWS, len(rows) - 1), 0, -1):
        units = rows[:count]
        below = [cells for cells in rows[count:] if cells not in units]
        # Not a footer, which would cut every column short.
        below = [cells for cells in below if len(cells) >= len(below[0])]
        columns = [_present(column) for column in zip(*below, strict=False)]
        if all(_RULE.fullmatch("".join(cells)) or _holds_units(cells, columns) for cells in units):
            return units
    return []


def column_units(rows: list[list[str]]) -> dict[int, str]:
    """By place, the columns in which most values are numbers with a unit, and all the same one.

    >>> column_units([["517 W", "1 W", "$5"], ["0", "1 kW", "$6.50"], ["20 W", "2 W", ""]])
    {0: 'W', 2: '$'}
    """
    units = {}
    for at, column in enumerate(zip_longest(*rows, fillvalue="")):
        cells = [cell.strip() for cell in column if _present([cell])]
        found = [m["before"] or m["after"] for m in map(_MEASURE.fullmatch, cells) if m]
        if len(set(found)) == 1 and 2 * len(found) > len(cells):
            units[at] = found[0]
    return units


def without_units(cells: list[str], units: dict[int, str]) -> list[str]:
    """A number in any other unit stays as it is, to be rejected."""
    cells = cells.copy()
    for at, unit in units.items():
        measure = _MEASURE.fullmatch(cells[at].strip()) if at < len(cells) else None
        if measure and unit == (measure["before"] or measure["after"]):
            cells[at] = measure["sign"] + measure["number"]
    return cells


def _holds_units(cells: list[str], columns: list[list[str]]) -> bool:
    """It has a word above numbers, and no number, no date and no value that comes again."""
    words = [
        (word, column)
        for cell, column in zip(cells, columns, strict=False)
        for word in _present([cell])
    ]
    if any(re.match(r"(?!1/[a-z])[+−-]?[.,]?\d", word) or word in column for word, column in words):
        return False
    return any(
        2 * sum(map(bool, map(_NUMBER.fullmatch, column))) > len(column) for _, column in words
    )


def _present(cells: Iterable[str]) -> list[str]:
    return [word for cell in cells if (word := cell.strip().lower()) not in NO_MEASURE]
