"""Predicting a class. Models know a class by its index, in order of first appearance."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numba import njit

from headrace.stream.columns import Array, Columns, Floats, Mask, dicts, fitted, floats, objects
from headrace.stream.events.values import Values, as_class
from headrace.stream.metrics.arrays import Arrays
from headrace.stream.pipeline.schema import Limits
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Answer, Class, Unusable, class_name
from headrace.stream.tasks.calibration import Calibration
from headrace.stream.tasks.objective import DECISION, LABEL, LARGEST, SERVED, Objective
from headrace.stream.tasks.threshold import Threshold

NEGATIVES = (0, "no", "off", "negative", "normal", "ok")


class Classification(Objective):
    kept = ("classes", "cut", "calibration")
    family, method, label, scaled = "classification", "predict_proba_one", int, False
    # Most labels are easy for every model, so it takes more of them to tell models apart.
    memory = 5
    _names: list[str]
    _sought: int | None

    def __init__(self, task: str, spec: TaskSpec, limits: Limits) -> None:
        super().__init__(task, spec, limits)
        # A threshold of one's own is for a rare class, where no model can lead by whole mistakes.
        self.luck = 2.0 if spec.threshold == 0.5 else 0.0
        self.limit, self.cut = limits.classes, Threshold(spec)
        self.calibration = Calibration(spec.contenders, self.memory * max(spec.window, 1000))
        self.declared = list(dict.fromkeys(map(as_class, spec.classes)))
        if len(self.declared) > 2:
            self.history_names = [f"{task}={class_name(each)}" for each in self.declared]
        self._start([])

    @staticmethod
    def reader(spec: TaskSpec, values: Values) -> Callable[[Any], Class | None]:
        return lru_cache(1024, typed=True)(partial(values.class_, declared=spec.classes))

    def refusals(self, targets: Sequence[Any]) -> dict[int, Unusable]:
        full, advice = len(self.classes) >= self.limit, "raise that, or use a regression"
        return {
            row: Unusable(
                "classes",
                f"{self.spec.target} is {target!r}, one class more than limits.classes; {advice}",
            )
            for row, target in enumerate(targets if full else ())
            if target not in self._indexes
        }

    def room(self, targets: Sequence[Any]) -> int:
        if len(self.classes) >= self.limit or self._indexes.keys() >= set(targets):
            return len(targets)
        return 1 + next(row for row, target in enumerate(targets) if target not in self._indexes)

    def register(self, target: Any) -> None:
        if target not in self._indexes:
            self._indexes[target] = len(self.classes)
            self.classes.append(target)

    def widen(self, y: Floats | None = None) -> None:
        named = len(self._names)
        if named == len(self.classes) or (y is not None and named not in y):
            return
        count, self._names = len(self.classes), [class_name(each) for each in self.classes]
        # A stray third class changes the metrics to macro averages, but not what a threshold seeks.
        self.width, self._sought = count, self._positive()
        self.positive = self._sought if count <= 2 else None
        cuts = count == 2 or (count > 2 and self.spec.threshold != 0.5)
        self.threshold = self.cut.value if cuts and self._sought is not None else None

    def encode(self, targets: Sequence[Any]) -> Floats:
        return floats(list(map(self._indexes.get, targets)))

    def history(self, y: Floats) -> Floats:
        if len(self.declared) > 2:
            return (y[:, None] == [self._indexes[each] for each in self.declared]).astype(float)  # type: ignore[no-any-return]
        return (y[:, None] > 0).astype(float)

    def certain(self, y: Floats) -> Floats:
        return _certain(y, self.width)

    def table(self, answers: list[Any]) -> tuple[Floats, list[tuple[int, str]]]:
        classes = range(self.width)
        votes = floats(
            [answer.get(c, 0.0) if answer else 0.0 for answer in answers for c in classes]
        )
        shares = votes.reshape(len(answers), self.width)
        absurd = np.zeros(len(answers), bool)
        rows = absurd.nonzero()[0].tolist() if _normalise(shares, absurd) else []
        return shares, [(row, f"ValueError: the model gave {answers[row]}") for row in rows]

    def calibrate(
        self, served: Floats, models: list[str | None], keys: Array, times: Floats
    ) -> Columns:
        """Each model has a calibration of its own. Most often one has answered every row."""
        keep_choice, names = self.spec.threshold == 0.5, set(models)
        shares = np.full_like(served, np.nan)
        for name in filter(None, names):
            rows = np.equal(objects(models), name) if len(names) > 1 else slice(None)
            shares[rows] = self.calibration.apply(name, served[rows], keep_choice)
        return {SERVED: shares}

    def decide(self, served: Floats) -> Columns:
        ranked = served
        if self.threshold is not None and self.spec.threshold != 0.5:
            ranked = served.copy()
            ranked[:, self._sought] = np.where(served[:, self._sought] >= self.threshold, 2, -1)
        return {DECISION: ranked.argmax(axis=1).astype(float)}

    def answers(self, predictions: Columns, models: list[str | None]) -> list[Answer]:
        chosen = map(dict(enumerate(self.classes)).get, predictions[DECISION].tolist())
        shares = predictions[SERVED].T.tolist()[: len(self._names)]
        return list(map(Answer, chosen, models, dicts(self._names, shares, len(models))))

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        """Half the Brier score, averaged with the error rate when the argmax is what is served."""
        labels = y.astype(int)
        right = predictions[:, np.arange(len(y)), labels]
        losses: Floats = (np.einsum("mrc,mrc->mr", predictions, predictions) + 1) / 2 - right
        if self.spec.threshold == 0.5:
            losses = (losses + (predictions.argmax(axis=2) != labels)) / 2
        return losses

    def errors(self, outcomes: Columns) -> Floats:
        """From the probabilities, so that a moving threshold is not taken for a drift."""
        served, labels = fitted(outcomes, SERVED, (len(self.classes),)), outcomes[LABEL].astype(int)
        return (1 - served[np.arange(len(labels)), labels]) ** 2  # type: ignore[no-any-return]

    def review(self, outcomes: Columns, span: int) -> None:
        said = self.stack(outcomes, self.calibration.models)
        self.calibration.add(said, outcomes[LABEL], span)
        if self.cut.adaptive and self.threshold is not None:
            scores = fitted(outcomes, SERVED, (self.width,))[:, self._sought]
            self.cut.review(scores, (outcomes[LABEL] == self._sought).astype(float))
            self.threshold = self.cut.value

    def measure(self, outcomes: Columns, models: Sequence[str]) -> Arrays:
        chances = self.stack(outcomes, [SERVED, *models])
        silent = np.isnan(chances[..., 0])
        chances[silent] = 0
        decisions = np.where(silent, -1, chances.argmax(axis=2)).astype(np.int16)
        decisions[0] = np.fmax(outcomes[DECISION], -1)
        return {
            "labels": outcomes[LABEL].astype(np.int16),
            "predictions": decisions,
            "probabilities": np.ascontiguousarray(chances.swapaxes(1, 2)),
        }

    def problems(self) -> list[str]:
        if len(self._names) < 2:
            return []
        if self.spec.positive is None:
            matters = self.spec.costs or self.spec.threshold != 0.5
            if not matters or self._sought is None or any(c in NEGATIVES for c in self.classes[:2]):
                return []
            return [
                f"its threshold and costs take {self._names[self._sought]!r} for the positive "
                f"class, only by its name; set positive to {' or '.join(self._names[:2])}"
            ]
        if self._sought is not None:
            return []
        return [
            f"no label has been the positive class {self.spec.positive!r}, so no threshold "
            f"applies; set positive to one of {', '.join(self._names[:10])}, or list it in classes"
        ]

    def forget(self, models: Collection[str]) -> None:
        self.calibration.forget(models)

    def restore(self, state: dict[str, Any]) -> None:
        self.cut.restore(state["cut"])
        self.calibration.restore(state["calibration"])
        self._start(state["classes"])

    def _start(self, classes: list[Class]) -> None:
        self.classes, self.width, self._sought, self._names = [], 1, None, []
        self._indexes: dict[Any, int | None] = {None: None}
        for each in (*classes, *self.declared):
            self.register(each)
        self.widen()

    def _positive(self) -> int | None:
        """The declared class; else of the first two the one that is not a no, or the later."""
        if self.spec.positive is not None:
            return self._indexes.get(as_class(self.spec.positive))
        candidates = [value for value in self.classes[:2] if value not in NEGATIVES]
        return self._indexes[max(candidates, key=class_name)] if candidates else None


@njit(cache=True)
def _certain(y: Floats, width: int) -> Floats:
    """NaN where there is no label, or one that predictions cannot name yet."""
    shares = np.empty((len(y), width))
    for row in range(len(y)):
        for class_ in range(width):
            shares[row, class_] = 1.0 * (y[row] == class_) if y[row] < width else np.nan
    return shares


@njit(cache=True)
def _normalise(votes: Floats, absurd: Mask) -> bool:
    """Make each row add up to 1, or else NaN. Marks any row that has what cannot be a vote."""
    for place in range(len(votes)):
        row, total = votes[place], 0.0
        for vote in row:
            total += vote if 0 <= vote < LARGEST else np.nan
        absurd[place] = total != total
        for class_ in range(len(row)):
            row[class_] = row[class_] / total if total else np.nan
    return bool(absurd.any())
