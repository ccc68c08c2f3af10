"""Settings that apply to any model, each a model around another."""

import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from headrace.stream.features.layout import Inputs
from headrace.stream.models.model import Context, Model, Opinion, Turn
from headrace.stream.view import Explanation

SHOWN_KEYS = 50


class Wrapper(Model):
    """Subclasses give `adjust`, `learn` or both."""

    kept: ClassVar[tuple[str, ...]] = ("model",)

    def __init__(self, model: Model) -> None:
        self.model = model
        self.form = model.form

    def adjust(self, x: Inputs, opinion: Opinion) -> Opinion:
        return opinion

    def predict(self, x: Inputs) -> Opinion:
        return self.adjust(x, self.model.predict(x))

    def preview(self, x: Inputs) -> Opinion:
        return self.adjust(x, self.model.preview(x))

    def explain(self, context: Context, key: str | None) -> Explanation:
        return self.model.explain(context, key)


class StopAfter(Wrapper):
    kept = ("model", "left")

    def __init__(self, model: Model, updates: int) -> None:
        super().__init__(model)
        self.left = updates

    def foresee(self, turns: Sequence[Turn]) -> None:
        self.model.foresee(turns if self.left else [(x, asks, None) for x, asks, _ in turns])

    def learn(self, x: Inputs, y: Any) -> None:
        if self.left:
            self.left -= 1
            self.model.learn(x, y)


class Change(Wrapper):
    """Learns the label's distance from the latest one that was known at the prediction."""

    def __init__(self, model: Model, task: str) -> None:
        super().__init__(model)
        self.task = task

    def foresee(self, turns: Sequence[Turn]) -> None:
        self.model.foresee([(x, asks, y if self.task in x.last else None) for x, asks, y in turns])

    def adjust(self, x: Inputs, opinion: Opinion) -> Opinion:
        last = x.last.get(self.task)
        return None if opinion is None or last is None else last + opinion

    def learn(self, x: Inputs, y: float) -> None:
        if (last := x.last.get(self.task)) is not None:
            self.model.learn(x, y - last)

    def explain(self, context: Context, key: str | None) -> Explanation:
        inner = super().explain(context, key)
        inner.note = f"Predicts the change from the key's latest label. {inner.note}".strip()
        return inner


class Huber(Wrapper):
    """Learns a label that is far from the prediction as if it were `limit` usual errors away.

    That is Huber's estimate for any regressor: rare jumps stop pulling it off the common case.
    """

    kept = ("model", "usual", "labels")

    def __init__(self, model: Model, limit: float) -> None:
        super().__init__(model)
        self.limit = limit
        self.usual, self.labels = 0.0, 0

    def foresee(self, turns: Sequence[Turn]) -> None:
        self.model.foresee([(x, asks or y is not None, y) for x, asks, y in turns])

    def learn(self, x: Inputs, y: float) -> None:
        if (guess := self.model.predict(x)) is not None:
            self.labels += 1
            self.usual += (abs(y - guess) - self.usual) / min(self.labels, 100)
            reach = self.limit * self.usual
            y = min(max(y, guess - reach), guess + reach)
        self.model.learn(x, y)


class PerKey(Model):
    """A model for each of at most `limit` keys.

    At the limit, a new key takes the place of the idlest only if that one has missed 10 × `limit`
    labels. Otherwise keys that come in turn would evict one another, and none would learn.
    """

    def __init__(self, make: Callable[[], Model], limit: int) -> None:
        self.make, self.limit = make, limit
        self.cold = make()
        self.form = self.cold.form
        self.models: dict[str, Model] = {}
        self.used: OrderedDict[str, int] = OrderedDict()
        self.labels = 0

    def foresee(self, turns: Sequence[Turn]) -> None:
        by_key = defaultdict(list)
        for turn in turns:
            by_key[turn[0].key].append(turn)
        for key in by_key.keys() & self.models.keys():
            self.models[key].foresee(by_key[key])

    def predict(self, x: Inputs) -> Opinion:
        return self.models.get(x.key, self.cold).predict(x)

    def preview(self, x: Inputs) -> Opinion:
        return self.models.get(x.key, self.cold).preview(x)

    def learn(self, x: Inputs, y: Any) -> None:
        self.labels += 1
        model = self.models.get(x.key)
        if model is None:
            while len(self.models) >= self.limit:
                idlest = next(iter(self.used))
                if self.labels - self.used[idlest] <= 10 * self.limit:
                    return
                del self.models[idlest], self.used[idlest]
            model = self.models[x.key] = self.make()
        self.used[x.key] = self.labels
        self.used.move_to_end(x.key)
        model.learn(x, y)

    def explain(self, context: Context, key: str | None) -> Explanation:
        if key is not None:
            return self.models.get(key, self.cold).explain(context, key)
        latest = sorted(itertools.islice(reversed(self.used), SHOWN_KEYS))
        each = [self.models[name].explain(context, name) for name in latest]
        if len(self.models) == 1:
            return each[0]
        levels = {name: level for one in each for name, level in one.levels.items()}
        return Explanation(
            levels=levels, note=f"Each of {len(self.models)} keys has its own model."
        )

    def state(self) -> dict[str, Any]:
        models = [(key, used, self.models[key].state()) for key, used in self.used.items()]
        return {"labels": self.labels, "models": models}

    def restore(self, state: dict[str, Any]) -> None:
        self.labels, self.models, self.used = state["labels"], {}, OrderedDict()
        for key, used, learned in state["models"]:
            self.used[key], self.models[key] = used, self.make()
            self.models[key].restore(learned)
