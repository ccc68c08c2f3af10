"""Deciding what each column of a sample is for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from headrace.stream.errors import UsageError, nearest
from headrace.stream.events.fields import read_column
from headrace.stream.events.times import Times
from headrace.stream.events.values import NO_VALUE, Values
from headrace.stream.events.zones import zone
from headrace.stream.pipeline.infer import roles
from headrace.stream.pipeline.infer.clock import Clock, ClockReader
from headrace.stream.pipeline.infer.column import Column, Floats
from headrace.stream.pipeline.infer.sample import LIMITS, NAME_WORDS, Sample, take_sample, words
from headrace.stream.pipeline.infer.target import Kind, Target
from headrace.stream.pipeline.infer.time_columns import (
    find_clocks,
    is_part_of_time,
    looks_like_time,
)
from headrace.stream.pipeline.infer.unreported import with_defaults
from headrace.stream.pipeline.inputs import Input
from headrace.stream.records import Record
from headrace.stream.transport.atomic import AnyPath
from headrace.stream.transport.files import open_records

MAX_KEYS_AS_CATEGORY = 50
_NO_HEADER = ". For a table without a header, pass --columns"
OTHER_TIME, UNREAD_TIME = "another time", "looks like a time"


@dataclass(frozen=True)
class Choices:
    """What the user has said. The rest is found in the sample.

    Unless the pipeline `predicts`, its `targets` are the watched fields, by which events are known.
    """

    targets: Sequence[str]
    ignore: Sequence[str] = ()
    missing: Sequence[str] = ()
    key: str | None = None
    time: Sequence[str] = ()
    id: str | None = None
    time_format: str | None = None
    kind: Kind | None = None
    timezone: str | None = None
    columns: Sequence[str] = ()
    horizons: Sequence[str] = ()
    label_delay: str | None = None
    where: Mapping[str, Sequence[str]] | None = None
    watched: Sequence[str] = ()
    predicts: bool = True

    def __post_init__(self) -> None:
        if both := set(self.watched) & {*self.ignore, self.key, *self.time, self.id}:
            raise UsageError(f"{min(both)!r} is watched for anomalies, so it can have no other use")
        if both := set(self.targets) & {*self.ignore, self.key, *self.time, self.id}:
            raise UsageError(f"{min(both)!r} is a target, so it can have no other use")
        try:
            zone(self.timezone or "UTC")
        except ValueError as error:
            raise UsageError(str(error).replace("input.timezone", "--timezone")) from None

    @property
    def names(self) -> list[str]:
        return [*self.targets, *self.ignore, *self.time, *filter(None, (self.key, self.id))]


def sample_file(path: AnyPath, choices: Choices, labels: Iterable[Record] | None = None) -> Sample:
    with open_records(path, names=choices.names, columns=choices.columns) as records:
        sample = take_sample(records, choices.targets, True, labels, choices.where)
        return replace(sample, remarks=records.remarks)


class Survey:
    """`features` gives each feature's type, and `left_out` the reason for each unused column."""

    def __init__(self, sample: Sample, choices: Choices) -> None:
        paths = {name: _path(name, sample) for name in choices.targets}
        watched = [_path(name, sample) for name in choices.watched]
        choices = replace(choices, targets=list(paths.values()), watched=watched)
        sample, self.defaults = with_defaults(sample, choices.targets)
        self.sample, self.choices = sample, choices
        self.missing = list(choices.missing)
        self.columns = self._read(choices)
        if found := _missing_words(self.columns, choices):
            self.missing += found
            self.columns = self._read(choices)
        self.left_out = dict.fromkeys(choices.ignore, "ignored")
        free = [column for name, column in self.columns.items() if name not in choices.names]

        given = Input(
            time_format=choices.time_format, timezone=choices.timezone, missing=[*self.missing]
        )
        self.clocks = ClockReader(given)
        self.clock = self._find_clock(self._own(free), choices)
        self.time = self.clock.fields if self.clock else []
        self.times = self.clock.times if self.clock else np.array(sample.times, dtype=np.float64)
        self.tasks = {
            n: Target(self.columns[p], choices.kind, self.times) for n, p in paths.items()
        }
        self.targets = list(self.tasks.values())
        free = [each for each in free if each.name not in (*self.left_out, *self.time)]
        id_ = choices.id or sample.joined_by
        self.id = self.columns[id_] if id_ else roles.find_id(self._own(free))
        free = [column for column in free if column is not self.id]
        for column in free:
            if column.name in sample.assembled and looks_like_time(column):
                self.left_out[column.name] = "a time"
            elif reason := roles.reason_to_leave_out(column, sample, self.targets):
                self.left_out[column.name] = reason
        self.key = self.columns[choices.key] if choices.key else self._find_key(self._own(free))
        self.keys = self.key.names if self.key else sample.keys

        usable = [each for each in free if each.name not in self.left_out and each is not self.key]
        self.features = {each.name: roles.feature_type(each, sample) for each in usable}
        if self.key:
            self.left_out.pop(self.key.name, None)
            if self.key.name not in choices.ignore:
                few = 1 < self.key.distinct <= MAX_KEYS_AS_CATEGORY
                self.features |= {self.key.name: "category"} if few else {}

    def times_of(self, other: Sample) -> Floats:
        """The times of another sample's rows, read as ours are."""
        if not (clock := self.clock):
            return np.array(other.times, dtype=np.float64)
        spec = Input(time=clock.fields, time_format=clock.format, timezone=clock.zone)
        times = read_column(other.rows, clock.fields, Times(spec, Values(self.missing)).read, {})
        return np.array(times, dtype=np.float64)

    def _own(self, columns: list[Column]) -> list[Column]:
        """Only a field of the record itself can be its time, id or key."""
        return [column for column in columns if column.name not in self.sample.assembled]

    def _read(self, choices: Choices) -> dict[str, Column]:
        names, values = self.sample.names, Values(self.missing)
        for name in (*choices.names, *choices.watched):
            if name not in names:
                listed = ", ".join(map(repr, names[:30])) + ", …" * (len(names) > 30)
                hint = nearest(name, names[: LIMITS.features]) or self._reading_like(name)
                hint = hint or f"; it has {listed}{_NO_HEADER}"
                raise UsageError(f"the sample has no column {name!r}{hint}")
        if len(names) > LIMITS.features:
            raise UsageError(
                f"the sample has {len(names):,} fields, and init reads up to {LIMITS.features:,}; "
                "write the pipeline by hand, and name the ones that you need"
            )
        rows = self.sample.rows
        return {
            name: Column(name, [row.get(name) for row in rows], values) for name in names if name
        }

    def _reading_like(self, name: str) -> str:
        """A long table's target is a value, in the field that names each reading."""
        fields = [each for each in self.sample.names if not NAME_WORDS.isdisjoint(words(each))]
        return nearest(
            name, sorted({str(r.get(f)) for r in self.sample.rows for f in fields})[:2000]
        )

    def _find_clock(self, free: list[Column], choices: Choices) -> Clock | None:
        clocks = find_clocks(free, self.clocks)
        clock = self._chosen_clock(choices) if choices.time else next(iter(clocks), None)
        others = [column for each in clocks if len(each.columns) < 3 for column in each.columns]
        self.left_out |= {c.name: UNREAD_TIME for c in free if looks_like_time(c)}
        self.left_out |= {column.name: OTHER_TIME for column in others}
        if clock is None:
            return None
        self.left_out = {n: why for n, why in self.left_out.items() if n not in clock.fields}
        if clock.in_doubt:
            formats = (f'"{each}"' if "%" in each else each for each in self.clocks.rivals(clock))
            raise UsageError(
                f"{clock.fields[0]!r} has dates such as {clock.columns[0].example!r}, and none "
                f"shows which part is the day; pass --time-format {' or '.join(formats)}"
            )
        return self.clocks.zoned(clock, self.sample.remarks)

    def _chosen_clock(self, choices: Choices) -> Clock:
        """In the columns that the user named, any number counts as a time."""
        columns = [self.columns[name] for name in choices.time]
        clock = self.clocks.read(columns, strictly=True)
        if clock := clock or self.clocks.read_as(columns, choices.time_format):
            return clock
        fault = self.clocks.faults.get(choices.time[-1], "it has no values")
        raise UsageError(
            f"{', '.join(choices.time)} cannot be read as times ({fault}); "
            "see --time-format and --timezone"
        )

    def _find_key(self, free: list[Column]) -> Column | None:
        copies = {name for name, reason in self.left_out.items() if reason.startswith("a copy")}
        columns = [c for c in free if c.name not in copies and not is_part_of_time(c)]
        if not self.choices.predicts:
            # A state such as `faulty` has a story in time too, and as a key would hide its faults.
            columns = [
                c for c in columns if c.type == "text" or c.distinct > 2 or roles.has_key_name(c)
            ]
        return roles.find_key(columns, self.sample, self.targets[0], self.times)


def _path(name: str, sample: Sample) -> str:
    """A target may be given by the end of its path, if no other path ends so."""
    names = sample.names
    paths = [each for each in names if each.endswith(f".{name}")]
    return paths[0] if len(paths) == 1 and name not in names else name


def _missing_words(columns: dict[str, Column], choices: Choices) -> list[str]:
    """Words such as ERR that keep standing in for a number, and are no other column's value."""
    used = [column for name, column in columns.items() if name not in choices.ignore]
    words = {
        text.lower(): text
        for column in used
        if column.type == "number"
        for text, count in column.strays.most_common(5)
        if count > 1 and len(text) < 30 and not any(map(str.isdigit, text))
    }
    values = Values(choices.missing)
    for column in used:
        if column.name in choices.targets and column.type != "text":
            # The decoder would take "unknown" for a class, as it can be one.
            texts = {cell.strip() for cell in column.cells if isinstance(cell, str)}
            unclear = (
                t for t in texts if values.is_missing(t) and not values.is_missing(t, NO_VALUE)
            )
            words |= {text.lower(): text for text in sorted(unclear)}
    taken = {str(each).lower() for c in used if c.type != "number" for each in c.counts}
    return [text for word, text in words.items() if word not in taken]
