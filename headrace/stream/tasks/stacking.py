"""The weights under which the models' errors cancel best."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.optimize import nnls

from headrace.stream.columns import Floats

# While labels are few, chance must not pass for errors that cancel.
CAUTION = 0.1
LARGEST = 1e100


class Stacking:
    """Non-negative least squares, on fading means of the `products` of the models' errors."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.products = np.zeros((len(names), len(names)))

    def add(self, errors: Floats, share: float) -> None:
        """Take models × rows × width, as this share of the means. To abstain is to be worst."""
        sizes = np.nan_to_num(abs(errors).sum(axis=2), nan=-1)
        worst = errors[sizes.argmax(axis=0), np.arange(errors.shape[1])]
        errors = np.nan_to_num(np.where(errors == errors, errors, worst)).clip(-LARGEST, LARGEST)
        products = np.einsum("mrc,nrc->mn", errors, errors) / errors.shape[1]
        self.products += share * (products - self.products)

    def weights(self, concentration: float) -> Floats:
        """They add up to 1, or to 0 before any error. `concentration` is 1 over the labels."""
        if not self.products.any():
            return np.zeros(len(self.names))
        sizes = np.sqrt(self.products.diagonal()) + 1e-150
        caution = (CAUTION * concentration**0.5 + 1e-6) * np.eye(len(sizes))
        root = np.linalg.cholesky(self.products / np.outer(sizes, sizes) + caution)
        merits = sizes.min() / sizes
        weights: Floats = nnls(root.T, np.linalg.solve(root, merits), maxiter=10_000)[0] * merits
        return weights / float(weights.sum())

    def scale(self, name: str, ratio: float) -> None:
        """The model has been replaced by one whose errors are this many times as large."""
        ratios = np.array([ratio if each == name else 1 for each in self.names])
        self.products *= np.outer(ratios, ratios)

    def state(self) -> dict[str, Any]:
        return {"names": self.names, "products": self.products}

    def resume(self, state: dict[str, Any], lost: Collection[str]) -> None:
        """A model that is new, or was `lost`, starts as a copy of the worst."""
        if stored := {name: at for at, name in enumerate(state["names"]) if name not in lost}:
            worst = int(state["products"].diagonal().argmax())
            at = np.array([stored.get(name, worst) for name in self.names], int)
            self.products = state["products"][np.ix_(at, at)]
