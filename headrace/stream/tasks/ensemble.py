"""A task's models side by side. One that fails is counted and passed over."""

from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from headrace.stream import pickling
from headrace.stream.columns import Columns, Floats
from headrace.stream.errors import PipelineError
from headrace.stream.models.baseline import LastLabel
from headrace.stream.models.build import build
from headrace.stream.models.model import Context, Model, Rows, abstentions
from headrace.stream.models.per_key import PerKey
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.pipeline.tasks import AVERAGES
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.tasks.baselines import CommonestClass, RunningMean
from headrace.stream.tasks.settings import change
from headrace.stream.tasks.trial import Trial

Timer: TypeAlias = Callable[[], float]
FAILURES = 10


class Status(Stateful):
    """How a model is doing. `seconds` and `size` are measured, and are not state."""

    kept = ("errors", "last_error", "frozen", "suspended")

    def __init__(self) -> None:
        self.errors = 0
        self.last_error: tuple[int, str] | None = None
        self.frozen = False
        self.suspended: str | None = None
        self.seconds = 0.0
        self.size: int | None = None

    def fail(self, failures: Sequence[tuple[int, str]]) -> None:
        """The last error is that of the latest event, in whatever order they are told."""
        self.errors += len(failures)
        self.last_error = max([*failures, self.last_error or failures[0]])


