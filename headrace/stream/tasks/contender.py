"""One of a task's models, with its status and any challenger."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from headrace.stream import pickling
from headrace.stream.columns import Floats
from headrace.stream.errors import PipelineError
from headrace.stream.features.layout import Layout
from headrace.stream.features.projection import Projection
from headrace.stream.models.baseline import LastLabel
from headrace.stream.models.build import build
from headrace.stream.models.model import Context, Model, Result, Rows, abstentions, unlabelled
from headrace.stream.models.per_key import PerKey
from headrace.stream.models.projected import Projected
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.baselines import AVERAGES
from headrace.stream.tasks.settings import change
from headrace.stream.tasks.stored_models import Copy, after_edit, unedited
from headrace.stream.tasks.trial import Trial

BASELINES = {BASELINE: LastLabel, **AVERAGES}
FAILURES = 10


class Status(Stateful):
    """How a model is doing. `seconds` and `size` are measured, and are not state.

    While there is a reason for it to be `suspended`, it is never called.
    """

    kept = ("errors", "last_error", "frozen", "suspended")

    def __init__(self) -> None:
        self.errors = 0
        self.last_error: tuple[int, str] | None = None
        self.frozen = False
        self.suspended: str | None = None
        self.seconds = 0.0
        self.size: int | None = None

    @property
    def resting(self) -> bool:
        return self.frozen or bool(self.suspended)

    def fail(self, serial: int, why: str) -> None:
        """The last error is that of the latest event, in whatever order they are told."""
        self.errors += 1
        self.last_error = max((serial, why), self.last_error or (serial, why))


class Contender:
    """A `challenger` is a fresh copy of the model, started by a drift or an edit of the features.

    It is never served or reported, and its `trial` decides whether the two swap places. A baseline
    has no `spec`.
    """

    def __init__(self, name: str, context: Context) -> None:
        self.name, self.context, self.spec = name, context, context.objective.spec.models.get(name)
        self.model, self.status = self._build(), Status()
        self.challenger: Model | None = None
        self.trial: Trial | None = None

    @property
    def outdated(self) -> bool:
        return bool(self.trial and self.trial.succession)

    @property
    def copies(self) -> list[Model]:
        return [self.model] if self.challenger is None else [self.model, self.challenger]

    def run(self, model: Model, rows: Rows) -> Result:
        """Take one of the `copies` through the rows."""
        if self.status.suspended:
            return Result(abstentions(len(rows), self.context.objective))
        if self.status.frozen:
            rows = unlabelled(rows)
        elif rows.stale >= 0 and model.reads_features and not self._is_older(model):
            rows = replace(
                rows, y=np.where(rows.frame.serials[rows.at] > rows.stale, rows.y, np.nan)
            )
        return model.run(rows)

    def predict(self, rows: Rows) -> Floats:
        if self.status.suspended:
            return abstentions(len(rows), self.context.objective)
        return self.model.predict(rows).predictions

    def challenge(self, serial: int) -> None:
        """Start a challenger, if this is a shared model that reads features and still learns."""
        if not (spec := self.spec) or self.trial or self.status.resting:
            return
        if self.model.reads_features and spec.challenged and not (spec.per_key or spec.stop_after):
            try:
                self.challenger, self.trial = self._build(), Trial(f"{self.name}+{serial}")
            except PipelineError as error:
                self.status.fail(serial, str(error))

    def judge(self, losses: dict[str, Floats], span: int) -> float | None:
        """Swap the two if these losses decide it, and then give what that gains."""
        if not self.trial or self.challenger is None or self.status.resting:
            return None
        if (
            gain := self.trial.add(losses[self.name] - losses[self.trial.column], span)
        ) is not None:
            self.model, self.challenger = self.challenger, self.model
        if self.trial.over:
            self.challenger = self.trial = None
        return gain

    def freeze(self, frozen: bool) -> None:
        self.status.frozen = frozen
        self._rest()

    def suspend(self, reason: str | None) -> None:
        self.status.suspended = reason
        self._rest()

    def adopt(self, other: "Contender") -> None:
        """Take over the other's models. The status stays ours."""
        self.model, self.challenger, self.trial = other.model, other.challenger, other.trial
        self.context = other.context
        self._rest()

    def absorb(self, other: "Contender") -> None:
        """Only a copy that has read the same columns is of use."""
        for model in self.copies:
            signature = self._layout(model).signature
            for theirs in [m for m in other.copies if self._layout(m).signature == signature][:1]:
                model.absorb(theirs)

    def problems(self, since: int) -> list[str]:
        """Of the events after the serial `since`."""
        found, name, status = [], self.name, self.status
        if status.suspended:
            found.append(
                f"the model {name!r} is suspended, since {status.suspended}; once it is "
                f"mended and deployed, `headrace model resume {name}` brings it back"
            )
        if status.errors >= FAILURES and status.last_error and status.last_error[0] > since:
            found.append(f"the model {name!r} keeps failing ({status.last_error[1]}); mend it")
        inner = self.model.model if isinstance(self.model, Projected) else self.model
        if isinstance(inner, PerKey) and inner.crowded:
            found.append(f"some keys have no room for a model {name!r}; raise limits.model_keys")
        return found

    def settings(self) -> dict[str, Any]:
        """What gives the model's learned state its meaning."""
        if not self.spec:
            return {}
        settings = self.spec.fixed()
        if self.spec.per_key:
            settings["input.key"] = self.context.pipeline.input.key
        if self.model.reads_features:
            settings |= self.context.objective.spec.model_dump(include={"learn", "balance"})
        return settings

    def fits(self, state: dict[str, Any] | None) -> bool:
        return state is not None and not change(state["settings"], self.settings())

    def state(self, today: Projection) -> dict[str, Any]:
        """Each copy is pickled apart, so that one that has left the pipeline is never loaded."""
        state: dict[str, Any] = {"settings": self.settings(), "status": self.status.state()}
        state |= {"fingerprint": today.layout.fingerprint, "columns": {}}
        owner = f"tasks.{self.context.task}.models.{self.name}"
        for part, model in zip(("model", "challenger"), self.copies, strict=False):
            state[part] = pickling.dumps(model.state(), self.context.pipeline, owner)
            if model.reads_features:
                columns = model.projection if isinstance(model, Projected) else today
                state["columns"][part] = columns.state()
        self.status.size = len(state["model"])
        return state | ({"trial": self.trial.state()} if self.trial else {})

    def resume(self, states: Sequence[dict[str, Any]]) -> None:
        """Go on from the first of these states. After an edit, another may have a better copy."""
        newest, layout = states[0], self.context.layout
        edited = newest["fingerprint"] != layout.fingerprint
        model, challenger = after_edit(states, layout) if edited else unedited(newest)
        self.model = self._load(model, self.model)
        if challenger or not model.fits(layout):
            self.challenger = self._load(challenger, self._build()) if challenger else self._build()
            self.trial = Trial(f"{self.name}+{layout.fingerprint:08x}", succession=True)
            if not edited:
                self.trial.restore(newest["trial"])
        self.status.restore(newest["status"])

    def _load(self, stored: Copy, model: Model) -> Model:
        """Fill the cold `model`, or one like it that reads the copy's own columns."""
        columns = stored.columns
        if columns and columns.layout.signature != self.context.layout.signature:
            model = Projected(self._build(columns.layout), columns)
        model.restore(pickling.loads(stored.data, self.context.pipeline))
        return model

    def _rest(self) -> None:
        """A drift's challenger goes. A successor stays, and rests for as long as its model does."""
        if self.status.resting and not self.outdated:
            self.challenger = self.trial = None

    def _layout(self, model: Model) -> Layout:
        return model.projection.layout if isinstance(model, Projected) else self.context.layout

    def _is_older(self, model: Model) -> bool:
        return self._layout(model).fingerprint != self.context.layout.fingerprint

    def _build(self, layout: Layout | None = None) -> Model:
        context = replace(self.context, layout=layout or self.context.layout)
        try:
            return build(self.spec, context) if self.spec else BASELINES[self.name](context)
        except PipelineError as error:
            raise PipelineError(f"tasks.{context.task}.models.{self.name}: {error}") from error
