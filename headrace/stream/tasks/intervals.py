"""How far a label may be from its prediction, for each key and hour of the day."""

import math
from collections.abc import Container

import numpy as np

from headrace.stream.columns import Array, Columns, Floats, Integers, Mask
from headrace.stream.stateful import Stateful
from headrace.stream.store import Store

HOURS = 24
SCORES, RECENT = 5000, 1000
# The labels over which a key's size, and the shape of one of its hours, fade.
SIZE_MEMORY, SHAPE_MEMORY = 1000, 100
# The labels that a key needs for a size of its own.
FEWEST = 4
# An hour of hourly readings has one label a day, so its shape also follows the hours beside it.
# It starts from, and remembers, this many times as many of those.
BESIDE = 4
# One wild label counts as so many usual errors.
WILD = 20
# Once a key has had so many labels, no radius is more than so many times its fading peak error.
SETTLED, PEAK = 100, 2.0
# A miss moves the logarithm of a radius by `PULL` over its hour's labels, within these `STEPS`.
PULL, STEPS, REACH = 100, (0.04, 0.3), 3.0
# Labels that were under way together all answer one radius, so they share the steps of so many.
TOGETHER = 24
# Where errors overlap they miss together, so an hour that has had few rounds saves some misses.
RESERVE = 0.25


