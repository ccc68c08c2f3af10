"""A task's models side by side. One that fails is counted and passed over."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from headrace.stream import pickling
from headrace.stream.errors import PipelineError
from headrace.stream.features.layout import Inputs
from headrace.stream.features.scaler import Floats
from headrace.stream.models.catalogue import build
from headrace.stream.models.model import Context, Model, Opinion, Turn
from headrace.stream.models.simple import LastLabel
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.tasks.step import Pass, Step, run, turns_of

Timer: TypeAlias = Callable[[], float]
# A trial is judged on its latest labels, and ends after a limited number.
TRIAL_LEAST = 10
TRIAL_WINDOW = 200
TRIAL_LABELS = 2000


class Contender(Stateful):
    """A model's record. `seconds` and `size` are measured, and are not state."""

    kept = ("errors", "last_error", "frozen")

    def __init__(self) -> None:
        self.errors = 0
        self.last_error: str | None = None
        self.frozen = False
        self.seconds = 0.0
        self.size: int | None = None


class Lineup(Stateful):
    """Opinions come in the order of `seats`: the pipeline's models, the baseline, challengers.

    A challenger is a fresh copy of a model, started by a drift. It is never served or reported.
    If it clearly beats that model, the two swap places. The drift may have been a passing burst,
    so the veteran stays until the trial ends, and needs only a slight lead to come back.

    Each model runs through all the steps before any is served, which is two to three times as
    fast as taking turns at every event. That changes no result, because what is served feeds back
    only by starting and dropping whole models.
    """

    kept = ("contenders", "models", "challengers", "trials")

    def __init__(self, context: Context, timer: Timer | None) -> None:
        self.context, self.timer = context, timer or float
        self.specs = context.pipeline.tasks[context.task].models
        self.models = Parts({name: self._build(name) for name in self.specs})
        self.models[BASELINE] = LastLabel(context)
        self.contenders = Parts({name: Contender() for name in self.models})
        self.challengers: Parts[Model] = Parts()
        self.trials: dict[str, tuple[int, Floats, bool]] = {}
        self._passes: dict[str, Pass] = {}

    @property
    def seats(self) -> dict[str, Model]:
        return self.models | {f"{name}+": model for name, model in self.challengers.items()}

    def ask(
        self, steps: Sequence[Step], start: int, end: int, learning: bool
    ) -> Iterator[Sequence[Opinion]]:
        """The opinions of each step from `start` to `end`. After the last step, call `settle`."""
        seats = self.seats
        turns: dict[bool, list[Turn]] = {}
        for seat, model in seats.items():
            if seat not in self._passes:
                contender = self.contenders.get(seat) or Contender()
                learns = learning and not contender.frozen and seat != BASELINE
                if learns not in turns:
                    turns[learns] = turns_of(steps[start:], learns)
                began = self.timer()
                self._passes[seat] = run(model, turns[learns], start)
                contender.seconds += self.timer() - began
        return zip(*[self._passes[seat].opinions[start:end] for seat in seats], strict=True)

    def settle(self) -> None:
        for name, contender in self.contenders.items():
            if failures := self._passes[name].failures:
                contender.errors += len(failures)
                contender.last_error = failures[-1][1]
        self._passes = {}

    def preview(self, x: Inputs) -> list[Opinion]:
        opinions: list[Opinion] = [None] * len(self.models)
        for index, model in enumerate(self.models.values()):
            with suppress(Exception):
                opinions[index] = model.preview(x)
        return opinions

    def challenge(self) -> None:
        """Start a challenger to each shared model that reads features and is still learning."""
        for name, spec in self.specs.items():
            settled = spec.per_key or spec.stop_after or self.contenders[name].frozen
            if self.models[name].form and not settled:
                try:
                    self.challengers[name], self.trials[name] = (
                        self._build(name),
                        (0, np.empty(0), False),
                    )
                except PipelineError as error:
                    self.contenders[name].errors += 1
                    self.contenders[name].last_error = str(error)

    def judge(self, losses: dict[str, Floats], done: int) -> dict[str, float]:
        """Swap where these losses decide it, `done` steps in. Returns what each swap gains."""
        swaps = {}
        for name, (labels, gains, veteran) in list(self.trials.items()):
            latest = losses[name] - losses[f"{name}+"]
            latest = latest[~np.isnan(latest)]
            labels, gains = labels + len(latest), np.concatenate([gains, latest])[-TRIAL_WINDOW:]
            if _leads(gains) or (veteran and len(gains) == TRIAL_WINDOW and gains.mean() > 0):
                swaps[name], gains, veteran = float(gains.mean()), np.empty(0), not veteran
                self.models[name], self.challengers[name] = (
                    self.challengers[name],
                    self.models[name],
                )
                one, other = self._passes[name], self._passes[f"{name}+"]
                self._passes[name] = one.continued_by(other, done)
                self._passes[f"{name}+"] = other.continued_by(one, done)
            self.trials[name] = labels, gains, veteran
            if labels >= TRIAL_LABELS:
                self._dismiss(name)
        return swaps

    def freeze(self, name: str, frozen: bool) -> None:
        self.contenders[name].frozen = frozen
        if frozen and name in self.challengers:
            self._dismiss(name)

    def _dismiss(self, name: str) -> None:
        del self.challengers[name], self.trials[name]
        self._passes.pop(f"{name}+", None)

    def pickled(self) -> dict[str, dict[str, bytes]]:
        """Each model's and challenger's state as bytes. Notes the models' sizes on the way."""
        models = {name: self._pickle(name, model) for name, model in self.models.items()}
        for name, data in models.items():
            self.contenders[name].size = len(data)
        challengers = {name: self._pickle(name, model) for name, model in self.challengers.items()}
        return {"models": models, "challengers": challengers}

    def _pickle(self, name: str, model: Model) -> bytes:
        owner = f"tasks.{self.context.task}.models.{name}"
        return pickling.dumps(model.state(), self.context.pipeline, owner)

    def restore(self, state: dict[str, Any]) -> None:
        self.challengers = Parts({name: self._build(name) for name in state["challengers"]})
        super().restore(
            state | {"trials": {name: state["trials"][name] for name in self.challengers}}
        )

    def _build(self, name: str) -> Model:
        try:
            return build(self.specs[name], self.context)
        except PipelineError as error:
            raise PipelineError(f"tasks.{self.context.task}.models.{name}: {error}") from error


def _leads(gains: Floats) -> bool:
    return len(gains) >= TRIAL_LEAST and bool(gains.mean() > 3 * gains.std() / np.sqrt(len(gains)))
