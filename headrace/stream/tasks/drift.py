"""Noticing that a task's error has risen."""

from river.drift import ADWIN

from headrace.stream.stateful import Stateful

STRIDE = 8
WARM_UP = 96
RECENT = 128
# One wild label must not pass for a drift.
CEILING = 4.0
# ADWIN finds any change in the end. Only a rise by this factor is worth an alarm.
RISE = 1.15


class ErrorDrift(Stateful):
    """river's ADWIN on the served error, in units of the usual error, a STRIDE at a time."""

    kept = ("detector", "errors", "usual", "recent", "labels")

    def __init__(self) -> None:
        self.detector = ADWIN(delta=1e-4, clock=STRIDE)
        self.errors: list[float] = []
        self.usual = self.recent = 0.0
        self.labels = 0

    def watch(self, errors: list[float]) -> int | None:
        """Take these errors up to an alarm. Returns how many that was, or None without one."""
        held, errors, self.errors = len(self.errors), self.errors + errors, []
        for end in range(STRIDE, len(errors) + 1, STRIDE):
            if self._risen(errors[end - STRIDE : end]):
                return end - held
        self.errors = errors[len(errors) - len(errors) % STRIDE :]
        return None

    def _risen(self, errors: list[float]) -> bool:
        self.labels += STRIDE
        mean = sum(errors) / STRIDE
        if self.labels > WARM_UP:
            # Below ADWIN's own `update`, which would empty the window at a fall of the error, and
            # so miss a rise that follows.
            window, unit = self.detector._helper, self.usual + 1e-300
            before = self.detector.estimation
            most = CEILING * unit
            shares = [error / unit if error < most else CEILING for error in errors]
            self.recent += (
                STRIDE / min(self.labels - WARM_UP, RECENT) * (sum(shares) / STRIDE - self.recent)
            )
            if any([*map(window.update, shares)]) and self.recent > RISE * before:
                self.detector, self.labels = self.detector.clone(), 0
                return True
        self.usual += STRIDE / min(self.labels, 5000) * (mean - self.usual)
        return False
