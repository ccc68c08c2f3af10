"""A file's records in the order of their times, sorted on disk."""

import logging
import pickle
import sqlite3
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import count, pairwise

from headrace.stream.errors import InputError
from headrace.stream.events.paths import find
from headrace.stream.events.payload import parse
from headrace.stream.events.timing import DAY, Timing
from headrace.stream.records import Record
from headrace.stream.transport.formats.opened import Opened

log = logging.getLogger(__name__)


def in_time_order(
    first_reading: Iterable[Record], records: Iterable[Record], timing: Timing, file: Opened
) -> Generator[Record, None, None]:
    """The first reading shows whether there is anything to sort."""
    deque(timing.watch(first_reading), maxlen=0)
    # Where labels stand among the events, the order says when each of them came.
    _report(timing, file, "it has late labels" if timing.has_labels else None)
    if timing.back and not timing.has_labels:
        log.info("%s: sorting it by time (steps back in time: %d)", file.name, timing.back)
    in_order = timing.has_labels or not (timing.back or timing.has_repeated_hour)
    yield from records if in_order else _sorted(records, timing, file)


def as_they_come(
    records: Iterable[Record], timing: Timing, file: Opened, recorded: bool
) -> Iterator[Record]:
    """For a recording, whose order is that of the service, and a pipe, which may never end."""
    yield from timing.watch(records)
    _report(timing, file, None if recorded else "it is not a file")


def _report(timing: Timing, file: Opened, unsorted_because: str | None) -> None:
    for doubt in timing.doubts():
        log.warning("%s: %s", file.name, doubt)
    disorder = timing.back > (timing.forward if timing.has_labels else 0)
    if unsorted_because and (disorder or timing.has_repeated_hour):
        found = "steps back" if disorder else "has an hour that comes twice, read as the first"
        log.warning("%s keeps its order, as %s; its time %s", file.name, unsorted_because, found)


def _sorted(records: Iterable[Record], timing: Timing, file: Opened) -> Iterator[Record]:
    """`timing` has seen these records. One without a time stays beside the one before it."""
    direction = -1 if timing.back > timing.forward else 1
    # For each key and night, the places and times of the records in the hour that comes twice.
    hours: defaultdict[object, list[tuple[int, float]]] = defaultdict(list)

    def rows() -> Iterator[tuple[int, float | None, bytes]]:
        latest = None
        for place, record in zip(count(step=direction), records):
            if (time := timing.decoder.times_of([record])[0]) is not None:
                latest = time
                if timing.in_repeated_hour(time) and timing.times.repeat(*timing.raw(record)):
                    hours[timing.decoder.key_of(record), time // (7 * DAY)].append((place, time))
            yield place, latest, pickle.dumps(record)

    try:
        with closing(sqlite3.connect("")) as store:
            store.execute("create table rows (place integer primary key, time, record)")
            total = store.executemany("insert into rows values (?, ?, ?)", rows()).rowcount
            for place in (place for hour in hours.values() for place in _second(sorted(hour))):
                [[blob]] = store.execute("select record from rows where place = ?", [place])
                record = _repeated(pickle.loads(blob), timing)
                row = (*timing.decoder.times_of([record]), pickle.dumps(record), place)
                store.execute("update rows set time = ?, record = ? where place = ?", row)
            ordered = store.execute("select record from rows order by time, place")
            for done, [blob] in enumerate(ordered):
                file.share_read = done / total
                yield pickle.loads(blob)
    except sqlite3.Error as error:
        raise InputError(
            f"cannot sort {file.name} by time: {error}; set TMPDIR to a folder with room"
        ) from error


def _second(hour: list[tuple[int, float]]) -> list[int]:
    """The places from where the clock steps back; or, if it shows one time, the later half."""
    places, times = zip(*hour, strict=True)
    half = (len(times) + 1) // 2 if len(set(times)) == 1 else len(times)
    return list(
        places[next((at + 1 for at, (a, b) in enumerate(pairwise(times)) if b < a), half) :]
    )


def _repeated(record: Record, timing: Timing) -> Record:
    """The record with its offset written out, so that it means the same wherever it goes."""
    row, name = dict(parse(record.value, timing.pipeline.limits)), timing.times.fields[0]
    parent, _, leaf = name.rpartition(".")
    holder = find(row, parent)
    holder, name = (holder, leaf) if isinstance(holder, dict) and leaf in holder else (row, name)
    holder[name] = timing.times.repeat(*timing.raw(record))
    return Record(row, offset=record.offset)
