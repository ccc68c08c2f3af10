"""A file's records in order of time, on disk, for every trial to read again."""

import math
import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from headrace.stream.errors import HeadraceError
from headrace.stream.events.decoder import Decoder
from headrace.stream.inputs import is_events
from headrace.stream.records import Record


@dataclass(frozen=True)
class SortedRecords:
    """Positions count events. A label stays behind the event that came before it in the file."""

    path: Path
    events: int

    def between(self, start: int, stop: int) -> Iterator[Record]:
        with closing(sqlite3.connect(self.path)) as database:
            rows = database.execute(
                "SELECT record FROM records WHERE position >= ? AND position < ? "
                "ORDER BY position, rowid",
                (start, stop),
            )
            for (record,) in rows:
                yield pickle.loads(record)


@contextmanager
def sort_records(records: Iterable[Record], decoder: Decoder) -> Iterator[SortedRecords]:
    """Copy the records, without operators' commands, to a private folder for this block."""
    with TemporaryDirectory(prefix="headrace-") as folder:
        path = Path(folder, "records.db")
        try:
            with closing(sqlite3.connect(path)) as database:
                events = _fill(database, _rows(records, decoder))
        except sqlite3.OperationalError as error:
            raise HeadraceError(
                f"cannot copy the records to {folder}: {error}; set TMPDIR to a place with room"
            ) from error
        yield SortedRecords(path, events)


def _fill(database: sqlite3.Connection, rows: Iterable[tuple[float, bool, bytes]]) -> int:
    database.executescript(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
        "CREATE TEMPORARY TABLE arrived (time, event, record)"
    )
    database.executemany("INSERT INTO arrived VALUES (?, ?, ?)", rows)
    database.executescript(
        "CREATE TABLE records AS SELECT"
        "  max(0, sum(event) OVER (ORDER BY time, rowid) - 1) AS position, record"
        "  FROM arrived ORDER BY time, rowid;"
        "CREATE INDEX positions ON records (position)"
    )
    return int(database.execute("SELECT total(event) FROM arrived").fetchone()[0])


def _rows(records: Iterable[Record], decoder: Decoder) -> Iterator[tuple[float, bool, bytes]]:
    latest: dict[int, float] = {}
    for row in decoder.rows(each for each in records if each.source != "commands"):
        # An unusable one keeps its place among the events, so that no label can move the split.
        record = row.record
        [time] = decoder.times_of([record]) if row.fault else [row.time]
        if row.role == "labels":
            # A trial has one task, and would take another task's label for an event.
            record = replace(record, source="labels")
        if is_events(record.source) and time is not None:
            latest[record.shard] = time
        time = latest.get(record.shard, -math.inf)
        yield time, is_events(record.source) and row.role in ("events", None), pickle.dumps(record)
