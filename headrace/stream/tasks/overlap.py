"""How many labels in a row tell no more than one."""

import numpy as np

from headrace.stream.columns import Array, Floats
from headrace.stream.stateful import Stateful

MEMORY = 2000
# A correlation below this may be chance.
CHANCE = 0.1


class Overlap(Stateful):
    """Predictions that are made before one another's labels come tend to be wrong together.

    `lag` is how many labels come between a prediction and its own. `products` over `squares` is
    the correlation of a key's successive errors. Both are means over the latest `labels`.
    """

    kept = ("labels", "lag", "products", "squares")

    def __init__(self) -> None:
        self.labels = 0
        self.lag = self.products = self.squares = 0.0

    @property
    def span(self) -> int:
        """The labels that count as one: 1 if they come at once, or if errors are independent."""
        correlation = self.products / self.squares if self.squares else 0.0
        return 1 + int(self.lag * max(correlation - CHANCE, 0) / (1 - CHANCE))

    def add(self, seen: Floats, keys: Array, errors: Floats) -> None:
        """Take a review's labels. Each was predicted when `seen` labels had been reviewed."""
        count, lags = len(errors), float(np.nansum(self.labels - seen))
        self.labels += count
        share = count / min(self.labels, MEMORY)
        self.lag += share * (lags / count - self.lag)
        if lags and (deviation := errors.std()):
            # Each review has its own mean and unit, so that a drift is not taken for dependence.
            scores = (errors[np.argsort(keys, kind="stable")] - errors.mean()) / deviation
            self.products += share * (float(scores[1:] @ scores[:-1]) / count - self.products)
            self.squares += share * (1 - self.squares)


class Blocks(Stateful):
    """Turns a series into the means of its blocks, which are nearer to independent."""

    kept = ("total", "count")

    def __init__(self) -> None:
        self.total, self.count = 0.0, 0

    def means(self, values: Floats, size: int) -> Floats:
        """Those of the blocks that these values complete."""
        if size <= 1 and not self.count:
            return values
        means = []
        for value in values.tolist():
            self.total, self.count = self.total + value, self.count + 1
            if self.count >= size:
                means.append(self.total / self.count)
                self.total, self.count = 0.0, 0
        return np.array(means)
