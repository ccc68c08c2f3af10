"""Exponential smoothing."""

import itertools
from collections.abc import Container

from headrace.stream.models.adapter import Adapter
from headrace.stream.models.model import Context, Model, Rows
from headrace.stream.models.per_key import SHOWN_KEYS
from headrace.stream.pipeline.base import Share
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.stateful import Stateful
from headrace.stream.view import Explanation


class SmoothingSpec(ModelSpec):
    family, adjustable = "regression", {"initial", "rate"}
    per_key: bool = True
    initial: float | None = None
    rate: Share = 0.1

    @property
    def keeps_keys_apart(self) -> bool:
        return self.per_key and not self.huber and not self.stop_after

    def build(self, context: Context) -> Model:
        return Smoothing(self, context)


class Levels(Stateful):
    """Predicts a key's level b, then sets b ← (1 − rate)·b + rate·y."""

    kept = ("levels",)

    def __init__(self, initial: float | None, rate: float) -> None:
        self.initial, self.rate = initial, rate
        self.levels: dict[str, float] = {}

    def predict_one(self, key: str) -> float | None:
        return self.levels.get(key, self.initial)

    def learn_one(self, key: str, y: float) -> None:
        level = self.levels.get(key, self.initial)
        self.levels[key] = y if level is None else (1 - self.rate) * level + self.rate * y


class Smoothing(Adapter):
    reads_features = False

    def __init__(self, spec: SmoothingSpec, context: Context) -> None:
        super().__init__(Levels(spec.initial, spec.rate), spec, context)
        self.learned, self.keyed = True, spec.keeps_keys_apart

    def inputs(self, rows: Rows) -> list[str]:
        return rows.keys() if self.keyed else [""] * len(rows)

    def retain(self, keys: Container[str]) -> None:
        if self.keyed:
            self.estimator.levels = {k: b for k, b in self.estimator.levels.items() if k in keys}

    def explain(self, context: Context, key: str | None) -> Explanation:
        levels = self.estimator.levels
        if not self.keyed or key is not None:
            level = self.estimator.predict_one(key if self.keyed else "")
            return Explanation(levels={} if level is None else {key or "level": level})
        shown = {k or "level": levels[k] for k in sorted(itertools.islice(levels, SHOWN_KEYS))}
        note = "" if len(levels) == 1 else f"Each of {len(levels)} keys has its own model."
        return Explanation(levels=shown, note=note)
