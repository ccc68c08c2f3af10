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
            try:
                with calls.saving(task.spec.name, name):
                    states = [each.state() for each in task.ensemble[name].copies]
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
        shard.tasks[task].ensemble[name].adopt(saved.tasks[task].ensemble[name])
        commands.append(Command("suspend", shard.tasks[task].spec.name, name, reason))
        shard.obey(commands[-1])
    return commands
