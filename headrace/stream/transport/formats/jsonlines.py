"""JSON Lines. A line is handed on as bytes, so a bad one is rejected as it would be from Kafka."""

from collections.abc import Iterator
from functools import partial

from headrace.stream.errors import InputError
from headrace.stream.records import Record
from headrace.stream.transport.formats.opened import Opened

MAX_LINE = 1 << 26


def read_json_lines(file: Opened) -> Iterator[Record]:
    lines = map(bytes.strip, iter(partial(file.stream.readline, MAX_LINE), b""))
    for offset, line in enumerate(filter(None, lines)):
        if len(line) > MAX_LINE // 2:
            raise InputError(f"{file.name}: record {offset + 1} is over {MAX_LINE >> 21} MiB long")
        if offset == 0 and line.endswith((b"{", b"[")):
            raise InputError(
                f"{file.name} spreads JSON over many lines; give it one object a line, "
                "as `jq -c` does"
            )
        yield Record(line, "events", 0, offset)
