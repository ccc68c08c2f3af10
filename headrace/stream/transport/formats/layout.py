"""Finding the delimiter and the header in a table's first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from headrace.stream.errors import InputError
from headrace.stream.transport.formats.opened import Opened

# Where two fit equally well the first wins: a comma is the likeliest to stand inside a value.
DELIMITERS = "\t;|, "
_DATA = re.compile(r"[\d\s.,;:/+-]*\d[\d\s.,;:/+TZ-]*")
_NAME_THEM = "name its columns with `init --columns A,B,C`, or in input.columns"
MAX_COLUMNS = 20_000


class Layout(NamedTuple):
    delimiter: str
    lines_before_rows: int
    header: list[str]
    names: list[str]
    rows: list[list[str]]


def split(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
    """A csv reader."""
    if delimiter == " ":
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_layout(head: list[str], file: Opened) -> Layout:
    """The reading under which the header has most expected names, and most rows fit it."""
    if any("\0" in line for line in head[:3]):
        raise InputError(
            f"{file.name} has NUL bytes, so it is not UTF-8 text. If it is UTF-16, save it as UTF-8"
        )
    if file.columns:
        return _named_by_user(head, file)
    expected = {name.casefold() for name in file.expected}
    candidates = [each for mark in DELIMITERS for each in _candidates(head, mark, expected)]
    if not candidates and max(map(len, head)) > (limit := csv.field_size_limit()):
        raise InputError(f"{file.name} has a cell of over {limit:,} characters")
    if not candidates:
        raise InputError(f"{file.name} has no header; {_NAME_THEM}")
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    return layout._replace(names=_names(layout, head, file))


def _named_by_user(head: list[str], file: Opened) -> Layout:
    names = list(file.columns)
    for delimiter in DELIMITERS:
        rows = [cells for _, cells in _rows(head, delimiter)]
        if 2 * sum(len(_trimmed(row)) <= len(names) <= len(row) for row in rows) > len(rows):
            return Layout(delimiter, 0, names, _distinct(names, file), rows)
    raise InputError(
        f"{file.name} does not have the {len(names)} columns that were named; its first line is "
        f"{head[0].strip()[:200]!r}"
    )


def _rows(head: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """Those that are not blank, each with its last line."""
    reader = split(head, delimiter, strict=False)
    try:
        return [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
    except csv.Error:
        return []


def _candidates(
    head: list[str], delimiter: str, expected: set[str]
) -> Iterator[tuple[tuple[int, bool, int], Layout]]:
    """Each row that may be the header, as titles and notes can stand above it, with its merit."""
    rows = _rows(head, delimiter)
    for at, (line, header) in enumerate(rows):
        # A header may be written as a comment.
        names = [cell.strip() for cell in header[delimiter == " " and header[0] == "#" :]]
        known = len(expected.intersection(map(str.casefold, names)))
        has_data = any(map(_DATA.fullmatch, names))
        # In a long table a target's name is a value, in a row like the one above it.
        is_reading = (
            known == 1 and at > 0 and len(_trimmed(rows[at - 1][1])) >= len(_trimmed(header))
        )
        if (has_data and is_reading) or (not known and (at >= 50 or has_data)):
            continue
        below = [cells for _, cells in rows[at + 1 :]]
        # A header may lack one name, or have one to spare.
        fitting = sum(abs(len(cells) - len(names)) <= 1 for cells in below)
        named = sum(map(bool, names))
        is_table = named > 1 and named >= len(_trimmed(below[-1] if below else names)) - 1
        if delimiter != " " or (is_table and fitting == len(below) and _even(below)):
            merit = (known, is_table and 2 * fitting >= len(below), -line)
            yield merit, Layout(delimiter, line, header, names, below)


def _even(rows: list[list[str]]) -> bool:
    return len(set(map(len, rows))) == 1 and len(rows[0]) > 1


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)]


def _names(layout: Layout, head: list[str], file: Opened) -> list[str]:
    names, rows = _trimmed(layout.names), layout.rows
    longer = [cells for cells in rows if len(_trimmed(cells)) == len(layout.header) + 1]
    if 2 * len(longer) > len(rows):
        # R writes row names, in quotes, and no name for them. Stray decimal commas look alike.
        quoted = all(line.startswith('"') for line in head[layout.lines_before_rows :][:1])
        distinct = len({cells[0] for cells in rows}) == len(rows)
        if not distinct or not (quoted or layout.delimiter != ","):
            raise InputError(
                f"{file.name}: the header has {len(names)} names and the rows have "
                f"{len(names) + 1} fields; name every column, and quote values that hold a "
                f"{layout.delimiter!r}"
            )
        names = ["", *names]
    return _distinct(names, file)


def _distinct(names: list[str], file: Opened) -> list[str]:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{file.name} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}")
    names = file.as_expected([name or f"column_{at}" for at, name in enumerate(names, start=1)])
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise InputError(f"{file.name}: {count} columns are named {name!r}; rename all but one")
    return names
