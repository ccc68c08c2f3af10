"""A task's models side by side. One that fails is counted and passed over."""

import logging
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

from msgspec.structs import replace

from headrace.stream.columns import Columns, Floats, Index, fitted
from headrace.stream.features.projection import Projection
from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.plugins import describe
from headrace.stream.tasks.contender import BASELINES, Contender
from headrace.stream.tasks.settings import change

log = logging.getLogger(__name__)

Timer: TypeAlias = Callable[[], float]
Results: TypeAlias = dict[Model, Result]


class Ensemble(dict[str, Contender]):
    """The pipeline's models and the baselines, by name.

    `today` gives the task's columns, with their usual values as they are now.
    """

    def __init__(
        self, context: Context, timer: Timer | None, today: Callable[[], Projection]
    ) -> None:
        self.context, self.timer, self.today = context, timer or float, today
        spec = context.objective.spec
        names = [*spec.models, *(name for name in spec.baselines if name in BASELINES)]
        super().__init__({name: Contender(name, context) for name in names})

    @property
    def trials(self) -> list[str]:
        """The columns of the challengers' predictions."""
        return [each.trial.column for each in self.values() if each.trial]

    @property
    def drifting(self) -> bool:
        """Whether a drift still has a challenger on trial for a model that can be served."""
        shadows = self.context.objective.spec.shadows
        return any(e.trial and not e.outdated and n not in shadows for n, e in self.items())

    def run(self, rows: Rows, done: Results) -> Results:
        """Take every copy through the rows, unless it has `done` them already.

        What a copy says does not depend on whether it is served, so it need not stop for reviews.
        """
        results = {}
        for each in self.values():
            began = self.timer()
            for model in each.copies:
                results[model] = done.get(model) or each.run(model, rows)
            each.status.seconds += self.timer() - began
        return results

    def predictions(self, results: Results, index: Index) -> Columns:
        """Some rows of the results, by the names under which the copies stand now."""
        columns = {}
        for name, each in self.items():
            columns[name] = results[each.model].predictions[index]
            if each.trial and each.challenger is not None:
                columns[each.trial.column] = results[each.challenger].predictions[index]
        return {name: fitted(columns, name, (self.context.objective.width,)) for name in columns}

    def count_failures(self, results: Results, rows: Rows) -> None:
        """Those among the results' first `rows`. A challenger's are not reported."""
        for each in self.values():
            for row, why in results[each.model].failures:
                if row < len(rows):
                    each.status.fail(int(rows.frame.serials[rows.at[row]]), why)

    def predict(self, rows: Rows) -> Columns:
        return {name: each.predict(rows) for name, each in self.items()}

    def challenge(self, serial: int) -> None:
        for each in self.values():
            each.challenge(serial)

    def judge(self, losses: dict[str, Floats], span: int) -> dict[str, float]:
        """Swap models and challengers where these losses decide it. Gives what each swap gains."""
        gains = {name: each.judge(losses, span) for name, each in self.items()}
        return {name: gain for name, gain in gains.items() if gain is not None}

    def retain(self, keys: Container[str]) -> None:
        for each in self.values():
            for model in each.copies:
                model.retain(keys)

    def absorb(self, other: "Ensemble") -> None:
        for name, each in self.items():
            each.absorb(other[name])

    def adopt(self, other: "Ensemble") -> None:
        self.context = replace(other.context, units=self.context.units)
        for name, each in self.items():
            each.adopt(other[name])

    def problems(self, since: int) -> list[str]:
        return [problem for each in self.values() for problem in each.problems(since)]

    def state(self) -> dict[str, Any]:
        today = self.today()
        return {name: each.state(today) for name, each in self.items()}

    def resume(
        self, state: dict[str, Any], parked: Sequence[dict[str, Any]] = ()
    ) -> tuple[dict[str, str], dict[str, str]]:
        """Restore the models that learned under today's settings, or else such `parked` ones.

        Says why each other model of the state cannot go on: what changed, or why it is unreadable.
        """
        unreadable = {}
        for name, each in self.items():
            running = [state[name]] if each.fits(state.get(name)) else []
            if earlier := [other[name] for other in parked if each.fits(other.get(name))]:
                if not (error := self._load(name, running + earlier)):
                    continue
                owner = f"tasks.{self.context.task}.models.{name}"
                log.warning("what is parked of %s cannot come back: %s", owner, error)
            if running and (error := self._load(name, running)):
                unreadable[name] = error
        changes = {
            name: change(stored["settings"], self[name].settings() if name in self else None)
            for name, stored in state.items()
        }
        return {name: why for name, why in changes.items() if why}, unreadable

    def _load(self, name: str, states: Sequence[dict[str, Any]]) -> str | None:
        """Users' code may have moved on from what is stored. Then this says how, and it is cold."""
        try:
            self[name].resume(states)
        except Exception as error:
            self[name] = Contender(name, self.context)
            return describe(error)
        return None
