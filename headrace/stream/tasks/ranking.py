"""Recent losses, and whether a lead is more than noise."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.pipeline.models import BLEND

# A model whose loss is a tenth higher gets about a third of the weight in the blend.
SHARPNESS = 12
# However errors overlap, the memory is worth so many independent ones.
SPANS = 30


class Ranking:
    """Fading means of the models' losses, and their fading covariance.

    The memory is `window` labels, and less while labels are few, so that a cold start fades soon.
    `luck` is a difference in total loss that means nothing, however steady the losses are.
    """

    def __init__(self, names: Sequence[str], window: int, luck: float) -> None:
        self.names, self.window, self.luck = list(names), window, luck
        self.losses = np.zeros(len(names))
        self.products = np.zeros((len(names), len(names)))
        self.labels = 0
        # The sum of the squared weights in the means: one over their effective sample size.
        self.concentration = 1.0

    def add(self, losses: Floats, span: int) -> float:
        """Take labels × models. Gives their share of the means. For `span`, see `Overlap`."""
        count = len(losses)
        self.labels += count
        memory = min(max(self.window, SPANS * span), 10 * span + self.labels / 3)
        share = max(count / self.labels, 1 - (1 - 1 / memory) ** count)
        # Only differences matter, and an absurd label would drown them in its square.
        centred = losses - losses[:, :1]
        self.losses += share * (losses.sum(axis=0) / count - self.losses)
        self.products += share * (np.einsum("ij,ik->jk", centred, centred) / count - self.products)
        self.concentration = (1 - share) ** 2 * self.concentration + share**2 / count
        return share

    def order(self, champion: int, span: int) -> list[int]:
        """Best first, except that the champion stays first until a model leads it by a
        standard error of their paired difference."""
        order: list[int] = np.argsort(self.losses, kind="stable").tolist()
        concentration, blend = min(self.concentration * span, 1), len(self.names) - 1
        # The less the labels tell, the more proof a single model needs, and the less the blend
        # does: it is never far behind whichever model turns out best. Where errors overlap, it
        # therefore takes over from a champion that does not lead it by half a standard error.
        if self.names[blend] == BLEND:
            doubtful = span > 1 and not self._beats(champion, blend, concentration / 4)
            if doubtful or self._beats(blend, champion, concentration):
                champion = blend
        first = next((n for n in order if self._beats(n, champion, concentration)), champion)
        if self.names[blend] == BLEND and first != champion:
            first = first if self._beats(first, blend, concentration) else blend
        return [first, *(index for index in order if index != first)]

    def _beats(self, one: int, other: int, concentration: float) -> bool:
        gain = self.losses[other] - self.losses[one]
        if gain <= 0:
            return False
        square = (
            self.products[one, one] + self.products[other, other] - 2 * self.products[one, other]
        )
        variance = max(square - gain**2, 0) * concentration
        return bool(gain > math.hypot(math.sqrt(variance), self.luck * concentration))

    def weights(self, count: int) -> Floats:
        """The first `count` models' weights in the blend, by their losses alone."""
        losses = self.losses[:count] + 1e-300
        weights: Floats = np.maximum((losses.min() / losses) ** SHARPNESS, 1e-200)
        return weights

    def credit(self, name: str, gain: float) -> float:
        """The model has been replaced by one whose loss is lower by `gain`. Gives their ratio."""
        before = self.losses[index := self.names.index(name)]
        self.losses[index] = max(before - gain, self.losses.min())
        return float(self.losses[index] / before) if before else 1.0

    def forget(self) -> None:
        """After a drift, the past says little."""
        self.labels = min(self.labels, 16)

    def state(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("names", "losses", "products", "labels", "concentration")
        }

    def resume(self, state: dict[str, Any], lost: Collection[str]) -> None:
        """A model that is new, or was `lost`, starts level with the worst."""
        stored = {name: index for index, name in enumerate(state["names"]) if name not in lost}
        worst = int(np.argmax(state["losses"]))
        at = [stored.get(name, worst) for name in self.names]
        self.losses, self.products = state["losses"][at], state["products"][np.ix_(at, at)]
        self.labels, self.concentration = state["labels"], state["concentration"]
