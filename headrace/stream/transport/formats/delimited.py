"""CSV and TSV as people save them. Cells stay text: the decoder reads them as it reads JSON's."""

import csv
import io
import logging
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from headrace.stream.errors import InputError
from headrace.stream.events.payload import FAULT
from headrace.stream.records import Record
from headrace.stream.transport.formats.decimals import Decimals
from headrace.stream.transport.formats.layout import MAX_COLUMNS, find_layout, split
from headrace.stream.transport.formats.opened import Opened
from headrace.stream.transport.formats.units import column_units, unit_rows, without_units

log = logging.getLogger(__name__)

HEAD_LINES = 300
MAX_LINE = MAX_HEAD = 1 << 20


def read_delimited(file: Opened) -> Iterator[Record]:
    text = io.TextIOWrapper(file.stream, encoding="utf-8-sig", newline="")
    try:
        yield from _records(_lines(text, file), file)
    finally:
        text.detach()


def _lines(text: io.TextIOWrapper, file: Opened) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), start=1):
        if len(line) == MAX_LINE:
            raise InputError(f"{file.name}: line {number} is over {MAX_LINE >> 20} MiB long")
        yield line


def _records(lines: Iterator[str], file: Opened) -> Iterator[Record]:
    head, size = [], 0
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        if (size := size + len(line)) > MAX_HEAD:
            break
    if not "".join(head).strip():
        return
    delimiter, skipped, header, names, first_rows = find_layout(head, file)
    first_rows = [cells for cells in first_rows if cells != header]
    headings = [header, *unit_rows(first_rows)]
    file.notes += [
        f"skipping a row of units, {delimiter.join(each)[:100]!r}" for each in headings[1:]
    ]
    file.remarks = " ".join(chain(head[: max(skipped - 1, 0)], *headings[1:]))
    first_rows = [cells for cells in first_rows if cells not in headings]
    units = {
        at: unit
        for at, unit in column_units(first_rows).items()
        if at < len(names) and names[at] not in file.texts
    }
    file.notes += [f"reading {names[at]!r} as numbers in {unit}" for at, unit in units.items()]
    width = len(names)
    least = min(width, max(map(len, first_rows), default=width))
    if least < width:
        file.notes.append(
            f"the rows have no field for the header's {', '.join(names[least:])[:100]!r}"
        )
    first_rows = [without_units(cells, units) for cells in first_rows]
    decimals = Decimals(first_rows)
    if decimals.doubtful and (delimiter != "," or "," in decimals.doubtful):
        raise _ambiguous(file.name, decimals.doubtful)
    reader = split(chain(head[skipped:], lines), delimiter)
    offset = 0
    try:
        for cells in reader:
            joined = "".join(cells)
            if not joined or joined.isspace() or cells in headings:
                continue
            if "\n" in joined and (rows := _swallowed(cells, delimiter)):
                log.warning(
                    "%s: a quoted value that ends on line %d holds %d lines that look like rows; "
                    "if they are, remove the stray quote before them",
                    *(file.name, skipped + reader.line_num, rows),
                )
            if len(cells) not in (width, least) and (
                len(cells) < width or "".join(cells[width:]).strip()
            ):
                line = skipped + reader.line_num
                if len(cells) > MAX_COLUMNS:
                    raise InputError(f"{file.name}: line {line} has over {MAX_COLUMNS:,} fields")
                fault = f"line {line} has {len(cells)} fields and the header has {width}"
                row = {FAULT: fault, "headrace.cells": cells}
            else:
                if units:
                    cells = without_units(cells, units)
                # Semicolons go with decimal commas, so there 1.234 may well be a whole number.
                if decimals.unsettled and delimiter == ";" and ("." in joined or "," in joined):
                    decimals.settle(cells)
                    if decimals.doubtful:
                        place = f"{file.name}, line {skipped + reader.line_num}"
                        raise _ambiguous(place, decimals.doubtful)
                if decimals.always or "," in joined:
                    cells = map(decimals.rewrite, cells)
                row = dict(zip(names, cells, strict=False))
            yield Record(row, "events", 0, offset)
            offset += 1
    except csv.Error as error:
        raise InputError(
            f"{file.name}, line {skipped + reader.line_num}: {error}; "
            "look for a quote that is never closed or that stands inside a value"
        ) from error


def _ambiguous(place: str, number: str) -> InputError:
    return InputError(
        f"{place}: {number} may have decimals or thousands, and no other number "
        "shows which; save numbers with a decimal point and without thousands separators"
    )


def _swallowed(cells: list[str], delimiter: str) -> int:
    """How many rows two stray quotes seem to have made into one value."""
    lines = max(cells, key=len).splitlines()[1:-1]
    fitting = sum(line.count(delimiter) == len(cells) - 1 > 0 for line in lines)
    return fitting if fitting > max(len(lines) / 2, 1) else 0
