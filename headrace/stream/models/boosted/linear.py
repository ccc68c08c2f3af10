"""Fitting the linear model that boosting starts from, which lets trees follow a slope."""

import numpy as np
from numba import njit

from headrace.stream.columns import Array, Floats
from headrace.stream.models.boosted.forest import Start
from headrace.stream.models.boosted.loss import Loss

# A value's effect is drawn towards 0 as if it had this many more labels.
PRIOR = 10.0
SWEEPS, PENALTY = 20, 10.0
# The rest is left to the trees, which can tell where a slope does not hold.
SHARE = 0.6


def fit_start(x: Array, categories: int, loss: Loss) -> Start:
    """The last columns are the codes of `categories`. Leaves the start's scores in the loss.

    It descends by coordinates, because the last bits of BLAS depend on its count of threads.
    """
    columns, width = x.shape[1], len(loss.intercept)
    codes = x[:, columns - categories :].astype(np.int64)
    effects = np.zeros((categories, codes.max(initial=0) + 1))
    for effect, column in zip(effects, codes.T, strict=True):
        effect[:] = _effects(column, len(effect), loss.gradients)
    blank = Start(effects, *np.zeros((2, columns)), np.zeros((columns + 1, width)))  # type: ignore[call-arg]
    z = np.ascontiguousarray(blank.extend(x)[:, :columns].T)

    lows = np.quantile(z, 0.001, axis=1, method="higher")
    highs = np.quantile(z, 0.999, axis=1, method="lower")
    z = z.clip(lows[:, None], highs[:, None])
    means, deviations = z.mean(axis=1), np.where(highs > lows, z.std(axis=1), np.inf)
    z = np.vstack([(z - means[:, None]) / deviations[:, None], np.ones(len(x))])
    weights = np.zeros((columns + 1, width))
    for _ in range(SWEEPS):
        _sweep(z, weights, loss.scores, loss.gradients, loss.curvatures)
        loss.update()

    weights *= SHARE
    weights[:-1] /= deviations[:, None]
    weights[-1] += loss.intercept - (weights[:-1] * means[:, None]).sum(axis=0)
    loss.scores[:] = loss.intercept + SHARE * (loss.scores - loss.intercept)
    loss.update()
    return Start(effects, lows, highs, weights)


def _effects(codes: Array, count: int, gradients: Floats) -> Floats:
    """Each code's mean gradient, for the class in which the codes differ most."""
    sums = np.array([np.bincount(codes, each, count) for each in gradients.T])
    means = sums / (np.bincount(codes, minlength=count) + PRIOR)
    return means[(means * sums).sum(axis=1).argmax()]  # type: ignore[no-any-return]


@njit(cache=True, nogil=True)
def _sweep(
    z: Floats, weights: Floats, scores: Floats, gradients: Floats, curvatures: Floats
) -> None:
    for k in range(weights.shape[1]):
        for j in range(len(z)):
            slope, curvature = -PENALTY * weights[j, k], PENALTY
            for row in range(len(scores)):
                slope += z[j, row] * gradients[row, k]
                curvature += z[j, row] * z[j, row] * curvatures[row, k]
            step = slope / curvature
            weights[j, k] += step
            for row in range(len(scores)):
                scores[row, k] += step * z[j, row]
                gradients[row, k] -= step * z[j, row] * curvatures[row, k]
