"""Parquet, a batch of rows at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any

from headrace.stream.errors import InputError
from headrace.stream.records import Record
from headrace.stream.transport.formats.opened import Opened

BATCH_CELLS = 50_000


def read_parquet(file: Opened) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    with ExitStack() as stack:
        source: IO[bytes] = file.stream
        if file.stream is not file.raw or not file.raw.seekable():
            # Parquet keeps its index at the end.
            source = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file.stream, source)
        try:
            table = pyarrow.parquet.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
            names, offset = file.as_expected(table.schema_arrow.names), 0
            size = 1 + BATCH_CELLS // max(1, len(names))
            for batch in table.iter_batches(size, use_threads=False):
                file.share_read = (offset + len(batch)) / table.metadata.num_rows
                for cells in zip(*map(_values, batch.columns), strict=True):
                    yield Record(dict(zip(names, cells, strict=True)), "events", 0, offset)
                    offset += 1
        except (pyarrow.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"{file.name} is damaged or cut short as Parquet: {error}") from error


def _values(column: Any) -> list[Any]:
    """Times become ISO 8601, which is cheaper than objects and is what JSON would carry."""
    import pyarrow

    if pyarrow.types.is_timestamp(column.type):
        utc = pyarrow.timestamp(column.type.unit, column.type.tz and "UTC")
        column = column.cast(utc).cast(pyarrow.string())
    # The option makes pyarrow build an object for each cell, at twenty times the cost.
    maps = "lossy" if pyarrow.types.is_nested(column.type) else None
    values: list[Any] = column.to_pylist(maps_as_pydicts=maps)
    return values