class Ensemble:
    """The pipeline's models, the baselines, and challengers.

    A challenger is a fresh copy of a model, started by a drift. It is never served or reported.
    """

    def __init__(self, context: Context, timer: Timer | None) -> None:
        self.context, self.timer = context, timer or float
        self.specs = context.objective.spec.models
        self.models = {name: self._build(name) for name in self.specs}
        self.models[BASELINE] = LastLabel(context)
        family, baselines = context.objective.family, context.objective.spec.baselines
        if AVERAGES[family] in baselines:
            average = RunningMean if family == "regression" else CommonestClass
            self.models[AVERAGES[family]] = average(context)
        self.status = Parts({name: Status() for name in self.models})
        self.challengers: dict[str, Model] = {}
        self.trials: dict[str, Trial] = {}

    def run(self, rows: Rows) -> Columns:
        """Each model goes through all the rows in turn, which keeps it in the processor's cache."""
        predictions = {}
        for name, model in self.models.items():
            status, began = self.status[name], self.timer()
            if status.suspended:
                predictions[name] = abstentions(len(rows), self.context.objective)
                continue
            predictions[name], failures = model.run(unlabelled(rows) if status.frozen else rows)
            status.seconds += self.timer() - began
            if failures:
                status.fail(failures)
        for name, model in self.challengers.items():
            predictions[self.trials[name].column] = model.run(rows).predictions
        return predictions

    def predict(self, rows: Rows) -> Columns:
        return {
            name: abstentions(len(rows), self.context.objective)
            if self.status[name].suspended
            else model.predict(rows).predictions
            for name, model in self.models.items()
        }

    def challenge(self, serial: int) -> None:
        """Start a challenger to each shared model that reads features and is still learning."""
        for name, spec in self.specs.items():
            status = self.status[name]
            settled = spec.per_key or spec.stop_after or status.frozen or status.suspended
            if self.models[name].reads_features and spec.challenged and not settled:
                try:
                    self.challengers[name] = self._build(name)
                    self.trials[name] = Trial(f"{name}+{serial}")
                except PipelineError as error:
                    self.status[name].fail([(serial, str(error))])

    def judge(self, losses: dict[str, Floats], span: int) -> dict[str, float]:
        """Swap models and challengers where these losses decide it. Gives what each swap gains."""
        swaps = {}
        for name, trial in list(self.trials.items()):
            if (gain := trial.add(losses[name] - losses[trial.column], span)) is not None:
                swaps[name], challenger = gain, self.challengers[name]
                self.models[name], self.challengers[name] = challenger, self.models[name]
            if trial.over:
                del self.challengers[name], self.trials[name]
        return swaps

    def freeze(self, name: str, frozen: bool) -> None:
        self.status[name].frozen = frozen
        if frozen and name in self.challengers:
            del self.challengers[name], self.trials[name]

    def suspend(self, name: str, reason: str | None) -> None:
        """While there is a reason, the model is never called, and keeps what it has learned."""
        self.status[name].suspended = reason
        if reason and name in self.challengers:
            del self.challengers[name], self.trials[name]

    def retain(self, keys: Container[str]) -> None:
        for model in (*self.models.values(), *self.challengers.values()):
            model.retain(keys)

    def absorb(self, other: "Ensemble") -> None:
        for name, model in (*self.models.items(), *self.challengers.items()):
            model.absorb(other.models[name])

    def problems(self, since: int) -> list[str]:
        """Of the events after the serial `since`."""
        found = []
        for name, model in self.models.items():
            status = self.status[name]
            if status.suspended:
                found.append(
                    f"the model {name!r} is suspended, since {status.suspended}; once it is "
                    f"mended and deployed, `headrace model resume {name}` brings it back"
                )
            if status.errors >= FAILURES and status.last_error and status.last_error[0] > since:
                found.append(f"the model {name!r} keeps failing ({status.last_error[1]}); mend it")
            if isinstance(model, PerKey) and model.crowded:
                found.append(
                    f"some keys have no room for a model {name!r}; raise limits.model_keys"
                )
        return found

    def state(self) -> dict[str, Any]:
        """Each model is pickled apart, so that one that has left the pipeline is never loaded."""
        state = {}
        for name, model in self.models.items():
            status, data = self.status[name], self._pickle(name, model)
            state[name] = {
                "settings": self._settings(name),
                "status": status.state(),
                "model": data,
            }
            status.size = len(data)
            if name in self.trials:
                state[name]["challenger"] = self._pickle(name, self.challengers[name])
                state[name]["trial"] = self.trials[name].state()
        return state

    def resume(self, state: dict[str, Any]) -> dict[str, str]:
        """Restore the models that learned under today's settings. Says why each other is lost."""
        lost = {}
        for name, stored in state.items():
            if why := change(stored["settings"], self._settings(name)):
                lost[name] = why
                continue
            self.status[name].restore({"suspended": None} | stored["status"])
            self.models[name].restore(pickling.loads(stored["model"], self.context.pipeline))
            if "trial" in stored:
                self.challengers[name], self.trials[name] = self._build(name), Trial("")
                self.trials[name].restore(stored["trial"])
                learned = pickling.loads(stored["challenger"], self.context.pipeline)
                self.challengers[name].restore(learned)
        return lost

    def adopt(self, other: "Ensemble") -> None:
        """Take over the other's models. Counts of errors, and what is frozen, stay ours."""
        self.models, self.challengers, self.trials = other.models, other.challengers, other.trials
        self.context = replace(other.context, units=self.context.units)
        for name, status in self.status.items():
            self.freeze(name, status.frozen)
            self.suspend(name, status.suspended)

    def _settings(self, name: str) -> dict[str, Any] | None:
        """What gives a model's learned state its meaning."""
        if name not in self.specs:
            return {} if name in self.models else None
        spec, context = self.specs[name], self.context
        settings = spec.fixed() | (
            {"input.key": context.pipeline.input.key} if spec.per_key else {}
        )
        if self.models[name].reads_features:
            settings["features"] = context.layout.fingerprint
            settings |= context.objective.spec.model_dump(include={"learn", "balance"})
        return settings

    def _pickle(self, name: str, model: Model) -> bytes:
        owner = f"tasks.{self.context.task}.models.{name}"
        return pickling.dumps(model.state(), self.context.pipeline, owner)

    def _build(self, name: str) -> Model:
        try:
            return build(self.specs[name], self.context)
        except PipelineError as error:
            raise PipelineError(f"tasks.{self.context.task}.models.{name}: {error}") from error


def unlabelled(rows: Rows) -> Rows:
    return replace(rows, y=np.full(len(rows), np.nan))
