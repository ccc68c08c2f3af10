"""Reading named fields from records' values, and naming the one at fault."""

import math
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec.structs import astuple

from headrace.stream.events.paths import ABSENT, Paths
from headrace.stream.events.payload import check, parse
from headrace.stream.events.times import Times
from headrace.stream.events.values import MAX_MAGNITUDE, Values
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable

Reader: TypeAlias = Callable[[Any], Any]
Field: TypeAlias = tuple[str | None, Reader]
Column: TypeAlias = Sequence[Any]
Faults: TypeAlias = dict[int, Unusable]

_Number = Annotated[float, msgspec.Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
_SIMPLE_NAME = re.compile(r'[^."\\\x00-\x1f\x7f]+')
_SHORT = reprlib.Repr()
_SHORT.maxstring = 100
_UNREADABLE = (ValueError, TypeError, ArithmeticError)


class Fields:
    """Names, each with its reader. A field without a name reads as None.

    msgspec picks a record's values out in one call, and vouches for the ordinary numbers among
    them, which then cost no Python call. If it balks at anything, the numbers go to their readers.
    """

    def __init__(self, fields: Sequence[Field], values: Values, limits: Limits) -> None:
        self._limits, self._sentinels = limits, values.sentinels
        self._names = [name or "" for name, _ in fields]
        # A name has one slot, however many fields read it: that of the first. So steps go
        # backwards, and a slot is overwritten only when the others have read it.
        first = {name: at for at, (name, _) in reversed(list(enumerate(fields))) if name}
        self._steps = [(at, first[n], read) for at, (n, read) in enumerate(fields) if n][::-1]

        numeric: dict[Reader, tuple[Any, Any]] = {
            values.number: (_Number, math.nan),
            values.amount: (_Number | None, None),
        }
        uses = Counter(self._names)
        alone = [at for name, at in first.items() if uses[name] == 1]
        self._vouched = {at: fields[at][1] for at in alone if fields[at][1] in numeric}
        types = dict.fromkeys(first.values(), (Any, None))
        types |= {at: numeric[reader] for at, reader in self._vouched.items()}

        # A struct cannot follow a path or spell every name, so such values are moved to a stand-in.
        keys = [
            name if at in types and _SIMPLE_NAME.fullmatch(name) else f"\x7f{at}"
            for at, name in enumerate(self._names)
        ]
        self._lookups: list[Any] = [key if at in types else ABSENT for at, key in enumerate(keys)]
        self._paths = Paths({keys[at]: name for name, at in first.items() if keys[at] != name})
        slots: list[Any] = [(f"_{at}", *types.get(at, (None, None))) for at in range(len(fields))]
        rename = {f"_{at}": key for at, key in enumerate(keys)}
        self._struct = msgspec.defstruct("Row", slots, rename=rename, gc=False)
        self._from_json = msgspec.json.Decoder(self._struct, strict=False).decode
        self._flat = not self._paths.groups

    def read(self, values: Sequence[object]) -> tuple[list[Column], Faults]:
        """A column for each field, and by place the values whose row in them means nothing."""
        faults: Faults = {}
        rows = _attempts(self._pick, values, [None] * len(self._names), faults)
        columns: list[Column] = [*zip(*rows, strict=True)]
        for at, slot, reader in self._steps:
            column = columns[slot]
            if at not in self._vouched or self._has_sentinel(column):
                columns[at] = _attempts(reader, column, None, faults, self._names[at])
        return columns, faults

    def _has_sentinel(self, numbers: Column) -> bool:
        return bool(self._sentinels) and not self._sentinels.isdisjoint(numbers)

    def _pick(self, value: object) -> Sequence[Any]:
        row = None
        try:
            if self._flat and type(value) is bytes:
                check(value, self._limits)
                return astuple(self._from_json(value))
            row = parse(value, self._limits)
            row = row if self._flat else self._paths.lifted(row)
            return astuple(msgspec.convert(row, self._struct, strict=False))
        except (msgspec.MsgspecError, ValueError):
            row = parse(value, self._limits) if row is None else row
        picked = [*map(row.get, self._lookups)]
        try:
            for at, reader in self._vouched.items():
                picked[at] = reader(picked[at])
        except _UNREADABLE as error:
            raise _fault(self._names[at], picked[at], error) from None
        return picked


class TimedFields(Fields):
    """The field whose reader is `times.read` is read from all of the time's fields."""

    def __init__(self, fields: Sequence[Field], values: Values, limits: Limits, times: Times):
        self._times, self._count = times, len(fields)
        self._places = [at for at, (_, reader) in enumerate(fields) if reader == times.read]
        parts = [(name, lambda raw: raw) for name in times.fields if self._places]
        super().__init__([*fields, *parts], values, limits)

    def read(self, values: Sequence[object]) -> tuple[list[Column], Faults]:
        columns, faults = super().read(values)
        if parts := columns[self._count :]:
            raw = [*zip(*parts, strict=True)] if parts[1:] else parts[0]
            read = (lambda each: self._times.read(*each)) if parts[1:] else self._times.read
            name = ", ".join(self._times.fields)
            columns[self._places[0]] = _attempts(read, raw, None, faults, name)
        return columns[: self._count], faults


def _attempts(reader: Reader, items: Column, blank: Any, faults: Faults, name: str = "") -> Column:
    """What the reader makes of each item. Where it fails there is `blank`, and a fault."""
    made: list[Any] = []
    rest: Iterable[Any] = map(reader, items)
    while len(made) < len(items):
        try:
            # What came before an error stays in the list, and the map goes on after it.
            made += rest
        except (Unusable, *_UNREADABLE) as error:
            faults.setdefault(len(made), _fault(name, items[len(made)], error))
            made.append(blank)
    return made


def _fault(name: str, value: Any, error: Exception) -> Unusable:
    if isinstance(error, Unusable):
        return error.bare()
    if isinstance(error, ArithmeticError) or (
        isinstance(value, int) and abs(value) > MAX_MAGNITUDE
    ):
        return Unusable("value", f"{name} is too large a number")
    rule = "it must be a single number, bool or text" if isinstance(error, TypeError) else error
    return Unusable("value", f"{name} is {_SHORT.repr(value)}; {rule}")
