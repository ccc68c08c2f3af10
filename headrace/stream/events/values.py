"""One field's value as a number, a bool, a class or a name.

A reader raises ValueError with the rule that the value breaks.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from headrace.stream.records import Class, class_name

MAX_MAGNITUDE = 1e100
MAX_TEXT = 256
MAX_PROSE = 4096
TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), 0.0),
}
NO_VALUE = frozenset(
    ["", "null", "nan", "nat", "na", "n/a", "#n/a", "<na>", "\\n", "?", "unavailable"]
    + ["#div/0!", "#value!", "#num!", "#ref!"]
    + [sign + word for sign in ("", "+", "-") for word in ("inf", "infinity")]
)
# Each of these can be a real class, but not a number, a bool or a time.
NO_MEASURE = NO_VALUE | {"none", "nil", "unknown", "undefined", "missing", "-", "--", "–", "."}

_WORDS: dict[str, Class] = {"true": True, "false": False} | {
    word: word for word in ("yes", "no", "on", "off")
}
_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")


def plain(value: Any) -> Any:
    """A value as JSON would carry it, trimmed, with None for the nulls of numpy and pandas."""
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise ValueError(f"it must have at most {MAX_TEXT} characters")
        value.encode()  # A lone surrogate could never be written out again.
        return value.strip() or None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    if isinstance(value, float | np.floating | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.bool_ | np.integer) and not isinstance(value, np.timedelta64):
        return plain(value.item())
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, np.datetime64 | UUID):
        return None if str(value) == "NaT" else str(value)
    raise ValueError("it must be a single number, bool or text")


def as_name(value: Any) -> str | None:
    """A key or an id. 17, 17.0 and "17" are one name, and "007" keeps its zeros."""
    if type(value) is int and value.bit_length() <= 64:
        return str(value)
    if type(value) is str and value.isascii() and len(value) <= MAX_TEXT:
        return value.strip() or None
    name = plain(value)
    if name is None or isinstance(name, str):
        return name
    return as_name(class_name(int(name) if type(name) is float and name.is_integer() else name))


def as_class(value: Class | float) -> Class:
    """The one spelling of a class.

    >>> [as_class(each) for each in ("1.0", 1.0, " True", "ON", "Cool", "007", 1.5)]
    [1, 1, True, 'on', 'Cool', '007', '1.5']
    """
    text = unicodedata.normalize("NFC", str(value).strip())
    if whole := _WHOLE.fullmatch(text):
        return int(whole[1])
    return _WORDS.get(text.lower(), text)


def _in_both_precisions(number: float) -> set[float]:
    """A field of 32 bits holds -999.9 as -999.90002. A number that it cannot spell has one form."""
    with np.errstate(over="ignore"):
        single = np.float32(number)
    return {number, float(single)} if float(str(single)) == number else {number}


class Values:
    """The readers that know which values the user declared to be missing."""

    def __init__(self, missing: Iterable[str | float] = ()) -> None:
        self._words = {str(each).strip().lower() for each in missing}
        self.sentinels: set[float] = set()
        for word in self._words:
            with suppress(ValueError):
                self.sentinels |= _in_both_precisions(float(word))

    def is_missing(self, value: Class | float | None, words: frozenset[str] = NO_MEASURE) -> bool:
        """Whether a plain value stands for no value."""
        if value is None or isinstance(value, bool):
            return value is None
        if isinstance(value, str) and (value.lower() in words or value.lower() in self._words):
            return True
        if self.sentinels:
            with suppress(ValueError, OverflowError):
                return float(value) in self.sentinels
        return False

    def present(self, value: Any) -> bool:
        """Whether any value is more than a gap, readable or not."""
        try:
            return not self.is_missing(plain(value), NO_VALUE)
        except ValueError:
            return True

    def number(self, value: Any) -> float:
        """NaN if the value is missing."""
        try:
            number = math.nan if value is None else float(value)
        except (ValueError, TypeError):
            value = plain(value)
            if self.is_missing(value):
                return math.nan
            if "−" in str(value):
                return self.number(value.replace("−", "-"))
            raise ValueError("it must be a number, or be listed in input.missing") from None
        if number in self.sentinels or not math.isfinite(number):
            return math.nan
        if abs(number) > MAX_MAGNITUDE:
            raise ValueError(f"a number must lie within ±{MAX_MAGNITUDE}")
        return number

    def amount(self, value: Any) -> float | None:
        """A regression's label."""
        number = self.number(value)
        return number if number == number else None

    def truth(self, value: Any) -> float:
        value = plain(value)
        if self.is_missing(value):
            return math.nan
        if (truth := TRUTH.get(class_name(as_class(value)).lower())) is None:
            raise ValueError("it must be true or false, yes or no, on or off, or 1 or 0")
        return truth

    def class_(self, value: Any, declared: Sequence[Class] = ()) -> Class | None:
        """A class that the pipeline declares is known in any letter case, and is never missing."""
        value = plain(value)
        if isinstance(value, str) and value not in declared:
            value = next((c for c in declared if str(c).casefold() == value.casefold()), value)
        if self.is_missing(value, NO_VALUE) and value not in declared:
            return None
        return as_class(value)

    def category(self, value: Any) -> str | None:
        class_ = self.class_(value)
        return None if class_ is None else class_name(class_)

    def identifier(self, value: Any) -> str | None:
        name = as_name(value)
        return None if self.is_missing(name, NO_VALUE) else name

    def text(self, value: Any) -> str | None:
        """Free text is cut where it grows long, and a stray byte costs only its own character."""
        if not isinstance(value, str):
            return self.category(value)
        text = value[:MAX_PROSE].encode(errors="replace").decode()
        return None if self.is_missing(text.strip(), NO_VALUE) else text

    def rank(self, value: Any, order: Sequence[Class]) -> float:
        class_ = self.class_(value, order)
        ranked = [as_class(each) for each in order]
        if class_ in ranked:
            return float(ranked.index(class_))
        if self.is_missing(class_):
            return math.nan
        raise ValueError(f"it must be one of {', '.join(map(class_name, order))}")
