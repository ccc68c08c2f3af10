"""The fields of a time as epoch seconds. The machine's own zone plays no part."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from headrace.stream.errors import PipelineError
from headrace.stream.events.spelling import DAY_FIRST, MONTH_FIRST, patterned, spelled
from headrace.stream.events.values import MAX_TEXT, Values, plain
from headrace.stream.events.zones import zone
from headrace.stream.pipeline.inputs import Reading

SPREADSHEET, DAYS, TICKS, FILETIME = "spreadsheet", "d", "ticks", "filetime"
PER_SECOND = {"h": 1 / 3600, "m": 1 / 60, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
FORMATS = (DAY_FIRST, MONTH_FIRST, SPREADSHEET, TICKS, FILETIME, DAYS, *PER_SECOND)
EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()
EPOCH = datetime(1970, 1, 1)

_from_iso = datetime.fromisoformat
_DAY_ZERO = {DAYS: EPOCH, SPREADSHEET: datetime(1899, 12, 30)}
# .NET counts on whichever clock it was given, and Windows in UTC.
_TICK_ZERO = {TICKS: datetime(1, 1, 1), FILETIME: datetime(1601, 1, 1, tzinfo=UTC)}
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?(e[+-]?[0-9]+)?", re.IGNORECASE)


class Times:
    """Reads the time that `[input]` describes. `fields` is empty if it describes none."""

    def __init__(self, spec: Reading, values: Values) -> None:
        self.fields = spec.time_fields
        self.zone = zone(spec.timezone) if spec.timezone else None
        self._format, self._values = spec.time_format, values
        self._pattern = None if self._format in FORMATS else self._format
        if self._pattern and not re.search("%[Yyc]", self._pattern):
            raise PipelineError(
                f"input.time_format is {self._format!r}; it must be one of {', '.join(FORMATS)}, "
                'or a strptime pattern with a year, such as "%Y%m%d %H%M"'
            )

    def read(self, *raw: Any) -> float | None:
        """From a value for each field. A local time that comes twice is the first of the two.

        >>> Times(Reading(time=["day", "hour"], timezone="+08:00"), Values()).read("1970-01-01", 9)
        3600.0
        """
        try:
            moment = self._moment(raw)
            if isinstance(moment, datetime):
                moment = moment.timestamp() if moment.tzinfo else self._local(moment)
            if moment is None or EARLIEST <= moment <= LATEST:
                return moment
        except OverflowError:
            pass
        raise ValueError("a time must lie in the years 1 to 9999")

    def repeat(self, *raw: Any) -> str | None:
        """For a local time that comes twice, a value for the first field that means the second."""
        moment = self._moment(raw)
        if not (self.zone and isinstance(moment, datetime) and moment.tzinfo in (None, self.zone)):
            return None
        first, second = (moment.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1))
        # The brackets say that this is the whole time, whatever the other fields hold.
        whole = f"{second.isoformat()}[{self.zone}]"
        return whole if second.timestamp() > first.timestamp() else None

    def _local(self, moment: datetime) -> float:
        if self.zone:
            return moment.replace(tzinfo=self.zone).timestamp()
        return (moment - EPOCH).total_seconds()

    def _moment(self, raw: Sequence[Any]) -> datetime | float | None:
        first = raw[0]
        # The dash keeps a string of epoch digits from passing for ISO 8601's compact form.
        dashed = type(first) is str and 4 < len(first) <= MAX_TEXT and first[4] == "-"
        if dashed and len(raw) == 1 and not self._pattern:
            try:
                return _from_iso(first)
            except ValueError:
                pass
        if dashed and first.endswith("]"):
            return spelled(first, self._format, self.zone)
        parts = [plain(each) for each in raw]
        gaps = [self._values.is_missing(part) for part in parts]
        if all(gaps):
            return None
        if any(gaps):
            raise ValueError(f"{self.fields[gaps.index(True)]} must have a value too")
        if len(parts) == 1 and not self._pattern:
            return self._single(parts[0])
        texts = [re.sub(r"^(\d+)\.0+$", r"\1", str(part)) for part in parts]
        return self._patterned(texts, self._pattern) if self._pattern else self._joined(texts)

    def _single(self, value: str | float) -> datetime | float:
        if isinstance(value, bool):
            raise ValueError("it must be a time")
        if not isinstance(value, str):
            return _counted(value, self._format)
        if number := _NUMBER.fullmatch(value):
            return _counted(float(value) if number.lastindex else int(value), self._format)
        with suppress(ValueError):
            return _from_iso(value)
        return spelled(value, self._format, self.zone)

    def _joined(self, texts: list[str]) -> datetime:
        """A date, whole or in parts; a time of day, whole or in parts; AM or PM; a zone."""
        after = ""
        while len(texts) > 1 and not texts[-1][0].isdecimal():
            after = f"{texts.pop()} {after}"
        day, *clock = texts
        if self._format == SPREADSHEET and re.fullmatch(r"0?\.\d+", "".join(clock)):
            clock = [str(timedelta(seconds=round(float(clock[0]) * 86_400)))]
        if re.fullmatch(r"\d{4}", day) and len(clock) > 1:
            day, clock = "-".join(texts[:3]), texts[3:]
        elif clock:
            date = _from_iso(day) if re.fullmatch(r"\d{8}", day) else self._single(day)
            if not isinstance(date, datetime):
                raise ValueError("its first part must be a date, or fit input.time_format")
            day = date.date().isoformat()
        if len(clock) == 1 and (hour := re.fullmatch(r"(\d+)( ?- ?\d\d?)?", clock[0])):
            clock = [hour[1], "0"]
        # On its own, 00:00-01:00 is an interval and has no offset.
        of_day = re.sub(r"^(\d+:\d\d)-", r"\1 - ", ":".join(part.zfill(2) for part in clock))
        return spelled(f"{day} {of_day} {after}".strip(), self._format, self.zone)

    def _patterned(self, texts: list[str], pattern: str) -> datetime:
        if len(pieces := pattern.split()) == len(texts):
            # As a number, 0130 has lost its zero, and strptime would read 13:00.
            widths = [len(piece) if re.fullmatch("(%[yHIMSmd])+", piece) else 0 for piece in pieces]
            texts = [text.zfill(width) for text, width in zip(texts, widths, strict=True)]
        text = " ".join(texts)
        try:
            return patterned(text, pattern)
        except (ValueError, re.error):
            if len(texts) == 1 and re.match(r"\d{4}-\d\d-\d\d", text):
                return _from_iso(text)
            raise ValueError(f"it must fit input.time_format, {pattern}") from None


def _counted(count: float, unit: str | None) -> datetime | float:
    if unit in _DAY_ZERO:
        return _DAY_ZERO[unit] + timedelta(milliseconds=round(count * 86_400_000))
    if unit in _TICK_ZERO:
        if count <= 0:
            raise ValueError("it must be above 0, which stands for a time that was never set")
        return _TICK_ZERO[unit] + timedelta(microseconds=count // 10)
    if unit in PER_SECOND:
        return count / PER_SECOND[unit]
    # 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so the size tells the unit.
    size = abs(count)
    return count / (1 if size < 1e11 else 10**3 if size < 1e14 else 10**6 if size < 1e17 else 10**9)
