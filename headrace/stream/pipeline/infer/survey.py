"""Deciding what each column of a sample is for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headrace.stream.errors import UsageError, nearest
from headrace.stream.events.spelling import DAY_FIRST, MONTH_FIRST
from headrace.stream.events.values import NO_VALUE, Values
from headrace.stream.pipeline.infer import roles
from headrace.stream.pipeline.infer.clock import Clock, chosen_clock, find_clocks
from headrace.stream.pipeline.infer.column import Column
from headrace.stream.pipeline.infer.sample import LIMITS, Sample
from headrace.stream.pipeline.infer.target import Kind, Target

MAX_KEYS_AS_CATEGORY = 50


@dataclass(frozen=True)
class Choices:
    """What the user has said. The rest is found in the sample."""

    targets: Sequence[str]
    ignore: Sequence[str] = ()
    missing: Sequence[str] = ()
    key: str | None = None
    time: str | None = None
    id: str | None = None
    time_format: str | None = None
    kind: Kind | None = None

    def __post_init__(self) -> None:
        if both := set(self.targets) & {*self.ignore, self.key, self.time, self.id}:
            raise UsageError(f"{min(both)!r} is a target, so it can have no other use")

    @property
    def names(self) -> list[str]:
        return [*self.targets, *self.ignore, *filter(None, (self.key, self.time, self.id))]


class Survey:
    """`features` gives each feature's type, and `left_out` the reason for each unused column."""

    def __init__(self, sample: Sample, choices: Choices) -> None:
        self.sample = sample
        self.missing = list(choices.missing)
        self.columns = self._read(choices)
        if found := _missing_words(self.columns, choices):
            self.missing += found
            self.columns = self._read(choices)
        self.targets = [
            Target(self.columns[n], choices.kind) for n in dict.fromkeys(choices.targets)
        ]
        self.left_out = dict.fromkeys(choices.ignore, "ignored")
        free = [column for name, column in self.columns.items() if name not in choices.names]

        self.clock = self._find_clock(free, choices)
        self.times = self.clock.times if self.clock else np.array(sample.times, dtype=np.float64)
        free = [each for each in free if each.name not in self.left_out and each.name != self.time]
        id_ = choices.id or sample.joined_by
        self.id = self.columns[id_] if id_ else roles.find_id(free)
        free = [column for column in free if column is not self.id]
        for column in free:
            if reason := roles.reason_to_leave_out(column, sample, self.targets):
                self.left_out[column.name] = reason
        self.key = self.columns[choices.key] if choices.key else self._find_key(free)
        self.keys = self.key.names if self.key else sample.keys

        usable = [each for each in free if each.name not in self.left_out and each is not self.key]
        self.features = {each.name: roles.feature_type(each, sample) for each in usable}
        if self.key:
            self.left_out.pop(self.key.name, None)
            if self.key.name not in choices.ignore:
                few = 1 < self.key.distinct <= MAX_KEYS_AS_CATEGORY
                self.features |= {self.key.name: "category"} if few else {}

    @property
    def time(self) -> str | None:
        return self.clock.name if self.clock else None

    def _read(self, choices: Choices) -> dict[str, Column]:
        names, values = self.sample.names, Values(self.missing)
        for name in choices.names:
            if name not in names:
                listed = ", ".join(map(repr, names[:30])) + ", …" * (len(names) > 30)
                hint = nearest(name, names[: LIMITS.features]) or f"; it has {listed}"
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

    def _find_clock(self, free: list[Column], choices: Choices) -> Clock | None:
        values = Values(self.missing)
        clocks = find_clocks(free, choices.time_format, values)
        if choices.time:
            clocks.insert(0, chosen_clock(self.columns[choices.time], choices.time_format, values))
        self.left_out |= {clock.name: "another time" for clock in clocks[1:]}
        if clocks and clocks[0].doubt and not choices.time_format:
            raise UsageError(
                f"{clocks[0].name!r} has dates such as {clocks[0].doubt!r}, and none shows which "
                f"part is the day; pass --time-format {DAY_FIRST}, {MONTH_FIRST} or a pattern"
            )
        return clocks[0] if clocks else None

    def _find_key(self, free: list[Column]) -> Column | None:
        copies = {name for name, reason in self.left_out.items() if reason.startswith("a copy")}
        columns = [column for column in free if column.name not in copies]
        return roles.find_key(columns, self.sample, self.targets[0], self.times)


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