class Intervals(Stateful):
    """Adaptive conformal radii: a scale, times a quantile of recent errors over their scales.

    A scale is the key's mean error, its `size`, times the `shape` of its hour. Each miss widens
    that key's hour by its `correction`, and each hit narrows it, which holds every one of them to
    the coverage. A new key takes its size from the `recent` errors of predictions as large as its.
    """

    kept = ("keys", "scores", "quantile", "recent")

    def __init__(self, coverage: float) -> None:
        self.coverage = coverage
        self.keys = Store()
        self.scores, self.recent = np.empty(0), np.empty((0, 2))
        self.quantile = math.nan

    def radii(self, keys: Array, times: Floats, predictions: Floats) -> tuple[Floats, Floats]:
        """Each prediction's radius, or NaN at first; and how many labels its hour has had."""
        scales, corrections, counts, peaks = self._lookup(keys, _hours(times), predictions)
        radii = self.quantile * scales * np.exp(corrections)
        return np.minimum(radii, np.where(peaks, PEAK * peaks, np.inf)), counts

    def review(
        self, keys: Array, times: Floats, predictions: Floats, errors: Floats, misses: Floats,
        counts: Floats, span: int,
    ) -> None:  # fmt: skip
        """Learn from labels. `misses` are 1, 0 or NaN, and `counts` are those that `radii` gave."""
        hours = _hours(times)
        scales = self._lookup(keys, hours, predictions)[0]
        self._rank(errors[told := (errors > 0) & (scales > 0)] / scales[told], span)
        latest = np.column_stack([abs(predictions), errors])
        self.recent = np.vstack([self.recent, latest])[-RECENT:]

        if new := [key for key in dict.fromkeys(keys.tolist()) if key not in self.keys.places]:
            self.keys.put(new, _cold(len(new)))
        places, table = self.keys.find(keys.tolist()), self.keys.columns
        before = np.where(table["labels"][places] >= FEWEST, table["size"][places], 0)
        errors = np.where(before, np.minimum(errors, WILD * np.maximum(before, scales)), errors)
        np.add.at(table["labels"], places, 1)
        _fade(table["size"], table["labels"], places, errors, 0, SIZE_MEMORY)
        np.multiply.at(table["peak"], places, 1 - 1 / SIZE_MEMORY)
        np.maximum.at(table["peak"], places, errors)
        sizes = table["size"][places]
        shares = np.divide(errors, sizes, out=np.ones(len(keys)), where=sizes > 0)
        cells = places * HOURS + hours
        shape, count, correction = (table[n].ravel() for n in ("shape", "count", "correction"))
        np.add.at(count, cells, 1)
        _fade(shape, count, cells, shares, 1, SHAPE_MEMORY)
        for beside in (hours - 1) % HOURS, (hours + 1) % HOURS:
            _fade(shape, count, places * HOURS + beside, shares, BESIDE, BESIDE * SHAPE_MEMORY)
        together = np.fmax(count[cells] - counts, 1)
        steps = np.clip(PULL / count[cells], *STEPS) * np.minimum(TOGETHER / together, 1)
        reserve = np.minimum(2 * together / count[cells], RESERVE) if span > 1 else 0
        allowed = (1 - self.coverage) * (1 - reserve)
        np.add.at(correction, cells, np.nan_to_num(steps * (misses - allowed)))
        correction[cells] = correction[cells].clip(-REACH, REACH)

    def retain(self, keys: Container[str]) -> None:
        self.keys.drop([key for key in self.keys.places if key not in keys])

    def absorb(self, other: "Intervals") -> None:
        if keys := [key for key in other.keys.places if key not in self.keys.places]:
            self.keys.put(keys, other.keys.get(keys))

    def _lookup(self, keys: Array, hours: Integers, predictions: Floats) -> Floats:
        """Four rows: scales, corrections, counts, and peaks or 0."""
        found, table = np.zeros((4, len(keys))), self.keys.columns
        places = np.array([self.keys.places.get(key, -1) for key in keys.tolist()], int)
        new: Mask = places < 0
        if not new.all():
            cell = places, hours
            found[:3] = table["shape"][cell], table["correction"][cell], table["count"][cell]
            found[0] *= table["size"][places]
            found[3] = table["peak"][places] * (table["labels"][places] >= SETTLED)
            found[:, new] = 0
            new |= table["labels"][places] < FEWEST
        if new.any():
            found[0, new] = self._sizes(abs(predictions[new]))
        return found

    def _sizes(self, magnitudes: Floats) -> Floats:
        """Between the mean errors of recent predictions, in groups by magnitude."""
        if not len(self.recent):
            return magnitudes + np.nan
        recent = self.recent[self.recent[:, 0].argsort(kind="stable")]
        starts = np.arange(0, max(len(recent) - 24, 1), 25)
        means = np.add.reduceat(recent, starts) / np.diff(starts, append=len(recent))[:, None]
        beyond = np.maximum(magnitudes / (recent[-1, 0] or np.inf), 1)
        return np.interp(magnitudes, *means.T) * beyond

    def _rank(self, scores: Floats, span: int) -> None:
        """Scores that overlap are worth fewer, and the safe rank rises with its standard error."""
        self.scores = np.concatenate([self.scores, scores])[-SCORES:]
        count = len(self.scores)
        if self.coverage * (count + 1) <= count or count == SCORES:
            rank = min(math.ceil(self.coverage * (count + math.sqrt(span))), count)
            self.quantile = float(np.partition(self.scores, rank - 1)[rank - 1])


def _hours(times: Floats) -> Integers:
    """Events with no time share the first."""
    return (np.nan_to_num(times) // 3600 % HOURS).astype(np.int64)


def _cold(keys: int) -> Columns:
    return {
        "size": np.zeros(keys),
        "peak": np.zeros(keys),
        "labels": np.zeros(keys, np.int64),
        "shape": np.ones((keys, HOURS), np.float32),
        "count": np.zeros((keys, HOURS), np.uint32),
        "correction": np.zeros((keys, HOURS), np.float32),
    }


def _fade(means: Array, counts: Array, at: Integers, values: Floats, start: int, most: int) -> None:
    """Add values to the means `at` their places. Each is of its count of values, and `start`."""
    places, owners, added = np.unique(at, return_inverse=True, return_counts=True)
    share = np.maximum(
        added / np.maximum(counts[places] + start, added), 1 - (1 - 1 / most) ** added
    )
    means[places] += share * (np.bincount(owners, values) / added - means[places])
