"""JSON, alone or behind a schema's id."""

import json
import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import msgspec

from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas import connect
from headrace.stream.schemas.nesting import too_deep
from headrace.stream.schemas.schema import Schema, has_header

_decode = msgspec.json.Decoder().decode
_NOT_STRUCTURE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_ARRAY, _OBJECT = b"[{"
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))


def reader(schema: Schema) -> Callable[[bytes, Limits], Any]:
    """The schema only tells where Kafka Connect's times and decimals are."""
    convert = connect.converter(json.loads(schema.text))
    return (lambda data, limits: convert(loads(data, limits))) if convert else loads


def loads(data: bytes, limits: Limits) -> Any:
    # Bytes that nest too deep are refused before any parser sees them.
    if (_ARRAY in data or _OBJECT in data[1:]) and _nests_deeper(data, limits.nesting):
        raise too_deep(limits)
    try:
        return _decode(data)
    except ValueError:
        return _leniently(data)


def _nests_deeper(data: bytes, limit: int) -> bool:
    if data.count(_OBJECT) + data.count(_ARRAY) <= limit:
        return False
    depths = accumulate(map(_DEPTH_CHANGE.__getitem__, _NOT_STRUCTURE.sub(b"", data)))
    return any(map(limit.__lt__, depths))


def _leniently(data: bytes) -> Any:
    """Python's json writes NaN, which JSON lacks, and a stray byte harms only its own field."""
    try:
        return json.loads(data.decode("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        framed = "; it starts like a schema registry's Avro or Protobuf, which needs --registry"
        raise Unusable(
            "json", f"the record is not JSON: {error}{framed * has_header(data)}"
        ) from None
