"""`tune` from end to end."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from headrace.consumers.processes import processes, results
from headrace.consumers.replay.fold import fold, warn_of_problems
from headrace.consumers.replay.shards import Shards
from headrace.consumers.replay.verdict import failure
from headrace.consumers.tune.findings import FEWEST_OTHERS, sameness
from headrace.consumers.tune.judge import Judge, judges
from headrace.consumers.tune.search import Search, Winner
from headrace.consumers.tune.settings import concerning
from headrace.consumers.tune.sorted_records import SortedRecords, sort_records
from headrace.consumers.tune.space import Space
from headrace.consumers.tune.split import Split
from headrace.consumers.tune.trial import Validation, run_trial
from headrace.stream import snapshot
from headrace.stream.errors import InputError, UsageError
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.anomalies import tables_of
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record

log = logging.getLogger(__name__)

# Each of these folds is as long as the usual validation part, which is the last of them.
WIDE_FOLDS = 4


@dataclass(frozen=True)
class Plan:
    """No `draws` means the whole grid; no `folds`, one validation part."""

    draws: int | None = None
    seed: int = 0
    folds: int | None = None
    metrics: Sequence[str] = ()
    delay: Delay | None = None
    jobs: int = 1


def tune(
    pipeline: Pipeline,
    records: Iterable[Record],
    plan: Plan,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Winner:
    """Find the best settings. `progress` hears how many of a round's trials are done."""
    if not pipeline.tasks:
        raise UsageError("there is nothing to tune: an anomaly task has no models")
    space, task_judges = Space(pipeline), judges(pipeline, plan.metrics)
    candidates = space.sample(plan.draws, plan.seed) if plan.draws else space.grid()
    snapshot.check(pipeline)

    with sort_records(records, Decoder(pipeline)) as ordered, ExitStack() as stack:
        bare = _without_models(space)
        _check_fit(bare, ordered)
        tuned = [judge for task, judge in task_judges.items() if concerning(task, space.axes)]
        split, widened = _split(bare, ordered, plan, tuned)
        pool = stack.enter_context(processes(plan.jobs)) if plan.jobs > 1 else None
        trial = partial(run_trial, split=split)

        def run(pipelines: Sequence[Pipeline]) -> Iterator[Validation]:
            if pipelines:
                progress(0, len(pipelines))
            validations = results(pool, trial, pipelines) if pool else map(trial, pipelines)
            for done, validation in enumerate(validations, 1):
                progress(done, len(pipelines))
                yield validation

        winner = Search(space, task_judges, run).winner(candidates, split)
    warn_of_problems(winner.shards, set())
    return winner._replace(widened=widened)


def _without_models(space: Space) -> Pipeline:
    tables = tables_of(space.document["tasks"], anomalous=False)
    tasks = {name: task | {"models": {}} for name, task in tables.items()}
    return space.pipeline(space.document | {"tasks": tasks})


def _split(
    bare: Pipeline, records: SortedRecords, plan: Plan, judges: Sequence[Judge]
) -> tuple[Split, str | None]:
    """A split whose validation labels can tell trials apart, and why it was widened, if it was."""

    def fault(split: Split) -> str | None:
        folds = run_trial(bare, split).folds
        whys = ((judge.task, sameness(judge, folds)) for judge in judges)
        return next((f"validation part of {task} {why}" for task, why in whys if why), None)

    split, widened = Split.of(records, plan.folds, plan.delay), None
    why = fault(split)
    if why and not plan.folds:
        widened = f"The usual {why}, so {WIDE_FOLDS} folds reach further back."
        split = Split.of(records, WIDE_FOLDS, plan.delay)
        why = fault(split)
    if why:
        raise InputError(
            f"nothing can be chosen: the {why}, in {split.sizes()['validation']:,} events. To tell "
            f"trials apart, labels must vary, with {FEWEST_OTHERS} outside the commonest class; "
            "tune on more data, or leave that task out"
        )
    return split, widened


def _check_fit(bare: Pipeline, records: SortedRecords) -> None:
    """Go through the file with no models, so that a typo does not wait for the whole search."""
    shards = Shards(bare)
    for _ in fold(shards, records.between(0, records.events + 1)):
        pass
    if error := failure(shards):
        raise error
    if rejected := sum(sum(view.rejected.values()) for view in shards.views()):
        log.warning("%s records are rejected; `headrace replay` says why", f"{rejected:,}")
