"""A task's unit of work, and one model's pass over a run of them."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from headrace.stream import plugins
from headrace.stream.features.layout import Inputs
from headrace.stream.models.model import Model, Opinion


class Step(Struct, gc=False):
    """An event to answer into `answers`, a label `y` to score and learn, or one and then the other.

    A label that came apart from its event has that event's step as its `origin`. The last four
    fields are filled in as the event is answered: `detail` is the interval or the probabilities,
    and `opinions` follow `seats`.
    """

    x: Inputs
    time: float | None
    answers: Any
    y: Any = None
    origin: "Step | None" = None
    learnable: bool = True
    prediction: Any = None
    detail: Any = None
    opinions: Sequence[Opinion] = ()
    seats: Sequence[str] = ()


class Pass(Struct):
    """An opinion for each step, None where there is none, and the failures by step."""

    opinions: list[Opinion]
    failures: list[tuple[int, str]]

    def continued_by(self, other: "Pass", start: int) -> "Pass":
        failures = [each for each in self.failures if each[0] < start]
        failures += [each for each in other.failures if each[0] >= start]
        return Pass(self.opinions[:start] + other.opinions[start:], failures)


def run(model: Model, steps: Sequence[Step], start: int, learning: bool) -> Pass:
    """Predict and learn each step in turn, from `start` on."""
    opinions: list[Opinion] = [None] * len(steps)
    failures = []
    predict, learn = model.predict, model.learn
    for index, step in enumerate(steps[start:], start):
        try:
            if step.answers is not None:
                opinions[index] = predict(step.x)
        except Exception as error:
            failures.append((index, plugins.describe(error)))
        try:
            if learning and step.y is not None and step.learnable:
                learn(step.x, step.y)
        except Exception as error:
            failures.append((index, plugins.describe(error)))
    return Pass(opinions, failures)
