"""Which column is the key, which the id, and which are no use as features."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from headrace.stream.pipeline.infer.column import Column, Floats, Mask
from headrace.stream.pipeline.infer.open_types import open_type
from headrace.stream.pipeline.infer.sample import Sample, is_id_name, words
from headrace.stream.pipeline.infer.target import Target

KEY_WORDS = {
    *("key", "unit", "device", "sensor", "host", "hostname", "station", "machine", "entity"),
    *("serial", "meter", "node", "asset", "vehicle", "user", "customer", "symbol", "patient"),
}
MAX_CANDIDATES = 50


def find_id(columns: Sequence[Column]) -> Column | None:
    named = [column for column in columns if is_id_name(column.name) and column.is_unique]
    return min(named, key=lambda column: len(words(column.name)), default=None)


def find_key(
    columns: Sequence[Column], sample: Sample, target: Target, times: Floats
) -> Column | None:
    """The column that names the things that report. None leaves that to the Kafka key."""
    own = _own_rows(columns, target)
    columns = [each for each in columns if each.type == "text" or each.is_whole]
    if all(sample.keys) and len(set(sample.keys)) < len(sample.keys):
        return next((column for column in columns if column.names == sample.keys), None)
    rows = len(sample.rows)
    repeated = [
        each
        for each in columns
        if any(_repeats(each, filled) for filled in (each.filled, each.filled[own]))
    ]
    if named := [each for each in repeated if has_key_name(each)]:
        return max(named, key=lambda column: column.distinct)
    candidates = [each for each in repeated if _may_be_key(each)][:MAX_CANDIDATES]
    unkeyed = target.last_label_loss([0] * rows)
    losses = {each: target.last_label_loss(each.names) for each in candidates}
    for column in sorted(candidates, key=losses.__getitem__):
        # A key has a story of its own in time. A mere category only shifts the level.
        has_story = losses[column] < 0.8 * target.last_label_loss(column.names, shuffled=True)
        if (has_story and losses[column] < 0.7 * unkeyed) or _tells_times_apart(column, times, own):
            return column
    return None


def _own_rows(columns: Sequence[Column], target: Target) -> Mask:
    """All but the rows of another measurement, which have a field that no labelled row has."""
    own = np.ones(len(target.labels), dtype=bool)
    for column in columns:
        if not column.filled[target.column.filled].any():
            own &= ~column.filled
    return own


def _repeats(column: Column, filled: Mask) -> bool:
    return column.distinct < 0.99 * len(filled) and bool(filled.mean() >= 0.9)


def has_key_name(column: Column) -> bool:
    *before, last = words(column.name)
    if last in ("name", "no", "number") and before:
        return before[-1] in KEY_WORDS
    return is_id_name(column.name) or (last in KEY_WORDS and (column.type == "text" or not before))


def _may_be_key(column: Column) -> bool:
    if not 1 < column.distinct <= len(column.cells) / 3:
        return False
    # Numbers that name things come about equally often; measurements have a few common values.
    counts = list(column.counts.values())
    return column.type == "text" or bool(4 * np.median(counts) >= max(counts))


def _tells_times_apart(column: Column, times: Floats, rows: Mask) -> bool:
    """Whether several rows share each time, and each has its own value in this column."""
    times = times[rows]
    sharing = len(times) / len(np.unique(times))
    if np.isnan(times).all() or sharing < 1 / 0.6:
        return False
    if column.type != "text" and column.distinct > 1.5 * sharing:
        return False
    pairs = set(zip(compress(column.names, rows), times.tolist(), strict=True))
    return len(pairs) >= 0.99 * len(times)


def reason_to_leave_out(column: Column, sample: Sample, targets: Sequence[Target]) -> str | None:
    if column.type == "empty":
        return "no values"
    if open_type(column):
        return None
    if not column.present:
        return "long text or raw bytes"
    # A number that stood still in part of a stream may well move in the rest.
    if column.distinct == 1 and (sample.complete or column.type == "text"):
        return "a constant"
    if _is_row_number(column):
        return "a row number"
    for target in targets:
        if target.is_copy(column):
            return f"a copy of {target.name}"
    if example := column.dressed_number:
        return f"not plain numbers, such as {example!r}"
    if is_id_name(column.name) and column.is_unique:
        return "an identifier"
    if column.type == "text" and column.distinct > max(10, column.present / 2):
        return "text that hardly repeats"
    return None


def _is_row_number(column: Column) -> bool:
    if not column.is_whole or column.distinct < max(3, 0.99 * len(column.cells)):
        return False
    unnamed = words(column.name) in (["column", "1"], ["unnamed", "0"], ["index", "level", "0"])
    return unnamed or float(np.mean(np.diff(column.known) == 1)) >= 0.95


def feature_type(column: Column, sample: Sample) -> str:
    if type_ := open_type(column):
        return type_
    if column.type == "text" or (is_id_name(column.name) and column.is_whole):
        return "category"
    # In part of a stream, 0 and 1 may be the start of a count, and a bool would reject a 2.
    flag = sample.complete and np.array_equal(np.unique(column.known), (0, 1))
    return "bool" if column.type == "bool" or flag else "number"
