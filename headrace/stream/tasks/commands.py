"""Reading an operator's command, and checking it against the pipeline."""

import msgspec

from headrace.stream.errors import UsageError, nearest
from headrace.stream.extension import extension_types
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Record, Unusable


def check_names(pipeline: Pipeline, task: str | None, model: str | None) -> None:
    if task is None:
        if model is not None:
            raise UsageError(f"name the task of the model {model!r}")
        return
    if task in pipeline.anomalies:
        raise UsageError(f"{task!r} is an anomaly task, which has no models; freeze or thaw it")
    if task not in pipeline.tasks:
        tasks = [*pipeline.tasks, *pipeline.anomalies]
        hint = nearest(task, tasks) or f"; the tasks are {', '.join(tasks)}"
        raise UsageError(f"there is no task {task!r}{hint}")
    names = pipeline.tasks[task].contenders
    if model is not None and model not in names:
        hint = nearest(model, names) or f"; its models are {', '.join(names)}"
        raise UsageError(f"the task {task!r} has no model {model!r}{hint}")


def check_command(pipeline: Pipeline, command: Command) -> None:
    if command.action in ("suspend", "resume") and not command.model:
        raise UsageError(f"name the model to {command.action}")
    if command.action in ("suspend", "resume") and command.model in extension_types(pipeline):
        return
    if command.task in pipeline.anomalies and command.action != "promote" and not command.model:
        return
    check_names(pipeline, command.task, command.model)
    models = pipeline.tasks[command.task].models if command.task else {}
    if command.action == "promote" and command.model in models and models[command.model].shadow:
        raise UsageError(f"{command.model} is a shadow, and is never served; take out its `shadow`")
    if command.action != "promote" and command.model not in (None, *models):
        whole = command.action in ("freeze", "thaw")
        remedy = f"{command.action} the task" if whole else "name one of the file's models"
        raise UsageError(f"{command.model} learns nothing of its own; {remedy}")


def read_command(pipeline: Pipeline, record: Record) -> Command:
    try:
        value = record.value
        fields = msgspec.json.decode(value) if isinstance(value, bytes) else value
        command = msgspec.convert(fields, Command)
        check_command(pipeline, command)
    except (ValueError, RecursionError, msgspec.MsgspecError, UsageError) as error:
        raise Unusable("command", f"the command cannot be followed: {error}"[:300]) from error
    return command
