"""The search: each model's best settings, then the best whole pipeline, then its one test."""

import math
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from headrace.consumers.replay.shards import Shards
from headrace.consumers.tune.findings import Figures, doubts, fit, served_baseline
from headrace.consumers.tune.judge import Curve, Judge, Trial
from headrace.consumers.tune.settings import Point, applied, concerning, owner, spelled
from headrace.consumers.tune.space import Candidate, Space
from headrace.consumers.tune.split import Split
from headrace.consumers.tune.trial import Evaluation, Summary, Validation
from headrace.stream.errors import InputError
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.pipeline.pipeline import Pipeline

Runner: TypeAlias = Callable[[Sequence[Pipeline]], Iterable[Validation]]
"""Validates each pipeline, and gives the results in the same order."""


class Tuning(Struct):
    """One task's results. The figures are the winner's.

    `baseline` is the test figure of the best baseline there, which is `baseline_name`. `tie` says
    that no setting made a difference, so that there is no winner. `fit` says whether it overfits.
    """

    task: str
    metric: str
    best: dict[str, Any]
    tie: bool
    learned: float | None
    validation: float | None
    spread: float | None
    test: float | None
    baseline_name: str
    baseline_validation: float | None
    baseline: float | None
    fit: str
    warnings: list[str]
    trials: list[Trial]
    curves: list[Curve]


class Winner(NamedTuple):
    """`shards` has learned all the data, and its scores are those of the test part.

    `widened` says why the validation part is not the one that was asked for, if it is not.
    """

    shards: Shards
    settings: dict[str, Any]
    split: dict[str, int]
    tunings: list[Tuning]
    folds: int
    widened: str | None = None


class _Entry(NamedTuple):
    task: str
    model: str
    point: Point


class Search:
    def __init__(self, space: Space, judges: dict[str, Judge], run: Runner) -> None:
        self._space, self._judges, self._run = space, judges, run
        self._trials: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)

    def winner(self, candidates: Sequence[Candidate], split: Split) -> Winner:
        finalists = self._finalists(candidates)
        best = finalists[0] if len(finalists) == 1 else self._best_of(finalists)

        final = Evaluation(self._space.at(best), split)
        validation, test = final.validate(), final.test()
        tunings = [self._tuning(judge, best, validation, test) for judge in self._judges.values()]
        return Winner(final.shards, spelled(best), split.sizes(), tunings, len(validation.folds))

    def _tuning(self, judge: Judge, best: Point, validation: Validation, test: Summary) -> Tuning:
        task, settings = judge.task, spelled(best)
        spec = self._space.at(best).tasks[judge.horizons[0]]
        rival = min(spec.baselines, key=lambda name: judge.error(judge.figure(test, name)))
        served, theirs = (judge.trial(validation, each, settings) for each in (SERVED, rival))
        if served.validation is None:
            raise InputError(
                f"nothing can be chosen for {task}: its {judge.metric} is undefined on the "
                "validation part, which has too few labels or classes"
            )
        winner = Figures(served.learned, served.validation, judge.figure(test, SERVED))
        baseline = Figures(theirs.learned, theirs.validation, judge.figure(test, rival))
        self._trials.setdefault((task, SERVED), [served])
        groups = [group for (of, _), group in self._trials.items() if of == task]
        tie = any(group[1:] for group in groups) and all(map(judge.tie, groups))
        for group in groups:
            decided = not judge.tie(group) or (group[0].model == SERVED and not tie)
            for trial in group:
                trial.chosen = decided and trial.settings.items() <= settings.items()
        trials = sorted(chain(*groups), key=lambda trial: judge.error(trial.validation))
        return Tuning(
            task=task,
            metric=judge.metric,
            best=spelled(concerning(task, best)),
            tie=tie,
            learned=winner.learned,
            validation=winner.validation,
            spread=served.spread,
            test=winner.test,
            baseline_name=rival,
            baseline_validation=baseline.validation,
            baseline=baseline.test,
            fit=fit(judge, winner),
            warnings=[
                *doubts(judge, winner, rival, baseline, test),
                *served_baseline(judge, spec, validation.folds[-1], test),
            ],
            trials=trials,
            curves=self._curves(judge, best),
        )

    def _finalists(self, candidates: Sequence[Candidate]) -> list[Point]:
        """Each candidate, with the settings of each model that did best under it."""
        contests = [
            [
                [_Entry(task, model, concerning(task, shared) | point) for point in points]
                for (task, model), points in models.items()
            ]
            for shared, models in candidates
        ]
        errors = self._errors([entry for each in contests for rivals in each for entry in rivals])

        def rank(entry: _Entry) -> tuple[float, int]:
            # A tie means that the data was too little to tell, so the present setting stays.
            return errors[repr(entry)], self._space.changes(entry.point)

        finalists = []
        for candidate, contest in zip(candidates, contests, strict=True):
            chosen = ChainMap(candidate.shared, *(min(each, key=rank).point for each in contest))
            finalists.append({place: chosen[place] for place in self._space.axes})
        return finalists

    def _errors(self, entries: Sequence[_Entry]) -> dict[str, float]:
        """By each entry's `repr`. Candidates that differ only for another task share a trial."""
        distinct = {repr(entry): entry for entry in entries}
        pipelines = [self._alone(entry) for entry in distinct.values()]
        errors = {}
        validations = self._run(pipelines)
        for key, pipeline, validation in zip(distinct, pipelines, validations, strict=True):
            task, model, point = distinct[key]
            [name] = pipeline.tasks[task].models
            trial = replace(self._judges[task].trial(validation, name, spelled(point)), model=model)
            self._trials[task, model].append(trial)
            errors[key] = self._judges[task].error(trial.validation)
        return errors

    def _best_of(self, finalists: Sequence[Point]) -> Point:
        """The least product of the tasks' errors, which weighs each alike whatever its units."""
        validations = self._run([self._space.at(each) for each in finalists])
        errors = [0.0] * len(finalists)
        for number, validation in enumerate(validations):
            for task, judge in self._judges.items():
                trial = judge.trial(validation, SERVED, spelled(finalists[number]))
                self._trials[task, SERVED].append(trial)
                errors[number] += math.log(judge.error(trial.validation))
        least = min(errors)
        tied = [each for each, error in zip(finalists, errors, strict=True) if error == least]
        return min(tied, key=self._space.shared_changes)

    def _alone(self, entry: _Entry) -> Pipeline:
        task, model, point = entry
        document = applied(self._space.document, point)
        table = document["tasks"][task]
        document["tasks"] = {task: table | {"models": {model: table["models"][model]}}}
        return self._space.pipeline(document)

    def _curves(self, judge: Judge, best: Point) -> list[Curve]:
        return [
            judge.curve(
                self._trials[owner(place) or (judge.task, SERVED)],
                ".".join(place),
                values,
                spelled(best),
            )
            for place, values in concerning(judge.task, self._space.axes).items()
        ]
