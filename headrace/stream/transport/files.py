"""Any file that headrace reads, as a stream of records. Its first bytes tell its format."""

import bz2
import gzip
import io
import logging
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from headrace.stream.errors import InputError
from headrace.stream.events.batches import refusing_batches, split
from headrace.stream.events.sources import source_fields
from headrace.stream.events.timing import Timing
from headrace.stream.pipeline.inputs import Input, Reading
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import own_fields
from headrace.stream.records import Record
from headrace.stream.transport.atomic import AnyPath
from headrace.stream.transport.formats.delimited import read_delimited
from headrace.stream.transport.formats.jsonlines import read_json_lines
from headrace.stream.transport.formats.opened import Opened
from headrace.stream.transport.formats.parquet import read_parquet
from headrace.stream.transport.ordering import as_they_come, in_time_order
from headrace.stream.transport.recording import MAGIC, read_recording

log = logging.getLogger(__name__)

Format: TypeAlias = Callable[[Opened], Iterator[Record]]


def _zstd(stream: io.BufferedReader) -> Any:
    # Unlike zstandard's reader, pyarrow's notices a file that was cut short.
    import pyarrow

    return pyarrow.CompressedInputStream(stream, "zstd")


def _zip(stream: io.BufferedReader) -> Any:
    if not stream.seekable():
        raise zipfile.BadZipFile("it cannot come through a pipe; give its path")
    archive = zipfile.ZipFile(stream)
    members = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
    if len(members) != 1:
        raise zipfile.BadZipFile("it is a workbook or an archive of many files; give one, as CSV")
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise zipfile.BadZipFile(error) from error


def _refuse(cause: str) -> Format:
    def read(file: Opened) -> Iterator[Record]:
        raise InputError(f"{file.name} is {cause}")

    return read


