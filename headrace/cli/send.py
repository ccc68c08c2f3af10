"""`headrace send`."""

import logging
from contextlib import closing
from typing import Annotated

from typer import Option

from headrace.cli.files import (
    DataFile,
    LabelsFile,
    PipelineFile,
    SourceFiles,
    progress_bar,
    sigterm_as_ctrl_c,
    source_files,
)
from headrace.cli.options import Broker, Client, KafkaOptions, Registry, connect

log = logging.getLogger(__name__)


def send(
    pipeline_file: PipelineFile,
    file: DataFile,
    broker: Broker,
    source: SourceFiles = None,
    labels: LabelsFile = None,
    rate: Annotated[float, Option(min=0, help="Records a second; 0 is flat out.")] = 0,
    partitions: Annotated[
        int | None,
        Option(min=1, help="For topics that do not exist yet. [default: 4; 1 without input.key]"),
    ] = None,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
    registry: Registry = None,
) -> None:
    """Send a recording, or any file that replay reads, to a pipeline's topics."""
    from headrace.producers.pace import paced
    from headrace.producers.send import Sender
    from headrace.stream.pipeline.pipeline import Pipeline
    from headrace.stream.transport.merging import open_inputs

    pipeline, connection = (
        Pipeline.load(pipeline_file),
        connect(broker, client, kafka_option, registry),
    )
    with (
        sigterm_as_ctrl_c(),
        open_inputs(file, pipeline, source_files(source), labels) as records,
        closing(Sender(connection, pipeline, partitions or pipeline.default_partitions)) as sender,
        progress_bar() as show,
    ):
        try:
            for count, record in enumerate(paced(records, rate), 1):
                sender.send(record)
                if rate or count % 1000 == 0:
                    show(f"{count:,} records", records.progress)
        finally:
            # Also after Ctrl-C or a damaged file, so that the user knows where it stopped.
            sender.flush()
            for topic, count in sender.sent.items():
                log.info("sent %s records to %s", f"{count:,}", topic)
