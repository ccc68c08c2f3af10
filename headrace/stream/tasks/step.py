"""A task's unit of work, and one model's pass over a run of them."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from headrace.stream import plugins
from headrace.stream.features.layout import Inputs
from headrace.stream.models.model import Model, Opinion, Turn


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


def turns_of(steps: Sequence[Step], learning: bool) -> list[Turn]:
    return [(s.x, s.answers is not None, s.y if learning and s.learnable else None) for s in steps]


def run(model: Model, turns: Sequence[Turn], start: int) -> Pass:
    """Predict and learn in turn. The turns are those of the steps from `start` on."""
    opinions: list[Opinion] = [None] * start
    failures = []
    predict, learn = model.predict, model.learn
    if model.form == "point":
        model.foresee(turns)
    for x, asks, y in turns:
        try:
            opinions.append(predict(x) if asks else None)
        except Exception as error:
            failures.append((len(opinions), plugins.describe(error)))
            opinions.append(None)
        try:
            if y is not None:
                learn(x, y)
        except Exception as error:
            failures.append((len(opinions) - 1, plugins.describe(error)))
    return Pass(opinions, failures)
