"""`headrace simulate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from headrace.cli.files import sigterm_as_ctrl_c
from headrace.cli.options import Client, KafkaOptions, OptionalBroker, connect
from headrace.stream.errors import UsageError

if TYPE_CHECKING:
    from headrace.stream.records import Source

FILE_EVENTS = 10_000
ENDLESS_RATE = 100


def simulate(
    units: Annotated[int, Option(help="How many airco units report.")] = 20,
    events: Annotated[
        int | None,
        Option(min=0, help=f"Stop after this many. [default: {FILE_EVENTS} to a file, else never]"),
    ] = None,
    seed: Annotated[int, Option(help="The same seed gives the same readings.")] = 42,
    rate: Annotated[
        float | None,
        Option(
            min=0, help=f"Readings a second; 0 is flat out. [default: {ENDLESS_RATE} if endless]"
        ),
    ] = None,
    drift_at: Annotated[
        int | None, Option(min=0, help="The event at which the occupants' habits change.")
    ] = None,
    drift_over: Annotated[int, Option(help="Spread that change over this many events.")] = 0,
    fault: Annotated[
        list[str] | None,
        Option(
            metavar="KIND:UNIT:EVENT[:SENSOR]",
            help="Break a unit: spike, shift, noise, stuck, relation, shape or silent. Repeatable.",
        ),
    ] = None,
    label_delay: Annotated[
        str | None, Option(help="Send the targets apart, this much later: 30m, or 12 (events).")
    ] = None,
    out: Annotated[
        Path | None, Option(help="A .jsonl or .csv file, or - for standard output.")
    ] = None,
    broker: OptionalBroker = None,
    topic: Annotated[str, Option(help="The topic of readings.")] = "airco.readings",
    labels_topic: Annotated[str, Option(help="The topic of late labels.")] = "airco.labels",
    partitions: Annotated[int, Option(min=1, help="For topics that do not exist yet.")] = 4,
    client: Client = "kafka-python",
    kafka_option: KafkaOptions = None,
) -> None:
    """Produce airco readings, to a file or to Kafka."""
    from headrace.producers.faults import Fault
    from headrace.producers.fleet import INTERVAL, Fleet, with_late_labels
    from headrace.producers.pace import paced
    from headrace.producers.simulate import Rows, to_file, to_kafka
    from headrace.stream.pipeline.delay import Delay

    if events is None and out and str(out) != "-":
        events = FILE_EVENTS
    if rate is None:
        rate = ENDLESS_RATE if events is None else 0
    faults = [Fault.parse(each) for each in fault or ()]
    readings = paced(Fleet(units, seed, drift_at, drift_over, faults).readings(events), rate)

    rows: Rows = (("events", reading) for reading in readings)
    topics: dict[Source, str] = {"events": topic}
    if delay := Delay.parse(label_delay):
        turns = math.ceil(delay.seconds / INTERVAL)
        rows = with_late_labels(readings, delay.events + turns * units)
        topics["labels"] = labels_topic

    with sigterm_as_ctrl_c():
        if out:  # before the broker, which may come from the environment
            to_file(rows, out)
        elif broker:
            to_kafka(rows, connect(broker, client, kafka_option), topics, partitions)
        else:
            raise UsageError("say where the readings go: --out FILE or --broker HOST:PORT")
