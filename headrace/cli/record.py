"""`headrace record`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from headrace.cli.files import PipelineFile, progress_bar, sigterm_as_ctrl_c
from headrace.cli.options import Broker, Client, KafkaOptions, Registry, connect
from headrace.cli.when import moment_of
from headrace.stream.errors import HeadraceError

log = logging.getLogger(__name__)


def record(
    pipeline_file: PipelineFile,
    broker: Broker,
    out: Annotated[Path, Option(metavar="FILE", help="The recording to write.")],
    since: Annotated[
        str | None,
        Option(metavar="WHEN", help="Leave out events and labels before a time, or an age: 26h."),
    ] = None,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Save what a pipeline's topics hold now, so that a replay equals what ran live."""
    from headrace.consumers.record import recorded
    from headrace.stream.inputs import is_events
    from headrace.stream.pipeline.pipeline import Pipeline
    from headrace.stream.transport.atomic import write_atomically
    from headrace.stream.transport.recording import RecordingWriter

    when = None if since is None else moment_of("--since", since)
    pipeline, connection = (
        Pipeline.load(pipeline_file),
        connect(broker, client, kafka_option, registry),
    )
    with (
        sigterm_as_ctrl_c(),
        write_atomically(out, [pipeline_file]) as file,
        RecordingWriter(file) as recording,
        progress_bar() as show,
    ):
        worthwhile = False
        for each in recorded(connection, pipeline, when):
            worthwhile = worthwhile or not since or is_events(each.source)
            recording.write(each)
            if recording.count % 1000 == 0:
                show(f"{recording.count:,} records", None)
        if not worthwhile:
            empty = f"has nothing since {since}" if since else "is empty"
            raise HeadraceError(f"{pipeline.events_topic} {empty}, so nothing was recorded")
    log.info("recorded %s records in %s", f"{recording.count:,}", out)
