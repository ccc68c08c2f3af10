"""Whether a stream's times are in order, and whether they can be right."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from headrace.stream.events.decoder import Decoder
from headrace.stream.events.paths import ABSENT, find
from headrace.stream.events.payload import parse
from headrace.stream.events.times import DAYS, EPOCH, FILETIME, SPREADSHEET, TICKS, Times
from headrace.stream.events.values import Values
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import pivots_targets
from headrace.stream.records import Record, Unusable

CHUNK, CHUNK_BYTES = 1024, 4_000_000
DAY, YEAR = 86_400, 365 * 86_400
# What a number of each size would count, were it a time of these years.
COUNTS: list[tuple[float, float, str | None]] = [
    (3_650, 25_569, DAYS),
    (25_569, 73_050, SPREADSHEET),
    (2.6e5, 7e5, "h"),
    (1.5e7, 4.2e7, "m"),
    # 1970 to 2070. As nanoseconds, these would be a year around 1974 and one around 1990.
    (1.16e17, 1.48e17, FILETIME),
    (6.21e17, 6.53e17, TICKS),
    *((3e8 * unit, 4.2e9 * unit, None) for unit in (1, 1e3, 1e6, 1e9)),
]


def likely_formats(value: Any) -> list[str | None]:
    """For digits that need a format, or are an epoch time and need none.

    >>> [likely_formats(each) for each in (2024031100, "20240311:0010", 45362.5, 7)]
    [['%Y%m%d%H', None], ['%Y%m%d:%H%M'], ['spreadsheet'], []]
    """
    text, formats = str(value).strip().removesuffix(".0"), list[str | None]()
    if re.fullmatch(r"(19|20)\d\d([-/:_ T]?\d\d){1,5}", text):
        codes = iter("YmdHMS")
        formats.append(re.sub(r"^\d{4}|\d\d", lambda _: "%" + next(codes), text))
    if re.fullmatch(r"\d+(\.\d+)?(e\+?\d+)?", text, re.IGNORECASE):
        formats += [each for least, most, each in COUNTS if least <= float(text) < most]
    return formats


def utc(seconds: float) -> str:
    return (EPOCH + timedelta(seconds=seconds)).isoformat(" ", "minutes")


class Timing:
    """`back` and `forward` count the steps between the times of the records seen so far.

    Unless they are `advancing`, as events are, many records of a key may share a time.
    """

    def __init__(self, pipeline: Pipeline, advancing: bool = True) -> None:
        self._advancing = advancing and not pivots_targets(pipeline)
        self.pipeline, self.decoder = pipeline, Decoder(pipeline)
        self.times = Times(pipeline.input, Values(pipeline.input.missing))
        self.back = self.forward = 0
        self.has_labels = self.has_repeated_hour = False
        self._latest: list[float] = []
        self._counts: Counter[str] = Counter()
        self._doubts: dict[str, str] = {}

    def watch(self, records: Iterable[Record]) -> Iterator[Record]:
        """The same records, none of them held back."""
        chunk, size = [], 0
        for record in records:
            yield record
            chunk.append(record)
            size += len(record.value) if isinstance(record.value, bytes) else 0
            if len(chunk) == CHUNK or size > CHUNK_BYTES:
                self._add(chunk)
                chunk, size = [], 0
        self._add(chunk)

    def doubts(self) -> Iterator[str]:
        name = ", ".join(self.times.fields)
        for kind, doubt in self._doubts.items():
            count = f" in {self._counts[kind]:,} of the records" if kind in self._counts else ""
            yield f"{name} {kind}{count}: {doubt}"

    def in_repeated_hour(self, seconds: float) -> bool:
        """Whether the clocks of input.timezone will show this time again."""
        if self.times.zone is None:
            return False
        local = datetime.fromtimestamp(seconds, self.times.zone)
        return local.replace(fold=1).timestamp() > seconds + 1

    def raw(self, record: Record) -> list[Any]:
        try:
            row = parse(record.value, self.pipeline.limits)
        except Unusable:
            row = {}
        found = (find(row, name) for name in self.times.fields)
        return [None if each is ABSENT else each for each in found]

    def _add(self, chunk: list[Record]) -> None:
        times = np.array(self.decoder.times_of(chunk), dtype=np.float64)
        known = np.flatnonzero(~np.isnan(times))
        if not len(known):
            return
        if self.pipeline.labels and not self.has_labels:
            self.has_labels = "labels" in self.decoder.decode(chunk).roles
        if self.times.zone and not self.has_repeated_hour:
            self.has_repeated_hour = any(map(self.in_repeated_hour, set(times[known].tolist())))
        if not self._latest:
            self._check_start(chunk[known[0] :], times[known[0]])
        steps = np.diff([*self._latest, *times[known]])
        self.back, self.forward = self.back + (steps < 0).sum(), self.forward + (steps > 0).sum()
        self._latest = [times[known[-1]]]
        for kind, wrong, advice in (
            ("lies in 1970", (times > -DAY) & (times < YEAR), "a clock may not have been set"),
            ("lies in the future", times > time.time() + 2 * DAY, "check input.time_format"),
        ):
            if wrong.any():
                self._counts[kind] += wrong.sum()
                record, seconds = chunk[wrong.argmax()], times[wrong.argmax()]
                self._doubts.setdefault(kind, self._reading(record, seconds, advice))
                self._doubts.pop("may be misread", None)

    def _check_start(self, chunk: list[Record], first: float) -> None:
        events = [row for row in self.decoder.rows(chunk) if row.role == "events"]
        places = {(each.key, each.time) for each in events}
        if self._advancing and 2 * len(places) <= len(events) and len(events) > 3:
            self._doubts["does not advance"] = (
                f"the first {len(events):,} events have {len(places):,} different times for their "
                "keys. If another field has the time of day, list both in input.time; if several "
                "things report, set input.key"
            )
        # With no field of time, it is Kafka's timestamp.
        counted = any(str(each).isdecimal() for each in self.raw(chunk[0])[:1])
        if counted and not self.pipeline.input.time_format and self._other_reading(chunk[0]):
            self._doubts["may be misread"] = self._reading(chunk[0], first, "")

    def _reading(self, record: Record, seconds: float, advice: str) -> str:
        shown = " ".join(map(str, self.raw(record)))
        return f"{shown!r} is read as {utc(seconds)} UTC; {self._other_reading(record) or advice}"

    def _other_reading(self, record: Record) -> str | None:
        raw, spec = self.raw(record), self.pipeline.input
        for format_ in likely_formats(raw[0]) if len(raw) == 1 else ():
            other = Times(spec.model_copy(update={"time_format": format_}), Values())
            with suppress(ValueError):
                seconds = other.read(*raw)
                if seconds is None or seconds == self.times.read(*raw):
                    return None
                setting = f'with input.time_format = "{format_}"' if format_ else "without a format"
                return f"{setting} it is {utc(seconds)} UTC"
        return None
