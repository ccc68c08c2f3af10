"""Writing the fleet's readings to a file or to Kafka."""

import csv
import io
import logging
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, TypeAlias

import msgspec

from headrace.producers.fleet import Fleet, Reading
from headrace.stream.errors import UsageError
from headrace.stream.records import Source
from headrace.stream.transport.atomic import write_atomically
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.interface import Producer

log = logging.getLogger(__name__)

Rows: TypeAlias = Iterable[tuple[Source, Reading]]

RETRY_SECONDS = 2
FLUSH_SECONDS = 1


def _write_json_lines(rows: Rows, out: BinaryIO) -> None:
    for _, row in rows:
        out.write(msgspec.json.encode(row) + b"\n")


def _write_csv(rows: Rows, out: BinaryIO) -> None:
    text = io.TextIOWrapper(out, encoding="utf-8", newline="")
    writer = csv.DictWriter(text, list(next(Fleet().readings())), lineterminator="\n")
    writer.writeheader()
    writer.writerows(row for _, row in rows)
    text.detach()


FORMATS = {".jsonl": _write_json_lines, ".ndjson": _write_json_lines, ".csv": _write_csv}


def to_file(rows: Rows, path: Path) -> None:
    """The extension chooses the format. `-` is JSON Lines on standard output, a row at a time."""
    if str(path) == "-":
        for row in rows:
            _write_json_lines([row], sys.stdout.buffer)
            sys.stdout.buffer.flush()
        return
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"{path}: the name must end in one of {', '.join(FORMATS)}")
    with write_atomically(path) as out:
        FORMATS[path.suffix.lower()](rows, out)


def to_kafka(
    rows: Rows, connection: Connection, topics: Mapping[Source, str], partitions: int
) -> None:
    """Send each row under its unit's key, once the broker answers and has the topics.

    Units are dealt out to the partitions in turn, since a hash of so few can leave one empty.
    An outage is logged and waited out. Rows that it left unacknowledged are sent again.
    """
    rows, units = iter(rows), dict[str, int]()
    unacknowledged: list[tuple[Source, Reading]] = []
    stopping = False
    while True:
        try:
            with closing(connection.admin()) as admin:
                counts = {topic: admin.create(topic, partitions) for topic in topics.values()}
            with closing(connection.producer()) as producer:
                log.info("sending to %s", " and ".join(topics.values()))
                try:
                    for source, row in _flushing(producer, unacknowledged, rows):
                        topic, unit = topics[source], row["unit"]
                        partition = units.setdefault(unit, len(units)) % counts[topic]
                        producer.send(topic, unit.encode(), msgspec.json.encode(row), partition)
                except KeyboardInterrupt:
                    log.info("stopping")
                    stopping = True
                return producer.flush()
        except TryAgain as error:
            if stopping:
                raise
            log.warning("%s; trying again", error)
            time.sleep(RETRY_SECONDS)


def _flushing(producer: Producer, unacknowledged: list[tuple[Source, Reading]], rows: Rows) -> Rows:
    """The unacknowledged rows and then the rest. Only a flush shows that the broker is away."""
    yield from unacknowledged
    due = 0.0
    for row in rows:
        unacknowledged.append(row)
        yield row
        if time.monotonic() >= due:
            producer.flush()
            unacknowledged.clear()
            due = time.monotonic() + FLUSH_SECONDS
