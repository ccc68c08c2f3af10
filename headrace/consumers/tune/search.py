"""The search: each model's best settings, then the best whole pipeline, then its one test."""

import math
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from headrace.consumers.replay.shards import Shards
from headrace.consumers.tune.judge import Curve, Judge, Trial
from headrace.consumers.tune.settings import Point, applied, owner, spelled
from headrace.consumers.tune.space import Candidate, Space
from headrace.consumers.tune.trial import Evaluation, Split, Validation
from headrace.stream.errors import InputError
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.pipeline.pipeline import Pipeline

Runner: TypeAlias = Callable[[Sequence[Pipeline]], Iterable[Validation]]
"""Validates each pipeline, and gives the results in the same order."""


class Tuning(Struct):
    """One task's results. `test` and `baseline` are the winner's and `last_label`'s."""

    task: str
    metric: str
    best: dict[str, Any]
    validation: float | None
    spread: float | None
    test: float | None
    baseline: float | None
    trials: list[Trial]
    curves: list[Curve]


class Winner(NamedTuple):
    """`shards` has learned all the data, and its scores are those of the test part."""

    shards: Shards
    settings: dict[str, Any]
    split: dict[str, int]
    tunings: list[Tuning]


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
        tunings = []
        for task, judge in self._judges.items():
            served = judge.trial(validation, SERVED, spelled(best))
            if served.validation is None:
                raise InputError(
                    f"nothing can be chosen for {task}: its {judge.metric} is undefined on the "
                    "validation part, which has too few labels or classes"
                )
            self._trials.setdefault((task, SERVED), [served])
            trials = [t for (of, _), group in self._trials.items() if of == task for t in group]
            tunings.append(
                Tuning(
                    task,
                    judge.metric,
                    spelled(_concerning(task, best)),
                    served.validation,
                    served.spread,
                    judge.figure(test, SERVED),
                    judge.figure(test, BASELINE),
                    sorted(trials, key=judge.error),
                    self._curves(judge, best),
                )
            )
        return Winner(final.shards, spelled(best), split.sizes(), tunings)

    def _finalists(self, candidates: Sequence[Candidate]) -> list[Point]:
        """Each candidate, with the settings of each model that did best under it."""
        contests = [
            [
                [_Entry(task, model, _concerning(task, shared) | point) for point in points]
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
            errors[key] = self._judges[task].error(trial)
        return errors

    def _best_of(self, finalists: Sequence[Point]) -> Point:
        """The least product of the tasks' errors, which weighs each alike whatever its units."""
        validations = self._run([self._space.at(each) for each in finalists])
        errors = [0.0] * len(finalists)
        for number, validation in enumerate(validations):
            for task, judge in self._judges.items():
                trial = judge.trial(validation, SERVED, spelled(finalists[number]))
                self._trials[task, SERVED].append(trial)
                errors[number] += math.log(judge.error(trial))
        return finalists[errors.index(min(errors))]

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
            for place, values in _concerning(judge.task, self._space.axes).items()
        ]


def _concerning(task: str, point: Point) -> Point:
    return {place: v for place, v in point.items() if place[0] != "tasks" or place[1] == task}
