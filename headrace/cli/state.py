"""`headrace state`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from headrace.cli.files import Json, PipelineFile, print_json
from headrace.cli.options import Broker, Client, KafkaOptions, Registry, connect
from headrace.cli.when import moment_of
from headrace.stream.errors import HeadraceError, InputError, UsageError

if TYPE_CHECKING:
    from headrace.consumers.worker.operations import Operations

log = logging.getLogger(__name__)

state = Typer(
    help="List, roll back, relearn, reset, reshard, export or import what a pipeline has learned.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Discard = Annotated[
    bool, Option("--discard-state", help="Go on even though that loses what a refusal listed.")
]


@state.command("list")
def list_(
    pipeline: PipelineFile,
    broker: Broker,
    json: Json = False,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Show the snapshots that are kept of each shard."""
    from headrace.consumers.worker.generations import moment

    rows = [
        {
            "shard": shard,
            "time": moment(each.time),
            "events": each.events,
            "bytes": each.size,
            "after": each.cut,
        }
        for shard, kept in operations(pipeline, broker, client, kafka_option, registry)
        .generations()
        .items()
        for each in kept
    ]
    if json:
        return print_json(rows)
    print(f"{'shard':>5}  {'time':24}  {'events':>13}  {'bytes':>13}  after")
    for row in rows:
        line = "{shard:5}  {time}  {events:13,}  {bytes:13,}".format_map(row)
        print(f"{line}  {row['after'] or ''}".rstrip())
    return None


@state.command()
def rollback(
    pipeline: PipelineFile,
    broker: Broker,
    to: Annotated[str, Option(metavar="WHEN", help="A time from `state list`, or an age: 26h.")],
    discard_state: Discard = False,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Go back to earlier models, and carry on from the present. Stop the workers first."""
    from headrace.consumers.worker.generations import moment

    when = moment_of("--to", to)
    chosen = operations(pipeline, broker, client, kafka_option, registry).rollback(
        when, discard_state
    )
    for shard, each in chosen.items():
        print(f"shard {shard} has its models of {moment(each.time)}, from {each.events:,} events")


@state.command()
def relearn(
    pipeline: PipelineFile,
    broker: Broker,
    since: Annotated[str, Option("--from", metavar="WHEN", help="A time, or an age: 7d.")],
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Train new models on what the topics still hold, and hand them to the running workers."""
    from headrace.consumers.worker.generations import moment

    when, total = moment_of("--from", since), 0
    live = operations(pipeline, broker, client, kafka_option, registry)
    for shard, events in live.relearn(when):
        total += events
        result = f"relearned {events:,} events" if events else "has no events, and keeps its models"
        print(f"shard {shard} {result}", flush=True)
    if not total:
        raise HeadraceError(f"no event since {moment(when)} has been answered, so nothing changed")
    print(f"workers that run {pipeline} take these models now, or else when they start")


@state.command()
def reset(
    pipeline: PipelineFile,
    broker: Broker,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Forget all that was learned, and carry on from the present. Stop the workers first."""
    count = operations(pipeline, broker, client, kafka_option, registry).reset()
    print(f"{_shards(count)} will start cold; `headrace state rollback` brings the models back")


@state.command()
def discard(
    pipeline: PipelineFile,
    broker: Broker,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Accept the loss that a worker has listed, and keep the rest. Stop the workers first."""
    count = operations(pipeline, broker, client, kafka_option, registry).discard()
    print(f"{_shards(count)} can go on; start the workers")


@state.command()
def reshard(
    pipeline: PipelineFile,
    broker: Broker,
    shards: Annotated[int, Option(min=1, max=1024, help="How many shards there are to be.")],
    discard_state: Discard = False,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Change the number of shards, and keep what was learned. Stop the workers first."""
    live = operations(pipeline, broker, client, kafka_option, registry)
    before = live.reshard(shards, discard_state)
    print(
        f"the number of shards {'stays' if before == shards else f'was {before}, and is'} {shards}"
    )
    if live.pipeline.shards not in (None, shards):
        print(f"set shards = {shards} in {pipeline} before you start the workers")


@state.command()
def export(
    pipeline: PipelineFile,
    broker: Broker,
    out: Annotated[Path, Option(metavar="FILE", help="For `replay --state` or `state import`.")],
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Save every shard's state, as of its last commit, to a file."""
    from headrace.stream import snapshot, statefile
    from headrace.stream.transport.atomic import write_atomically

    with write_atomically(out, [pipeline]) as file:
        shards = operations(pipeline, broker, client, kafka_option, registry).shards()
        snapshots = {number: snapshot.dump(shard) for number, shard in shards}
        file.write(statefile.pack(snapshots))
    log.info("wrote %s to %s", _shards(len(snapshots)), out)


@state.command("import")
def import_(
    pipeline: PipelineFile,
    file: Annotated[Path, Argument(help="From `replay --save-state`, `tune` or `state export`.")],
    broker: Broker,
    shard: Annotated[
        int | None, Option(min=0, help="Give every shard this one of the file.")
    ] = None,
    skip_backlog: Annotated[
        bool, Option("--skip-backlog", help="Leave unread what the input topics hold now.")
    ] = False,
    learn_backlog: Annotated[
        bool, Option("--learn-backlog", help="Learn what they hold, though the file may have too.")
    ] = False,
    partitions: Annotated[
        int | None,
        Option(
            min=1, help="For input topics that do not exist yet. [default: 4; 1 without input.key]"
        ),
    ] = None,
    discard_state: Discard = False,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Give a live pipeline the models in a file. Stop the workers first."""
    if skip_backlog and learn_backlog:
        raise UsageError("give --skip-backlog or --learn-backlog, not both")
    snapshots, skip = read_state(file, shard), False if learn_backlog else skip_backlog or None
    live = operations(pipeline, broker, client, kafka_option, registry)
    count = live.take_in(snapshots, partitions, skip, discard_state)
    print(f"{_shards(count)} took the models of {file}")


def operations(
    pipeline: Path, broker: str, client: Client, options: KafkaOptions, registry: Registry
) -> "Operations":
    from headrace.consumers.worker.operations import Operations
    from headrace.stream.pipeline.pipeline import Pipeline

    return Operations(Pipeline.load(pipeline), connect(broker, client, options, registry))


def read_state(file: Path, shard: int | None) -> dict[int, bytes]:
    """The snapshots in a state file, or only the one asked for."""
    from headrace.stream import statefile

    try:
        snapshots = statefile.unpack(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error
    if not snapshots:
        raise InputError(f"{file} holds no shard")
    if shard is not None and shard not in snapshots:
        raise UsageError(f"{file} has no shard {shard}; it has {sorted(snapshots)}")
    return snapshots if shard is None else {shard: snapshots[shard]}


def _shards(count: int) -> str:
    return f"{count} shard{'s' * (count != 1)}"
