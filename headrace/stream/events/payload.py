"""A record's value as a mapping, and back as bytes."""

import json
import re
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import msgspec

from headrace.stream.events.values import plain
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable

# A file's reader puts under this name the reason why it could not split a row into fields.
FAULT = "headrace.fault"

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=plain, decimal_format="number").encode
_NOT_STRUCTURE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_ARRAY, _OBJECT = b"[{"
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
_KINDS = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


def parse(value: object, limits: Limits) -> dict[str, Any]:
    """The JSON object in a record's bytes, or the row that it already is. Raises `Unusable`."""
    if not isinstance(value, bytes):
        if isinstance(value, dict | Mapping):
            return value if type(value) is dict else dict(value)
        if value is None:
            raise Unusable("tombstone", "the record has no value (a tombstone)")
        raise Unusable("shape", f"the record is a {type(value).__name__}, not a mapping of fields")
    # Bytes that are too many or nest too deep are refused before any parser sees them.
    if len(value) > limits.record_bytes:
        raise Unusable(
            "size",
            f"the record has {len(value):,} bytes; limits.record_bytes is {limits.record_bytes:,}",
        )
    if (_ARRAY in value or _OBJECT in value[1:]) and _nests_deeper(value, limits.nesting):
        raise Unusable("nesting", f"the record nests deeper than limits.nesting, {limits.nesting}")
    try:
        row = _decode(value)
    except ValueError:
        row = _leniently(value)
    if type(row) is not dict:
        kind = _KINDS.get(type(row), "a number")
        raise Unusable("shape", f"the record is {kind}; it must be one JSON object")
    return row


def _nests_deeper(value: bytes, limit: int) -> bool:
    if value.count(_OBJECT) + value.count(_ARRAY) <= limit:
        return False
    depths = accumulate(map(_DEPTH_CHANGE.__getitem__, _NOT_STRUCTURE.sub(b"", value)))
    return any(map(limit.__lt__, depths))


def _leniently(value: bytes) -> Any:
    """Python's json writes NaN, which JSON lacks, and a stray byte harms only its own field."""
    try:
        return json.loads(value.decode("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        framed = "; it starts like a schema registry's Avro or Protobuf" * value.startswith(b"\0")
        raise Unusable("json", f"the record is not JSON: {error}{framed}") from None


def to_bytes(value: bytes | Mapping[str, Any] | None) -> bytes | None:
    """A record's value for Kafka. A row becomes JSON that decodes to the same event."""
    return value if value is None or isinstance(value, bytes) else _encode(value)
