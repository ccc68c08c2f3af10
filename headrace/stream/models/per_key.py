"""A model for each key."""

import itertools
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Container
from typing import Any, Self

import numpy as np

from headrace.stream.health import LATELY
from headrace.stream.models.model import Context, Model, Result, Rows, abstentions
from headrace.stream.models.recoded import Codes, Recoded
from headrace.stream.tasks.objective import Objective
from headrace.stream.view import Explanation

SHOWN_KEYS = 50


class PerKey(Model):
    """At most `limit` keys have a model.

    At the limit, a new key takes the place of the idlest only if that one has missed 10 × `limit`
    labels. Otherwise keys that come in turn would evict one another, and none would learn.
    """

    def __init__(self, make: Callable[[], Model], limit: int, objective: Objective) -> None:
        self.make, self.limit, self.objective = make, limit, objective
        self.cold = make()
        self.reads_features = self.cold.reads_features
        self.models: dict[str, Model] = {}
        self.used: OrderedDict[str, int] = OrderedDict()
        self.labels = self.refused = 0

    @property
    def crowded(self) -> bool:
        """Whether a key has lately found no room. `refused` counts the labels up to that one."""
        return self.refused > max(self.labels - LATELY, 0)

    def run(self, rows: Rows) -> Result:
        return self._apart(rows, lambda model: model.run)

    def predict(self, rows: Rows) -> Result:
        return self._apart(rows, lambda model: model.predict)

    def _apart(self, rows: Rows, call: Callable[[Model], Callable[[Rows], Result]]) -> Result:
        groups = defaultdict(list)
        for row, (key, learns) in enumerate(zip(rows.keys(), rows.learn.tolist(), strict=True)):
            groups[self._learner(key) if learns else self.models.get(key)].append(row)
        predictions = abstentions(len(rows), self.objective)
        failures: list[tuple[int, str]] = []
        for model, group in groups.items():
            own = rows.take(index := np.array(group))
            if model is None:
                own.y[:] = np.nan
            predictions[index], failed = call(model)(own) if model else self.cold.predict(own)
            failures += [(group[row], why) for row, why in failed]
        return Result(predictions, failures)

    def _learner(self, key: str) -> Model | None:
        """The model that takes this key's next label, if there is room for one."""
        self.labels += 1
        if key not in self.models:
            while len(self.models) >= self.limit:
                idlest = next(iter(self.used))
                if self.labels - self.used[idlest] <= 10 * self.limit:
                    self.refused = self.labels
                    return None
                del self.models[idlest], self.used[idlest]
            self.models[key] = self.make()
        self.used[key] = self.labels
        self.used.move_to_end(key)
        return self.models[key]

    def retain(self, keys: Container[str]) -> None:
        self.used = OrderedDict((key, used) for key, used in self.used.items() if key in keys)
        self.models = {key: self.models[key] for key in self.used}

    def keep_codes(self, codes: Codes) -> None:
        """The models are about to go to a shard that numbers categories in another way."""
        for key, model in self.models.items():
            if model.reads_features and not isinstance(model, Recoded):
                self.models[key] = Recoded(model, codes)

    def absorb(self, other: Self) -> None:
        """Each key stays as idle as it was. Past the limit, the idlest lose their models."""
        theirs = {key: used + self.labels - other.labels for key, used in other.used.items()}
        latest = sorted((self.used | theirs).items(), key=lambda each: each[1])[-self.limit :]
        if len(latest) < len(self.used) + len(theirs):
            self.refused = self.labels
        models = self.models | other.models
        self.used, self.models = OrderedDict(latest), {key: models[key] for key, _ in latest}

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
        return {"labels": self.labels, "refused": self.refused, "models": models}

    def restore(self, state: dict[str, Any]) -> None:
        self.labels, self.models, self.used = state["labels"], {}, OrderedDict()
        self.refused = state["refused"]
        for key, used, learned in state["models"]:
            model = Recoded(self.make(), {}) if "codes" in learned else self.make()
            self.used[key], self.models[key] = used, model
            self.models[key].restore(learned)
