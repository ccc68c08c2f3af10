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


class Trial(Struct):
    """The metric of one model, or of what was served. `spread` is the deviation over folds."""

    model: str
    settings: dict[str, Any]
    learned: float | None
    validation: float | None
    spread: float | None


class Curve(Struct):
    """The metric against one setting.

    The other settings are the winner's, or as near as were tried; `apart` has those that are not.
    """

    model: str
    setting: str
    values: list[Any]
    learned: list[float | None]
    validation: list[float | None]
    spread: list[float | None] | None
    apart: list[dict[str, Any]]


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
        """A fold in which the metric is undefined for what was served is left out."""
        folds = [fold for fold in validation.folds if self.figure(fold, SERVED) is not None]
        figures = [each for fold in folds if (each := self.figure(fold, model)) is not None]
        if len(figures) < len(folds):
            figures = []
        mean = statistics.fmean(figures) if figures else None
        spread = statistics.stdev(figures) if len(figures) > 1 else None
        return Trial(model, settings, self.figure(validation.learned, model), mean, spread)

    def error(self, trial: Trial) -> float:
        """Above 0, and lower is better."""
        if trial.validation is None:
            return math.inf
        is_score = any(self.metric in scores for scores in SCORES.values())
        return max(1 - trial.validation if is_score else trial.validation, math.ulp(0))

    def curve(
        self, trials: Sequence[Trial], setting: str, values: Sequence[Any], best: dict[str, Any]
    ) -> Curve:
        def apart(trial: Trial) -> dict[str, Any]:
            return {n: v for n, v in trial.settings.items() if n != setting and v != best[n]}

        def distance(trial: Trial) -> tuple[int, float]:
            return len(apart(trial)), self.error(trial)

        groups = ([each for each in trials if each.settings[setting] == v] for v in values)
        chosen = [min(group, key=distance) for group in groups if group]
        spread = [each.spread for each in chosen]
        return Curve(
            trials[0].model,
            setting,
            [each.settings[setting] for each in chosen],
            [each.learned for each in chosen],
            [each.validation for each in chosen],
            spread if any(each is not None for each in spread) else None,
            [apart(each) for each in chosen],
        )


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
