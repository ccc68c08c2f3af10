"""Finding the models that no snapshot could bring back. Built-in ones are known to be sound."""

from headrace.stream import calls, pickling, plugins
from headrace.stream.pipeline.models import is_plugin
from headrace.stream.records import Command
from headrace.stream.shard import Shard


def unsaveable(shard: Shard) -> dict[tuple[str, str], str]:
    """By task and model, why each cannot be saved and loaded again."""
    found, pipeline = {}, shard.pipeline
    for task_name, task in shard.tasks.items():
        for name in [name for name, spec in task.spec.models.items() if is_plugin(spec.type)]:
            copies = task.ensemble.models[name], task.ensemble.challengers.get(name)
            try:
                with calls.saving(task.spec.name, name):
                    states = [each.state() for each in copies if each]
                    pickling.loads(pickling.dumps(states, pipeline, name), pipeline)
            except Exception as error:
                cause = plugins.describe(error.__cause__ or error)
                found[task_name, name] = f"it can no longer be saved ({cause})"
    return found


def take_back(shard: Shard, saved: Shard, models: dict[tuple[str, str], str]) -> list[Command]:
    """Suspend these models as they are in `saved`. Returns the commands that suspend them.

    They still refer to the tasks of `saved`, until the shard is saved and loaded again.
    """
    commands = []
    for (task, name), reason in models.items():
        ours, theirs = shard.tasks[task].ensemble, saved.tasks[task].ensemble
        ours.models[name] = theirs.models[name]
        ours.challengers.pop(name, None)
        ours.trials.pop(name, None)
        if name in theirs.trials:
            ours.challengers[name] = theirs.challengers[name]
            ours.trials[name] = theirs.trials[name]
        commands.append(Command("suspend", shard.tasks[task].spec.name, name, reason))
        shard.obey(commands[-1])
    return commands
