"""Making a model's probabilities come true as often as they say."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numba import njit
from scipy.optimize import isotonic_regression
from scipy.special import expit

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

# Bins of probability, ever wider in the log of the odds, and the middle of each.
EDGES = expit(1.5 * np.sinh(np.arange(-9.5, 10) * 0.3))
MIDDLES = np.array([0, *expit(1.5 * np.sinh(np.arange(-9, 10) * 0.3)), 1])
# Each bin starts with so many labels that bear the model out, but for a share that fall anywhere.
TRUST, DOUBT = 20, 0.02
# This much of the model's own probability stays, so that no two of them become equal.
OWN = 0.001
# The lead in probability that overrules the model's own likeliest class.
CLEAR = 0.2


class Calibration(Stateful):
    """Isotonic regression, for each model and each class against the rest, on binned labels.

    `tallies` has by model, class and bin the fading sums of labels, of the probabilities that
    were given, and of the labels that were of the class.
    """

    kept = ("tallies",)

    def __init__(self, models: Sequence[str], memory: int) -> None:
        self.models, self.memory = list(models), memory
        self.tallies = np.zeros((len(models), 3, 0, len(MIDDLES)))
        self._curves: dict[tuple[str, int], Floats] = {}

    def add(self, predictions: Floats, labels: Floats, span: int = 1) -> None:
        """Take models × rows × classes, as they were predicted before these labels came.

        Labels that overlap, by this `span`, count for less: one spell must not overrule a model.
        """
        self.tallies = self._widened(predictions.shape[2]) * (1 - 1 / self.memory) ** len(labels)
        _tally(self.tallies, predictions, labels, EDGES, span**-0.5)
        self._curves = {}

    def apply(self, model: str, predictions: Floats, keep_choice: bool) -> Floats:
        """Neither 0 nor 1. With `keep_choice`, a close call between classes stays the model's."""
        if (curves := self._curves.get(key := (model, predictions.shape[1]))) is None:
            curves = self._curves[key] = self._fit(*key)
        return _apply(curves, predictions, keep_choice)

    def forget(self, models: Collection[str]) -> None:
        self.tallies[[name in models for name in self.models]] = 0
        self._curves = {}

    def state(self) -> dict[str, Any]:
        return {"tallies": dict(zip(self.models, self.tallies, strict=True))}

    def restore(self, state: dict[str, Any]) -> None:
        stored = state["tallies"]
        cold = np.zeros_like(next(iter(stored.values()), self.tallies[0]))
        self.tallies = np.array([stored.get(name, cold) for name in self.models])
        self._curves = {}

    def _widened(self, classes: int) -> Floats:
        more = classes - self.tallies.shape[2]
        return (
            np.pad(self.tallies, [(0, 0), (0, 0), (0, more), (0, 0)]) if more > 0 else self.tallies
        )

    def _fit(self, model: str, classes: int) -> Floats:
        """By class, what is said in each bin, and what comes true."""
        labels, said, true = self._widened(classes)[self.models.index(model)]
        weights = labels + TRUST
        prior = (1 - DOUBT) * MIDDLES + DOUBT / max(classes, 2)
        curves: Floats = np.array([said + TRUST * MIDDLES, true + TRUST * prior]) / weights
        # Each class is lifted clear of the one before, so that one call fits them all.
        lifts = np.arange(classes)[:, None]
        rising = isotonic_regression((curves[1] + lifts).ravel(), weights=weights.ravel()).x
        curves[1] = rising.reshape(weights.shape) - lifts
        return curves


@njit(cache=True)
def _tally(
    tallies: Floats, predictions: Floats, labels: Floats, edges: Floats, worth: float
) -> None:
    for model in range(len(predictions)):
        for row in range(len(labels)):
            for class_, said in enumerate(predictions[model, row]):
                if said == said:
                    bin_ = np.searchsorted(edges, said)
                    tallies[model, 0, class_, bin_] += worth
                    tallies[model, 1, class_, bin_] += worth * said
                    tallies[model, 2, class_, bin_] += worth * (labels[row] == class_)


@njit(cache=True)
def _apply(curves: Floats, predictions: Floats, keep_choice: bool) -> Floats:
    shares, classes = np.empty_like(predictions), len(curves[0])
    for row in range(len(shares)):
        total, chosen, best = 0.0, 0, 0
        for class_ in range(classes):
            said, x, y = predictions[row, class_], curves[0, class_], curves[1, class_]
            at = min(max(int(np.searchsorted(x, said)), 1), len(x) - 1)
            part = min(max((said - x[at - 1]) / (x[at] - x[at - 1]), 0), 1)
            shares[row, class_] = (1 - OWN) * (y[at - 1] + part * (y[at] - y[at - 1])) + OWN * said
            total += shares[row, class_]
            chosen = class_ if said > predictions[row, chosen] else chosen
            best = class_ if shares[row, class_] > shares[row, best] else best
        # While only one class is known, what it lacks is the chance of another.
        for class_ in range(classes if classes > 1 else 0):
            shares[row, class_] /= total
        if keep_choice and chosen != best and shares[row, best] - shares[row, chosen] < CLEAR:
            own = shares[row]
            rivals = own >= own[chosen]
            own[rivals] = own[rivals].mean() - 1e-6
            own[chosen] += 1e-6 * rivals.sum()
    return shares
