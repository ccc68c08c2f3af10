"""What every model is, and the two adapters that make one of a river estimator."""

import abc
import inspect
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, ClassVar, TypeAlias

from msgspec import Struct

from headrace.stream.features.layout import Form, Inputs, Layout
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Class
from headrace.stream.stateful import Stateful
from headrace.stream.view import Explanation

# A number, or probabilities by class index; None abstains.
Opinion: TypeAlias = Any
Reader: TypeAlias = Callable[[Inputs], dict[str, Any]]
# An event, whether it is to be predicted, and the label to learn then, if any.
Turn: TypeAlias = tuple[Inputs, bool, Any]
LARGEST = 1e120
INTERCEPT = "(intercept)"


class Context(Struct):
    """Where a model works. `classes` grows as labels come; a regression has none."""

    pipeline: Pipeline
    task: str
    layout: Layout
    classes: Sequence[Class]

    @property
    def regression(self) -> bool:
        return self.pipeline.tasks[self.task].kind == "regression"


class Model(Stateful, abc.ABC):
    """A label is a float or a class index. `form` is how the model reads features, if it does."""

    __slots__ = ()
    form: Form | None = None

    @abc.abstractmethod
    def predict(self, x: Inputs) -> Opinion: ...

    @abc.abstractmethod
    def learn(self, x: Inputs, y: Any) -> None: ...

    def foresee(self, turns: Sequence[Turn]) -> None:
        """A hint of the calls to come, for a model that reads points. It changes no result."""

    def preview(self, x: Inputs) -> Opinion:
        """Predict, and be sure to change nothing."""
        return self.predict(x)

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="This model has no explanation.")


class Adapter(Model):
    """A river estimator. It abstains until it has learned, where river would say 0 or nothing."""

    kept: ClassVar[tuple[str, ...]] = ("estimator", "learned")

    form: Form

    def __init__(self, estimator: Any, form: Form, read: Reader | None = None) -> None:
        self.estimator = estimator
        self.learned = False
        self.form = form
        self.read = read or attrgetter(form)

    def learn(self, x: Inputs, y: Any) -> None:
        self.estimator.learn_one(self.read(x), y)
        self.learned = True


class Regressor(Adapter):
    def predict(self, x: Inputs) -> float | None:
        value = self.estimator.predict_one(self.read(x)) if self.learned else None
        if value is None:
            return None
        if not abs(value) < LARGEST:
            raise ValueError(f"the model predicted {value}")
        return float(value)


class Classifier(Adapter):
    def __init__(
        self, estimator: Any, form: Form, classes: Sequence[Class], read: Reader | None = None
    ) -> None:
        super().__init__(estimator, form, read)
        self.classes = classes

    def predict(self, x: Inputs) -> list[float] | None:
        votes = self.votes(x) if self.learned else None
        if not votes:
            return None
        shares = [0.0] * len(self.classes)
        total = 0.0
        for index, vote in votes.items():
            if not 0.0 <= vote < LARGEST:
                raise ValueError(f"the model gave a probability of {vote}")
            shares[index] = vote
            total += vote
        if total == 1.0:
            return shares
        return [share / total for share in shares] if total else None

    def votes(self, x: Inputs) -> Any:
        return self.estimator.predict_proba_one(self.read(x))

    @property
    def takes_weights(self) -> bool:
        return "w" in inspect.signature(self.estimator.learn_one).parameters

    def learn_weighted(self, x: Inputs, y: int, weight: float) -> None:
        self.estimator.learn_one(self.read(x), y, w=weight)
        self.learned = True


def weights_explanation(weights: dict[str, float], note: str = "") -> Explanation:
    if any("×" in name for name in weights):
        note += " A product's weight applies to the scaled values of its factors."
    return Explanation(weights=weights, note=note.strip())
