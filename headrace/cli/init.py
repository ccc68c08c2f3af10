"""`headrace init`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, echo

from headrace.cli.files import LabelsFile, SourceFiles, source_files
from headrace.cli.options import Client, KafkaOptions, OptionalBroker, Registry, connect
from headrace.stream.errors import UsageError

if TYPE_CHECKING:
    from headrace.stream.records import Source

RECENT_RECORDS = 8000


def _column(help_: str, *flags: str) -> object:
    return Option(*flags, metavar="COLUMN", help=help_)


def init(
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help="A sample, or - for standard input.")
    ] = None,
    target: Annotated[
        list[str] | None, _column("What to predict. Repeat it for more tasks.")
    ] = None,
    anomaly: Annotated[
        list[str] | None, _column("Watch this for anomalies, with no labels. Can be repeated.")
    ] = None,
    source: SourceFiles = None,
    labels: LabelsFile = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Read only such records. Can be repeated."),
    ] = None,
    ignore: Annotated[list[str] | None, _column("Leave this out. Can be repeated.")] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="VALUE", help="This means no value. Can be repeated.")
    ] = None,
    key: Annotated[str | None, _column("What reports, such as a device.")] = None,
    time: Annotated[
        list[str] | None, _column("The event's time. Repeat it for a time in several columns.")
    ] = None,
    id_: Annotated[str | None, _column("Joins a late label to its event.", "--id")] = None,
    time_format: Annotated[
        str | None,
        Option(metavar="FORMAT", help="As input.time_format: day_first, ms, %Y%m%d and the like."),
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of times that name none, as Europe/Paris.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="A,B,C", help="Names for a table that has no header.")
    ] = None,
    kind: Annotated[
        Literal["regression", "classification"] | None, Option(help="The kind of task.")
    ] = None,
    horizon: Annotated[
        list[str] | None,
        Option(
            metavar="DURATION",
            help="Forecast this far ahead, as 24h. Can be repeated. 1h..24h is each hour up to 24.",
        ),
    ] = None,
    label_delay: Annotated[
        str | None, Option(metavar="DELAY", help="Labels come this late: 3d, or 12 (events).")
    ] = None,
    name: Annotated[str | None, Option(help="The pipeline's name.")] = None,
    topic: Annotated[
        str | None, Option(help="The topic of events. Without FILE, sample its recent records.")
    ] = None,
    labels_topic: Annotated[str | None, Option(help="The topic of late labels.")] = None,
    broker: OptionalBroker = None,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Print a pipeline that fits a file or a topic. What options do not say is found out."""
    from headrace.stream.pipeline.infer.check import check
    from headrace.stream.pipeline.infer.draft import draft
    from headrace.stream.pipeline.infer.examine import examine
    from headrace.stream.pipeline.infer.sample import take_sample
    from headrace.stream.pipeline.infer.summary import summary
    from headrace.stream.pipeline.infer.survey import Choices, sample_file
    from headrace.stream.transport.files import open_records

    predicts, target = bool(target), target or anomaly
    if not target:
        raise UsageError("say what to predict with --target, or what to watch with --anomaly")
    if not predicts and (horizon or kind or labels or labels_topic or label_delay):
        raise UsageError("--horizon, --kind and the options of labels need a --target")
    header = [each.strip() for each in columns.split(",")] if columns else []
    choices = Choices(
        target,
        ignore or (),
        missing or (),
        key,
        time or (),
        id_,
        time_format,
        kind if predicts else "regression",
        timezone,
        header,
        horizon or (),
        label_delay,
        _conditions(where),
        anomaly or (),
        predicts,
    )
    with ExitStack() as stack:
        files = source_files(source).items()
        sources = {name: stack.enter_context(open_records(each)) for name, each in files}
        apart = stack.enter_context(open_records(labels, names=target)) if labels else None
        if file:
            sample = sample_file(file, choices, apart)
        elif topic and broker:
            from headrace.stream.transport.recent import recent

            topics: dict[str, Source] = {labels_topic: "labels"} if labels_topic else {}
            connection = connect(broker, client, kafka_option, registry)
            latest = recent(connection, topics | {topic: "events"}, RECENT_RECORDS)
            sample = take_sample(latest, target, False, apart, choices.where)
        else:
            raise UsageError("say what to sample: a FILE, or --topic TOPIC with --broker HOST:PORT")
        survey = examine(sample, choices, sources)
    name = name or topic or Path(file or "").name.partition(".")[0]
    text = draft(survey, name, topic, labels_topic)
    print(summary(survey, check(text, survey.sample)), file=sys.stderr)
    echo(text.encode(), nl=False)


def _conditions(options: list[str] | None) -> dict[str, list[str]]:
    where: dict[str, list[str]] = {}
    for option in options or ():
        column, _, value = option.partition("=")
        if not column or not value:
            raise UsageError(f"--where is {option!r}; it must be COLUMN=VALUE, as name=power")
        where.setdefault(column, []).append(value)
    return where
