"""A task's models side by side. One that fails is counted and passed over."""

from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from headrace.stream import pickling
from headrace.stream.columns import Columns, Floats
from headrace.stream.errors import PipelineError
from headrace.stream.features.layout import Layout
from headrace.stream.features.projection import Projection
from headrace.stream.models.baseline import LastLabel
from headrace.stream.models.build import build
from headrace.stream.models.model import Context, Model, Rows, abstentions
from headrace.stream.models.per_key import PerKey
from headrace.stream.models.projected import Projected
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.tasks.baselines import AVERAGES
from headrace.stream.tasks.settings import change
from headrace.stream.tasks.stored_models import Copy, after_edit, unedited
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

    A challenger is a fresh copy of a model, started by a drift or by an edit of the features. It
    is never served or reported. `today` gives the task's columns, with their usual values now.
    """

    def __init__(
        self, context: Context, timer: Timer | None, today: Callable[[], Projection]
    ) -> None:
        self.context, self.timer, self.today = context, timer or float, today
        self.specs = context.objective.spec.models
        self.models = {name: self._build(name) for name in self.specs}
        self.models[BASELINE] = LastLabel(context)
        baselines = context.objective.spec.baselines
        self.models |= {name: AVERAGES[name](context) for name in baselines if name in AVERAGES}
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
            predictions[name], failures = model.run(self._taught(name, model, rows))
            status.seconds += self.timer() - began
            if failures:
                status.fail(failures)
        for name, model in self.challengers.items():
            if not self.status[name].suspended:
                taught = self._taught(name, model, rows)
                predictions[self.trials[name].column] = model.run(taught).predictions
        return predictions

    def predict(self, rows: Rows) -> Columns:
        return {
            name: abstentions(len(rows), self.context.objective)
            if self.status[name].suspended
            else model.predict(rows).predictions
            for name, model in self.models.items()
        }

    @property
    def drifting(self) -> bool:
        """Whether a drift still has a challenger on trial for a model that can be served."""
        return any(not (t.succession or self.specs[n].shadow) for n, t in self.trials.items())

    def outdated(self, name: str) -> bool:
        return name in self.trials and self.trials[name].succession

    def challenge(self, serial: int) -> None:
        """Start a challenger to each shared model that reads features and is still learning."""
        for name, spec in self.specs.items():
            status = self.status[name]
            settled = spec.per_key or spec.stop_after or status.frozen or status.suspended
            challenged = self.models[name].reads_features and spec.challenged
            if challenged and not settled and name not in self.trials:
                try:
                    self.challengers[name] = self._build(name)
                    self.trials[name] = Trial(f"{name}+{serial}")
                except PipelineError as error:
                    self.status[name].fail([(serial, str(error))])

    def judge(self, losses: dict[str, Floats], span: int) -> dict[str, float]:
        """Swap models and challengers where these losses decide it. Gives what each swap gains."""
        swaps = {}
        for name, trial in list(self.trials.items()):
            if self.status[name].frozen or self.status[name].suspended:
                continue
            if (gain := trial.add(losses[name] - losses[trial.column], span)) is not None:
                swaps[name], challenger = gain, self.challengers[name]
                self.models[name], self.challengers[name] = challenger, self.models[name]
            if trial.over:
                del self.challengers[name], self.trials[name]
        return swaps

    def freeze(self, name: str, frozen: bool) -> None:
        self.status[name].frozen = frozen
        if frozen:
            self._end_trial(name)

    def suspend(self, name: str, reason: str | None) -> None:
        """While there is a reason, the model is never called, and keeps what it has learned."""
        self.status[name].suspended = reason
        if reason:
            self._end_trial(name)

    def retain(self, keys: Container[str]) -> None:
        for model in (*self.models.values(), *self.challengers.values()):
            model.retain(keys)

    def absorb(self, other: "Ensemble") -> None:
        """Only a model that has read the same columns is of use."""
        for name, model in (*self.models.items(), *self.challengers.items()):
            theirs = [other.models[name], other.challengers.get(name, other.models[name])]
            same = [m for m in theirs if self._layout(m).signature == self._layout(model).signature]
            if same:
                model.absorb(same[0])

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
            if isinstance(inner := getattr(model, "model", model), PerKey) and inner.crowded:
                found.append(
                    f"some keys have no room for a model {name!r}; raise limits.model_keys"
                )
        return found

    def state(self) -> dict[str, Any]:
        """Each model is pickled apart, so that one that has left the pipeline is never loaded."""
        state: dict[str, Any] = {}
        today = self.today().state()
        for name, model in self.models.items():
            entry: dict[str, Any] = {
                "settings": self._settings(name),
                "status": self.status[name].state(),
                "fingerprint": self.context.layout.fingerprint,
                "columns": (columns := {}),
            }
            for part, each in ("model", model), ("challenger", self.challengers.get(name)):
                if each:
                    entry[part] = self._pickle(name, each)
                if each and each.reads_features:
                    columns[part] = (
                        each.projection.state() if isinstance(each, Projected) else today
                    )
            if name in self.trials:
                entry["trial"] = self.trials[name].state()
            state[name], self.status[name].size = entry, len(entry["model"])
        return state

    def resume(
        self, state: dict[str, Any], parked: Sequence[dict[str, Any]] = ()
    ) -> dict[str, str]:
        """Restore the models that learned under today's settings, or else such `parked` ones.

        Says why each other model of the state cannot go on.
        """
        changes = {n: change(entry["settings"], self._settings(n)) for n, entry in state.items()}
        for name in self.models:
            if same := [each[name] for each in (state, *parked) if self.fits(name, each)]:
                try:
                    self._resume(name, same)
                except Exception:
                    # Users' code may have moved on from what is parked, which must stop nothing.
                    self.models[name] = self._build(name)
                    if self.fits(name, state):
                        self._resume(name, same[:1])
        return {name: why for name, why in changes.items() if why}

    def fits(self, name: str, state: dict[str, Any]) -> bool:
        """Whether the state has this model, as it learned under today's settings."""
        return name in state and not change(state[name]["settings"], self._settings(name))

    def _resume(self, name: str, entries: Sequence[dict[str, Any]]) -> None:
        newest, layout = entries[0], self.context.layout
        edited = newest["fingerprint"] != layout.fingerprint
        model, challenger = after_edit(entries, layout) if edited else unedited(newest)
        self.models[name] = self._load(name, model, self.models[name])
        if challenger or not model.fits(layout):
            cold = self._build(name)
            self.challengers[name] = self._load(name, challenger, cold) if challenger else cold
            self.trials[name] = Trial(f"{name}+{layout.fingerprint:08x}", succession=True)
            if not edited:
                self.trials[name].restore(newest["trial"])
        self.status[name].restore(newest["status"])

    def _load(self, name: str, stored: Copy, model: Model) -> Model:
        """Fill the cold `model`, or one like it that reads the copy's own columns."""
        columns = stored.columns
        if columns and columns.layout.signature != self.context.layout.signature:
            model = Projected(self._build(name, columns.layout), columns)
        model.restore(pickling.loads(stored.data, self.context.pipeline))
        return model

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
            settings |= context.objective.spec.model_dump(include={"learn", "balance"})
        return settings

    def _pickle(self, name: str, model: Model) -> bytes:
        owner = f"tasks.{self.context.task}.models.{name}"
        return pickling.dumps(model.state(), self.context.pipeline, owner)

    def _taught(self, name: str, model: Model, rows: Rows) -> Rows:
        """The rows without the labels that this model must not learn."""
        if self.status[name].frozen:
            return unlabelled(rows)
        today = self.context.layout.fingerprint
        if rows.stale < 0 or not model.reads_features or self._layout(model).fingerprint != today:
            return rows
        return replace(rows, y=np.where(rows.frame.serials[rows.at] > rows.stale, rows.y, np.nan))

    def _layout(self, model: Model) -> Layout:
        return model.projection.layout if isinstance(model, Projected) else self.context.layout

    def _end_trial(self, name: str) -> None:
        """A successor stays, and rests for as long as its model does."""
        if name in self.trials and not self.outdated(name):
            del self.challengers[name], self.trials[name]

    def _build(self, name: str, layout: Layout | None = None) -> Model:
        context = replace(self.context, layout=layout or self.context.layout)
        try:
            return build(self.specs[name], context)
        except PipelineError as error:
            raise PipelineError(f"tasks.{self.context.task}.models.{name}: {error}") from error


def unlabelled(rows: Rows) -> Rows:
    return replace(rows, y=np.full(len(rows), np.nan))
