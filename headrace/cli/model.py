"""`headrace model`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option, Typer

from headrace.cli.explain_event import explain_event, print_lines
from headrace.cli.files import Json, PipelineFile, print_json
from headrace.cli.options import Broker, Client, KafkaOptions, OptionalBroker, Registry
from headrace.cli.state import operations, read_state
from headrace.stream.errors import UsageError

if TYPE_CHECKING:
    from headrace.consumers.worker.operations import Operations
    from headrace.stream.pipeline.pipeline import Pipeline
    from headrace.stream.shard import Shard
    from headrace.stream.view import Explanation

model = Typer(
    help="Promote, freeze, suspend or explain a running pipeline's models.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Action = Literal["promote", "freeze", "thaw", "suspend", "resume"]
Task = Annotated[str | None, Option(help="Only this task. [default: every task]")]


@model.command()
def promote(
    pipeline: PipelineFile,
    broker: Broker,
    model: Annotated[str | None, Argument(help="The model to serve.")] = None,
    task: Task = None,
    auto: Annotated[bool, Option("--auto", help="Choose by recent loss again.")] = False,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Pin a model as champion."""
    if auto == (model is not None):
        raise UsageError("name the model to pin, or pass --auto to unpin")
    _order(operations(pipeline, broker, client, kafka_option, registry), "promote", task, model)


@model.command("freeze", help="Stop learning. Predictions and scores go on.")
@model.command("thaw", help="Resume learning.")
def freeze_or_thaw(
    context: Context,
    pipeline: PipelineFile,
    broker: Broker,
    model: Annotated[str | None, Argument(help="Only this model. [default: every model]")] = None,
    task: Task = None,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    action: Action = "freeze" if context.info_name == "freeze" else "thaw"
    _order(operations(pipeline, broker, client, kafka_option, registry), action, task, model)


@model.command("suspend", help="Stop calling a model. It keeps what it has learned.")
@model.command("resume", help="Bring back a model that was suspended.")
def suspend_or_resume(
    context: Context,
    pipeline: PipelineFile,
    broker: Broker,
    model: Annotated[str, Argument(help="A model's name, or a step's or a detector's type.")],
    task: Task = None,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    action: Action = "suspend" if context.info_name == "suspend" else "resume"
    _order(operations(pipeline, broker, client, kafka_option, registry), action, task, model)


@model.command()
def explain(
    pipeline: PipelineFile,
    model: Annotated[str | None, Argument(help="[default: the champion]")] = None,
    task: Task = None,
    key: Annotated[str | None, Option(help="The key, for a model that each key has.")] = None,
    shard: Annotated[int | None, Option(min=0, help="[default: the key's, or the busiest]")] = None,
    broker: OptionalBroker = None,
    state: Annotated[Path | None, Option(metavar="FILE", help="Read this, not Kafka.")] = None,
    json: Json = False,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Rank the features by their effect on a model, and show its rules, weights or levels."""
    from headrace.stream import snapshot
    from headrace.stream.explain.shards import check_explainable, explanation, most_informed
    from headrace.stream.pipeline.pipeline import Pipeline

    loaded = Pipeline.load(pipeline)
    check_explainable(loaded, task or next(iter(loaded.tasks or loaded.anomalies)))
    wanted = _tasks(loaded, task, model)
    if state:
        snapshots = sorted(read_state(state, shard).items())
        shards: Iterable[Shard] = (snapshot.load(b, loaded, discard=True) for _, b in snapshots)
    elif broker:
        live = operations(pipeline, broker, client, kafka_option, registry)
        shards = (each for _, each in live.shards(shard))
    else:
        raise UsageError("say where the models are, with --broker or --state")
    found = most_informed(shards, key)
    number, tasks = found.partition, found.view().tasks
    names = {name: model or tasks[name].champion for name in wanted}
    explained = {name: explanation(found, name, model, key) for name in names}
    if json:
        parts = {n: {"model": names[n], "explanation": each} for n, each in explained.items()}
        return print_json({"shard": number, "tasks": parts})
    for name, each in explained.items():
        print_lines([f"{name}: {names[name] or 'no champion'}, shard {number}", *_lines(each)])
    return None


model.command()(explain_event)


def _tasks(pipeline: "Pipeline", task: str | None, model: str | None) -> list[str]:
    """The task named, or else every task that has the model."""
    from headrace.stream.tasks.commands import check_names

    having = [name for name, spec in pipeline.tasks.items() if model in (None, *spec.contenders)]
    names = [task] if task else having or list(pipeline.tasks or pipeline.anomalies)
    for name in names:
        check_names(pipeline, name, model)
    return names


def _order(live: "Operations", action: Action, task: str | None, model: str | None) -> None:
    from headrace.stream.extension import extension_types
    from headrace.stream.records import Command

    if model and not task and model not in extension_types(live.pipeline):
        having = _tasks(live.pipeline, task, model)
        task, *others = dict.fromkeys(live.pipeline.tasks[name].name for name in having)
        if others:
            raise UsageError(f"{task} and {others[0]} both have {model}; choose with --task")
    count = live.order(Command(action, task, model))
    when = "at once" if action == "suspend" else "once it has applied the events before it"
    print(f"sent to {count} shards; each obeys {when}")


def _lines(explanation: "Explanation") -> list[str]:
    figures = [*explanation.weights.items(), *explanation.levels.items()]
    lines = [*map(str, explanation.rules), *(f"{value:12.6g}  {name}" for name, value in figures)]
    if (effects := explanation.effects) and (total := sum(effects.features.values())):
        lines = [
            f"Effects on its predictions of {effects.events} recent events:",
            *(f"{n:12.4g}  {n / total:4.0%}  {name}" for name, n in effects.features.items()),
            *["What it has learned:"] * bool(lines),
            *lines,
        ]
    return [f"  {line}" for line in [*lines, explanation.note] if line]