COMPRESSIONS: dict[bytes, Callable[[io.BufferedReader], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": _zstd,
    rb"PK\x03\x04": _zip,
}
FORMATS: dict[bytes, Format] = {
    MAGIC: read_recording,
    rb"PAR1": read_parquet,
    rb"\xd0\xcf\x11\xe0": _refuse("a workbook; save its table as CSV"),
    rb"(\xef\xbb\xbf)?\s*\[\s*[{\]]": _refuse(
        "one JSON array; make it JSON Lines, one object a line, as `jq -c '.[]'` does"
    ),
    rb"(\xef\xbb\xbf)?\s*\{|[^\n]*\n\{\"": read_json_lines,
    rb"": read_delimited,
}


class Records:
    """A file's records, to be iterated once. `count` is how many have been given."""

    def __init__(self, file: Opened, records: Iterator[Record]) -> None:
        self.file, self._records = file, records
        self.count, self.remarks = 0, file.remarks

    def __iter__(self) -> Iterator[Record]:
        for record in self._records:
            self.count += 1
            yield record

    @property
    def progress(self) -> float | None:
        """The share that has been read, or None for a pipe."""
        return self.file.progress()


@contextmanager
def open_records(
    path: AnyPath,
    pipeline: Pipeline | None = None,
    names: Collection[str] = (),
    columns: Sequence[str] = (),
    input_: str = "events",
) -> Iterator[Records]:
    """Open a file, or standard input for "-". Raises `InputError`, then or while it is read.

    The pipeline's fields and `names` help to find a table's header, in whatever letter case, and
    `columns` stand in for one. With a pipeline that has a time, a plain file comes in time order.
    `input_` says which of the pipeline's inputs the file holds.
    """
    advancing = input_ == "events"
    if pipeline and not advancing:
        pipeline = _as_events(pipeline, input_)
    wanted = _wanted(pipeline) if pipeline else _Wanted({*names}, set(), columns)
    with ExitStack() as stack:
        file, records, format_ = _open(path, wanted, stack)
        for note in file.notes:
            log.warning("%s: %s", file.name, note)
        if pipeline and format_ is not read_recording:
            records = split(records, pipeline.input.each, pipeline.limits)
        if pipeline and not pipeline.input.each:
            targets = pipeline.triggers
            records = refusing_batches(records, targets, file.name)
        if pipeline and pipeline.input.time:
            timing, recorded = Timing(pipeline, advancing), format_ is read_recording
            if recorded or path == "-" or not Path(path).is_file() or str(path).startswith("/dev/"):
                records = as_they_come(records, timing, file, recorded)
            else:
                again, second_reading, _ = _open(path, wanted, stack)
                second_reading = split(second_reading, pipeline.input.each, pipeline.limits)
                ordered = in_time_order(records, second_reading, timing, again)
                file, records = again, stack.enter_context(closing(ordered))
        yield Records(file, records)


def _as_events(pipeline: Pipeline, input_: str) -> Pipeline:
    """A pipeline for which the records of labels or of a source are events."""
    changes: dict[str, Any] = {"sources": {}, "labels": None, "features": {}, "anomalies": {}}
    if source := pipeline.sources.get(input_):
        reading = {name: getattr(source, name) for name in Reading.model_fields}
        changes["input"] = Input.model_construct(key=source.on, **reading)
        changes |= {"features": source_fields(pipeline, input_), "tasks": {}}
    else:
        changes["input"] = pipeline.input.model_copy(update={"columns": [], "where": {}})
    return pipeline.model_copy(update=changes)


class _Wanted(NamedTuple):
    names: set[str]
    texts: set[str]
    columns: Sequence[str]


def _wanted(pipeline: Pipeline) -> _Wanted:
    spec, tasks = pipeline.input, pipeline.tasks.values()
    fields = own_fields(pipeline)
    names = {*filter(None, (spec.id, spec.key, *(each.on for each in pipeline.sources.values())))}
    names |= {*spec.time_fields, *spec.where}
    if spec.pivot:
        names.add(spec.pivot.name)
        return _Wanted({*names, spec.pivot.value}, names, spec.columns)
    names |= fields.keys()
    numbers = {name for name, feature in fields.items() if feature.type == "number"}
    numbers |= {
        task.target
        for task in tasks
        if task.family == "regression" or int in map(type, (task.positive, *task.classes))
    }
    names |= {task.target for task in tasks}
    return _Wanted(names, names - numbers, spec.columns)


def _open(
    path: AnyPath, wanted: _Wanted, stack: ExitStack
) -> tuple[Opened, Iterator[Record], Format]:
    name = "standard input" if path == "-" else str(path)
    with _explained(name):
        source: Any = (
            getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
            if path == "-"
            else stack.enter_context(io.FileIO(path))
        )
        stream = raw = io.BufferedReader(source, 1 << 16)
        # Holds on to `stream`, which would close `raw` if it were collected first.
        stack.callback(lambda: (raw.detach(), stream))
        if decompress := _matching(COMPRESSIONS, raw):
            stream = io.BufferedReader(decompress(raw), 1 << 16)
        file, format_ = Opened(name, stream, raw, *wanted), _matching(FORMATS, stream)
    records = stack.enter_context(closing(_read(format_, file)))
    first = next(records, None)
    if first is None:
        raise InputError(f"{name} is empty: it has no records")
    return file, chain([first], records), format_


def _matching(table: dict[bytes, Any], stream: io.BufferedReader) -> Any:
    start = stream.peek()
    return next((entry for pattern, entry in table.items() if re.match(pattern, start)), None)


def _read(format_: Format, file: Opened) -> Generator[Record, None, None]:
    with _explained(file.name):
        yield from format_(file)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text (it has the byte {error.object[error.start]:#x}). If it is "
            "UTF-16 or Windows-1252, save it as UTF-8, or convert it with iconv"
        ) from error
    except zipfile.BadZipFile as error:
        raise InputError(f"cannot read {name} as a zip file: {error}") from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"cannot read {name}: {cause}") from error
