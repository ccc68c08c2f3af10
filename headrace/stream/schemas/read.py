"""The value in framed bytes."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeAlias, cast

from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas.schema import CACHED_SCHEMAS, HEADER_BYTES, Framed, Schema

Reader: TypeAlias = Callable[[bytes, Limits], Any]

# Each module has a `reader`, and is imported when a record first needs it.
FORMATS = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json"}
# Decoded, these take about twenty times as much.
REMEMBERED_BYTES = 3 << 20


class _Remembered:
    """A record is read for its time when inputs are merged, and soon after for all its fields.

    So the latest values stay with their bytes. A backlog of them would not fit in memory.
    """

    def __init__(self) -> None:
        self._latest: deque[Framed] = deque()
        self._size = 0

    def add(self, data: Framed, limits: Limits, value: Any) -> None:
        data.decoded = limits, value
        self._latest.append(data)
        self._size += len(data) + 32
        while self._size > REMEMBERED_BYTES and self._latest:
            oldest = self._latest.popleft()
            oldest.decoded = None
            self._size -= len(oldest) + 32


_remember = _Remembered().add


def read(data: Framed, limits: Limits) -> Any:
    """Raises `Unusable`. The value is shared, so it must not be changed."""
    if (decoded := data.decoded) and (decoded[0] is limits or decoded[0] == limits):
        return decoded[1]
    if not isinstance(schema := data.schema, Schema):
        raise Unusable("schema", schema.reason)
    try:
        value = reader_of(schema)(data[HEADER_BYTES:], limits)
    except Unusable:
        raise
    except Exception as error:
        # The libraries raise whatever the damage happens to cause.
        cause = "it ends too soon" if isinstance(error, EOFError) else str(error)[:200]
        name = FORMATS[schema.type].title()
        raise Unusable("schema", f"the record does not fit its {name} schema: {cause}") from None
    _remember(data, limits, value)
    return value


def unset(value: object, row: dict[str, Any], paths: tuple[str, ...]) -> list[str]:
    """Those of the paths whose value in `row` may only mean that the writer did not set them.

    Protobuf writes the same bytes for an ordinary field that is 0 and for one that is not set.
    """
    schema = value.schema if type(value) is Framed else None
    if not isinstance(schema, Schema) or schema.type != "PROTOBUF":
        return []
    from headrace.stream.schemas.protobuf import zeros

    found = zeros(schema, cast(bytes, value)[HEADER_BYTES:], paths)
    return [path for path, zero in found.items() if row.get(path) == zero]


@lru_cache(CACHED_SCHEMAS)
def reader_of(schema: Schema) -> Reader:
    """Raises whatever its library does, if the schema is not sound."""
    if schema.type not in FORMATS:
        raise ValueError(f"its type is {schema.type}, and headrace reads {', '.join(FORMATS)}")
    return cast(Reader, import_module(f"{__package__}.{FORMATS[schema.type]}").reader(schema))
