"""Comparing trials by one metric."""

import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from headrace.consumers.tune.trial import Summary, Validation
from headrace.stream.errors import UsageError, nearest
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.pipeline.pipeline import Pipeline

ERRORS = {"regression": ("mae", "mse", "rmse", "rmsle"), "classification": ("log_loss",)}
SCORES = {
    "regression": ("r2",),
    "classification": ("accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision"),
}
# A model that answers less of what was served has failed, however well it did on the rest.
LEAST_ANSWERED = 0.9
LEAST_ERROR = 1e-100


class Trial(Struct):
    """The metric of one model, or of what was served. `spread` is the deviation over folds.

    A `chosen` trial has the winner's settings, unless they were only kept in a tie.
    """

    model: str
    settings: dict[str, Any]
    learned: float | None
    validation: float | None
    spread: float | None
    chosen: bool = False


class Curve(Struct):
    """The metric against one setting.

    The other settings are the winner's, or as near as were tried; `apart` has those that are not.
    `chosen` is the place of the winner's value, or None if all the values did equally well.
    """

    model: str
    setting: str
    values: list[Any]
    learned: list[float | None]
    validation: list[float | None]
    spread: list[float | None] | None
    apart: list[dict[str, Any]]
    chosen: int | None


class Judge(NamedTuple):
    """A task with several `horizons`, which are tasks in a summary, has the mean of theirs."""

    task: str
    metric: str
    horizons: Sequence[str]

    def figure(self, summary: Summary, model: str) -> float | None:
        tasks = [summary["tasks"][name] for name in self.horizons]
        defined = [task for task in tasks if self._figure(task, SERVED) is not None]
        figures = [each for task in defined if (each := self._figure(task, model)) is not None]
        return statistics.fmean(figures) if len(figures) == len(defined) > 0 else None

    def _figure(self, task: Summary, model: str) -> float | None:
        served = task[SERVED]["overall"]
        scores = served if model == SERVED else task["models"][model]["overall"]
        figure: float | None = scores[self.metric]
        return figure if scores["n"] >= LEAST_ANSWERED * served["n"] else None

    def trial(self, validation: Validation, model: str, settings: dict[str, Any]) -> Trial:
        learned, new = (self._folds(each, model) for each in (validation.learned, validation.folds))
        spread = statistics.stdev(new) if len(new) > 1 else None
        return Trial(model, settings, _mean(learned), _mean(new), spread)

    def _folds(self, folds: Sequence[Summary], model: str) -> list[float]:
        """A fold in which the metric is undefined for what was served is left out."""
        defined = [fold for fold in folds if self.figure(fold, SERVED) is not None]
        figures = [each for fold in defined if (each := self.figure(fold, model)) is not None]
        return figures if len(figures) == len(defined) else []

    def error(self, figure: float | None) -> float:
        """Above 0, and lower is better. Figures that differ only by rounding have the same."""
        if figure is None:
            return math.inf
        is_score = any(self.metric in scores for scores in SCORES.values())
        return max(float(f"{1 - figure if is_score else figure:.9g}"), LEAST_ERROR)

    def tie(self, trials: Sequence[Trial]) -> bool:
        """Whether validation cannot tell any of these trials apart."""
        return len({self.error(trial.validation) for trial in trials}) == 1

    def curve(
        self, trials: Sequence[Trial], setting: str, values: Sequence[Any], best: dict[str, Any]
    ) -> Curve:
        def apart(trial: Trial) -> dict[str, Any]:
            return {n: v for n, v in trial.settings.items() if n != setting and v != best[n]}

        def distance(trial: Trial) -> tuple[int, float]:
            return len(apart(trial)), self.error(trial.validation)

        groups = ([each for each in trials if each.settings[setting] == v] for v in values)
        points = [min(group, key=distance) for group in groups if group]
        tried, spread = [each.settings[setting] for each in points], [p.spread for p in points]
        return Curve(
            trials[0].model,
            setting,
            tried,
            [each.learned for each in points],
            [each.validation for each in points],
            spread if any(each is not None for each in spread) else None,
            [apart(each) for each in points],
            None if points[1:] and self.tie(points) else tried.index(best[setting]),
        )


def _mean(figures: Sequence[float]) -> float | None:
    return statistics.fmean(figures) if figures else None


def judges(pipeline: Pipeline, metrics: Sequence[str]) -> dict[str, Judge]:
    """Each task's: the first of `metrics` that fits its kind, or else MAE or log loss."""
    fitting = {
        task.name: ERRORS[task.family] + SCORES[task.family] for task in pipeline.tasks.values()
    }
    known = list(dict.fromkeys(metric for each in fitting.values() for metric in each))
    for metric in metrics:
        if metric not in known:
            hint = nearest(metric, known) or f"; use {', '.join(known)}"
            raise UsageError(f"no task of this pipeline has the metric {metric!r}{hint}")
    return {
        name: Judge(
            name,
            next((metric for metric in metrics if metric in each), each[0]),
            [own for own, task in pipeline.tasks.items() if task.name == name],
        )
        for name, each in fitting.items()
    }
