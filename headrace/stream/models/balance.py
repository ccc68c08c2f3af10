"""Learning as if classes were equally common, and answering at their true rates."""

from typing import Any

import numpy as np
from msgspec.structs import replace
from river.dummy import PriorClassifier
from river.imblearn import RandomOverSampler, RandomUnderSampler

from headrace.stream.models.model import Model, Result, Rows
from headrace.stream.models.wrappers import Inner, Wrapper

SAMPLERS = {"oversample": RandomOverSampler, "undersample": RandomUnderSampler}
# The first rare label after a million common ones must not be learned a million times.
HEAVIEST = 50


class Balanced(Wrapper):
    """`seen` counts the labels of each class, and `taught` their weights or repeats."""

    kept = ("model", "sampler", "seen", "taught")

    def __init__(self, model: Model, method: str) -> None:
        super().__init__(model)
        self.sampler: Any = None
        if method in SAMPLERS:
            # The sampler teaches a tally, from which we read how often to teach the model.
            self.sampler = SAMPLERS[method](PriorClassifier(), desired_dist={}, seed=0)
        self.seen: dict[int, int] = {}
        self.taught: dict[int, float] = {}

    def around(self, inner: Inner, rows: Rows) -> Result:
        weights, odds = np.zeros(len(rows)), []
        for row, y in enumerate(rows.y.tolist()):
            odds.append({c: seen / (self.taught[c] or 1) for c, seen in self.seen.items()})
            if y == y:
                weights[row] = self._weigh(int(y))
        if self.sampler is None:
            chances, failures = inner(replace(rows, weights=weights))
        else:
            repeats = np.maximum(weights, 1).astype(int)
            firsts = repeats.cumsum() - repeats
            sampled = replace(rows, y=np.where(weights, rows.y, np.nan))
            sampled = sampled.take(origins := np.arange(len(rows)).repeat(repeats))
            sampled.predict[:] = False
            sampled.predict[firsts] = rows.predict
            chances, failed = inner(sampled)
            chances, failures = chances[firsts], [(int(origins[row]), why) for row, why in failed]
        # Bayes' rule, from the rates that were taught to the rates that were seen.
        chances = chances * [[each.get(c, 1) for c in range(chances.shape[1])] for each in odds]
        return Result(chances / chances.sum(axis=1, keepdims=True), failures)

    def _weigh(self, y: int) -> float:
        self.seen[y] = self.seen.get(y, 0) + 1
        if self.sampler is None:
            weight = sum(self.seen.values()) / len(self.seen) / self.seen[y]
        else:
            tally = self.sampler.classifier.counts
            before = tally[y]
            self.sampler.desired_dist[y] = 1.0
            self.sampler.learn_one({}, y)
            weight = tally[y] - before
        self.taught[y] = self.taught.get(y, 0) + min(weight, HEAVIEST)
        return min(weight, HEAVIEST)
