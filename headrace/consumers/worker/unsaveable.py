"""Finding the models, steps and detectors that no snapshot could bring back.

Built-in models are known to be sound.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from headrace.stream import calls, pickling, plugins
from headrace.stream.pipeline.models import is_plugin
from headrace.stream.records import Command
from headrace.stream.shard import Shard
from headrace.stream.suspensions import extensions
from headrace.stream.tasks.contender import Contender


def unsaveable(shard: Shard) -> list[Command]:
    """A suspension for each that cannot be saved and loaded again."""
    found, pipeline = {}, shard.pipeline
    for task, name, learned in _suspects(shard):
        try:
            with calls.saving(task, name):
                pickling.loads(pickling.dumps(learned(), pipeline, name), pipeline)
        except Exception as error:
            reason = f"it can no longer be saved ({plugins.describe(error.__cause__ or error)})"
            found[task, name] = Command("suspend", task, name, reason)
    return list(found.values())


def take_back(shard: Shard, saved: Shard, suspensions: list[Command]) -> None:
    """Suspend these as they are in `saved`.

    Models still refer to the tasks of `saved`, until the shard is saved and loaded again.
    """
    for command in suspensions:
        for name, task in shard.tasks.items():
            if command.model and task.spec.name == command.task:
                task.ensemble[command.model].adopt(saved.tasks[name].ensemble[command.model])
        for ours, theirs in zip(extensions(shard), extensions(saved), strict=True):
            if ours.type == command.model:
                ours.take(theirs.learned())
        shard.obey(command)


def _suspects(shard: Shard) -> Iterator[tuple[str | None, str, Callable[[], Any]]]:
    """The task and name of each, and a way to get what it has learned."""
    for task in shard.tasks.values():
        for name, spec in task.spec.models.items():
            if is_plugin(spec.type):
                yield task.spec.name, name, partial(_states, task.ensemble[name])
    for each in extensions(shard):
        yield None, each.type, each.learned


def _states(contender: Contender) -> list[Any]:
    return [each.state() for each in contender.copies]
