"""Noticing that a task's error has risen."""

import numpy as np
from river.drift import ADWIN

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.overlap import Blocks

WARM_UP = 96
FEWEST = 10
RECENT = 128
# One wild label must not pass for a drift.
CEILING = 4.0
# ADWIN finds any change in the end. Only a rise by this factor is worth an alarm.
RISE = 1.15
# Errors that have risen by this factor should not wait for their review.
JUMP = 1.5


class ErrorDrift(Stateful):
    """river's ADWIN on the served error, in units of the usual error.

    Errors that overlap count as one label, with their mean.
    """

    kept = ("detector", "usual", "recent", "labels", "blocks")

    def __init__(self) -> None:
        self.detector = ADWIN(delta=1e-4, clock=8)
        self.usual = self.recent = 0.0
        self.labels, self.blocks = 0, Blocks()

    def jumped(self, errors: Floats) -> list[bool]:
        """Whether each row of errors looks like a sudden drift. Changes nothing."""
        totals = np.minimum(errors, CEILING * self.usual).sum(axis=1).tolist()
        return [total / errors.shape[1] > JUMP * self.usual for total in totals]

    def risen(self, errors: Floats, span: int) -> bool:
        """Take the errors since the last review. Gives whether they raise an alarm."""
        errors = self.blocks.means(errors, span)
        if not (count := len(errors)):
            return False
        watched = self.labels - max(WARM_UP // span, FEWEST)
        self.labels += count
        if watched >= 0:
            unit, before = self.usual + 1e-300, self.detector.estimation
            shares = (np.minimum(errors, CEILING * unit) / unit).tolist()
            self.recent += (
                count
                / max(min(watched + count, max(RECENT // span, FEWEST)), count)
                * (sum(shares) / count - self.recent)
            )
            # Below ADWIN's own `update`, which would empty the window at a fall of the error, and
            # so miss a rise that follows.
            window = self.detector._helper  # noqa: SLF001
            if any([*map(window.update, shares)]) and self.recent > RISE * before:
                self.detector, self.labels = self.detector.clone(), 0
                return True
        self.usual += (float(errors.sum()) - count * self.usual) / min(self.labels, 5000)
        return False
