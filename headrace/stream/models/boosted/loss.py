"""The loss that a refit lowers: Huber's for a number, and the log loss for classes."""

import numpy as np
from numba import njit

from headrace.stream.columns import Floats
from headrace.stream.models.boosted.forest import soften

# In the usual error, none counts for more than this many of it.
WILD = 20.0
TINY = 1e-30


class Loss:
    """The `scores` of some rows, and for each the `gradients` and `curvatures` of Newton's step.

    A regression has a `huber`, and its errors count up to that many `usual` errors.
    """

    def __init__(self, y: Floats, width: int, huber: float) -> None:
        self.y, self.huber, self.usual = y, huber, 0.0
        if huber:
            self.intercept = np.median(y, keepdims=True)
            errors = np.abs(y - self.intercept)
            ceiling = np.quantile(errors, 0.99, method="lower") or np.inf
            self.usual = max(float(np.minimum(errors, ceiling).mean()), TINY)
        else:
            shares = (np.bincount(y.astype(int), minlength=width) + 1) / (len(y) + width)
            self.intercept = np.log(shares / shares.max())
        self.scores = np.tile(self.intercept, (len(y), 1))
        self.gradients, self.curvatures = np.empty((2, *self.scores.shape))
        self.update()

    @property
    def reach(self) -> float:
        return self.huber * self.usual

    def update(self) -> None:
        """Call when the scores have changed."""
        if self.huber:
            self.usual = _huber(
                self.y, self.scores, self.huber, self.usual, self.gradients, self.curvatures
            )
        else:
            _log_loss(self.y, self.scores, self.gradients, self.curvatures)


@njit(cache=True, nogil=True)
def _huber(
    y: Floats, scores: Floats, huber: float, usual: float, gradients: Floats, curvatures: Floats
) -> float:
    total = 0.0
    for row in range(len(y)):
        total += min(abs(y[row] - scores[row, 0]), WILD * usual)
    usual = max(total / len(y), TINY)
    for row in range(len(y)):
        error = y[row] - scores[row, 0]
        curvatures[row, 0] = 1 / max(abs(error) / (huber * usual), 1.0)
        gradients[row, 0] = error * curvatures[row, 0]
    return usual


@njit(cache=True, nogil=True)
def _log_loss(y: Floats, scores: Floats, gradients: Floats, curvatures: Floats) -> None:
    for row in range(len(y)):
        soften(scores, row, gradients)
        for k in range(scores.shape[1]):
            chance = gradients[row, k]
            gradients[row, k] = (y[row] == k) - chance
            # Every class's score steps at once, so each must go only half of the way.
            curvatures[row, k] = 2 * chance * (1 - chance)
