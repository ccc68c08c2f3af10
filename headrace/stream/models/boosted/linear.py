"""Fitting the linear model that boosting starts from, which lets trees follow a slope."""

import numpy as np
from numba import njit

from headrace.stream.columns import Array, Floats
from headrace.stream.models.boosted.forest import Start
from headrace.stream.models.boosted.loss import Loss

# A value's effect is drawn towards 0 as if it had this many more labels.
PRIOR = 10.0
STEPS, SWEEPS, PENALTY = 4, 300, 10.0
# It reads at most this many columns, and one step moves no class's score further than LONGEST.
COLUMNS, LONGEST = 64, 2.0
# The rest is left to the trees, which can tell where a slope does not hold.
SHARE = 0.5


def fit_start(x: Array, categories: int, loss: Loss) -> Start:
    """The last columns are the codes of `categories`. Leaves the start's scores in the loss.

    Nothing here calls BLAS, whose last bits can depend on its count of threads.
    """
    columns, width = x.shape[1], len(loss.intercept)
    codes = x[:, columns - categories :].astype(np.int64)
    effects = np.zeros((categories, codes.max(initial=0) + 1))
    for effect, column in zip(effects, codes.T, strict=True):
        effect[:] = _effects(column, len(effect), loss.gradients)
    blank = Start(effects, *np.zeros((2, columns)), np.zeros((columns + 1, width)))  # type: ignore[call-arg]
    z = blank.extend(x)[:, :columns]

    ordered, tail = np.sort(z.T), len(x) // 1000
    lows, highs = ordered[:, tail].copy(), ordered[:, -1 - tail].copy()
    z = z.clip(lows, highs)
    means, deviations = z.mean(axis=0), np.where(highs > lows, z.std(axis=0), np.inf)
    z = np.column_stack([(z - means) / deviations, np.ones(len(x))])
    promise = abs(np.einsum("ij,ik->jk", z[:, :-1], loss.gradients)).max(axis=1)
    used = [*np.sort(np.argsort(-promise, kind="stable")[:COLUMNS]), columns]
    weights = np.zeros((columns + 1, width))
    weights[used] = SHARE * _newton(np.ascontiguousarray(z[:, used]), loss)

    weights[:-1] /= deviations[:, None]
    weights[-1] += loss.intercept - (weights[:-1] * means[:, None]).sum(axis=0)
    loss.scores[:] = loss.intercept + SHARE * (loss.scores - loss.intercept)
    loss.update()
    return Start(effects, lows, highs, weights)


def _newton(z: Floats, loss: Loss) -> Floats:
    weights = np.zeros((z.shape[1], len(loss.intercept)))
    for _ in range(STEPS):
        step = _step(z, weights, loss.gradients, loss.curvatures)
        moves = np.einsum("ij,kj->ik", z, step.T.copy())
        # The log loss is nearly flat where a class is rare, so a whole step would overshoot.
        share = 1.0 if loss.huber else LONGEST / max(abs(moves).max(), LONGEST)
        weights += share * step
        loss.scores += share * moves
        loss.update()
    return weights


def _effects(codes: Array, count: int, gradients: Floats) -> Floats:
    """Each code's mean gradient, for the class in which the codes differ most."""
    sums = np.array([np.bincount(codes, each, count) for each in gradients.T])
    means = sums / (np.bincount(codes, minlength=count) + PRIOR)
    return means[(means * sums).sum(axis=1).argmax()]  # type: ignore[no-any-return]


@njit(cache=True, nogil=True)
def _step(z: Floats, weights: Floats, gradients: Floats, curvatures: Floats) -> Floats:
    """Solves Newton's equations by Gauss and Seidel. The classes share their highest curvature."""
    columns, width = weights.shape
    hessian, slopes = PENALTY * np.eye(columns), (-PENALTY * weights).T.copy()
    for row in range(len(z)):
        point, curvature = z[row], curvatures[row].max()
        for i in range(columns):
            factor, line = curvature * point[i], hessian[i]
            for j in range(columns):
                line[j] += factor * point[j]
        for k in range(width):
            for j in range(columns):
                slopes[k, j] += gradients[row, k] * point[j]
    step = np.zeros((columns, width))
    for k in range(width):
        for _ in range(SWEEPS):
            for i in range(columns):
                change = slopes[k, i] / hessian[i, i]
                step[i, k] += change
                for j in range(columns):
                    slopes[k, j] -= change * hessian[i, j]
    return step
