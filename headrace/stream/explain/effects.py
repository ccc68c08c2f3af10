"""Ranking features by how far they move a model's predictions."""

from collections.abc import Iterator

import numpy as np

from headrace.stream.columns import length, take
from headrace.stream.explain.probe import Probe
from headrace.stream.explain.views import Effects
from headrace.stream.tasks.task import Task

# A wide task is measured on fewer events, so that the models read about so many values in all.
VALUES, FEWEST = 1_000_000, 8
# One step asks the model about so many values, or else about one group.
STEP_VALUES = 10_000


def effects(task: Task, model: str) -> Effects | None:
    """None until the model can predict some recent events."""
    *_, found = measuring(task, model)
    return found


def measuring(task: Task, model: str) -> Iterator[Effects | None]:
    """`effects` in short steps, between which the task may learn. The last gives the result."""
    probe, sample = Probe(task, model), task.sample.events()
    groups, count = probe.groups, len(probe.groups.names)
    size = min(length(sample), max(VALUES // (count * groups.width), FEWEST))
    if size < 3:
        yield None
        return
    rng = np.random.default_rng(0)
    order = rng.permutation(length(sample))[:size]
    first, second, third = (take(sample, np.roll(order, n)) for n in range(3))
    # A model may remember a real event, and then any change to it would seem to matter.
    made_up = groups.mixed(first, second, rng.random((size, count)) < 0.5)
    at_once, moves = max(STEP_VALUES // (size * groups.width), 1), []
    for start in range(0, count, at_once):
        # The first block of rows swaps nothing.
        swapped = np.array([-1, *range(count)[start : start + at_once]])
        rows = np.tile(np.arange(size), len(swapped))
        mask = swapped.repeat(size)[:, None] == np.arange(count)
        said = probe.predict(groups.mixed(take(made_up, rows), take(third, rows), mask))
        said = said.reshape(len(swapped), size, -1)
        moves.append(abs(said[1:] - said[0]).max(axis=2))
        yield None
    known = np.isfinite(moved := np.concatenate(moves)).all(axis=0)
    if known.any():
        yield Effects(model, int(known.sum()), groups.shown(moved[:, known].mean(axis=1).tolist()))
