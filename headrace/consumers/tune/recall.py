"""How well models do on events that they have learned: a second pass over the validation part."""

import copy
from collections.abc import Sequence

from headrace.consumers.replay.batches import batches
from headrace.consumers.replay.shards import Shards
from headrace.stream.columns import Columns, length
from headrace.stream.errors import StateError
from headrace.stream.records import Record
from headrace.stream.tasks.ensemble import Ensemble
from headrace.stream.tasks.objective import Objective
from headrace.stream.tasks.selector import Selector
from headrace.stream.tasks.task import Task

# A block is short, so that a model with a window still holds its events. But each block costs a
# copy of the models, so on a long file blocks grow rather than multiply.
SHORTEST, LONGEST, BLOCKS = 250, 10_000, 50
# A label that is still on its way at the end of a block was not learned. These are at most 1 in 4.
PER_WAITING = 4


class Recall:
    """Shards that follow a trial's a block behind, with the models that have learned that block.

    They take each record once and in order, so their features are the ones that the trial had.
    Their models predict and then learn, as the trial's did. All that differs is that these models
    have met the events before, so that is what the gap between the two scores measures.
    """

    def __init__(self, trial: Shards, events: int) -> None:
        self._trial = trial
        self.shards = Shards(trial.pipeline, trial.delay)
        self.shards.load(trial.dump())
        # In river's kNN an exact match answers alone, which would give every k the error 0.
        for shard in self.shards.in_order():
            shard.features.declared.nudge()
            for task in shard.tasks.values():
                task.labels.scaler.nudge()
        waiting = sum(shard.pending.size() for shard in trial.in_order())
        self.block = max(min(max(events // BLOCKS, SHORTEST), LONGEST), PER_WAITING * waiting)
        self.possible = events >= PER_WAITING * waiting

    def repeat(self, records: Sequence[Record]) -> None:
        """Apply the records that the trial has just applied."""
        for number, shard in self._trial.by_partition.items():
            for name, task in shard.tasks.items():
                _copy_models(task, self.shards[number].tasks[name])
        for batch in batches(records):
            self.shards.apply(batch)


class _Settled(Selector):
    """Keeps its champion and blend. Reviews would hand both to whichever model memorises."""

    def add(self, objective: Objective, table: Columns) -> int:
        return length(table)


def _copy_models(source: Task, task: Task) -> None:
    task.objective.restore(copy.deepcopy(source.objective.state()))
    task.expect(())
    task.ensemble = Ensemble(task.ensemble.context, None, task.ensemble.today)
    _, unreadable = task.ensemble.resume(source.ensemble.state())
    if unreadable:
        raise StateError(f"a model cannot be copied: {'; '.join(unreadable.values())}")
    task.selector = _Settled(task.objective, late=False)
    task.selector.resume(copy.deepcopy(source.selector.state()), lost=())
