"""A record's value as a mapping, and back as bytes."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from headrace.stream.events.envelopes import Envelope, is_wrapper, payload_of, unwrapped
from headrace.stream.events.values import as_name, plain
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas.json import loads
from headrace.stream.schemas.read import read
from headrace.stream.schemas.schema import Framed

# A file's reader puts under this name the reason why it could not split a row into fields.
FAULT = "headrace.fault"

_KINDS = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
_KEY_LIMITS = Limits(record_bytes=10_000)


def parse(value: object, limits: Limits) -> dict[str, Any]:
    """The fields in a record's bytes, or the row that it already is. They must not be changed.

    Raises `Unusable`, which for a change event that deletes a row is `Deleted`.
    """
    if not isinstance(value, bytes):
        if isinstance(value, dict | Mapping):
            return value if type(value) is dict else dict(value)
        if value is None:
            raise Unusable("tombstone", "the record has no value (a tombstone)")
        raise Unusable("shape", f"the record is a {type(value).__name__}, not a mapping of fields")
    if len(value) > limits.record_bytes:
        raise Unusable(
            "size",
            f"the record has {len(value):,} bytes; limits.record_bytes is {limits.record_bytes:,}",
        )
    row = read(value, limits) if type(value) is Framed else loads(value, limits)
    if type(row) is not dict:
        kind = _KINDS.get(type(row), "a number")
        whole = "a record of fields" if type(value) is Framed else "one JSON object"
        raise Unusable("shape", f"the record is {kind}; it must be {whole}")
    return unwrapped(row) if "op" in row or "payload" in row or "__deleted" in row else row


def key_text(key: bytes) -> str:
    """A Kafka key as a name. One that has a schema is its value, or its fields' with | between."""
    if type(key) is Framed or key.startswith(b'{"schema":'):
        with suppress(Unusable, ValueError):
            value = _key_value(key)
            parts = value.values() if type(value) is dict else [value]
            return "|".join(as_name(part) or "" for part in parts)
    return key.decode("utf-8", "backslashreplace")


def key_fields(key: bytes | None) -> dict[str, Any]:
    """The fields of a Kafka key that is a record or a JSON object, as Debezium's are."""
    with suppress(Unusable):
        if key and type(value := _key_value(key)) is dict:
            return value
    return {}


def _key_value(key: bytes) -> Any:
    if len(key) > _KEY_LIMITS.record_bytes:
        raise Unusable("size", "the key is too long to be read")
    value = read(key, _KEY_LIMITS) if type(key) is Framed else loads(key, _KEY_LIMITS)
    return payload_of(value) if is_wrapper(value) else value


def to_bytes(value: bytes | Mapping[str, Any] | None) -> bytes | None:
    """A record's value for Kafka. A row becomes JSON that decodes to the same event."""
    return value if value is None or isinstance(value, bytes) else _encode(value)


_encode = msgspec.json.Encoder(
    enc_hook=lambda value: value.data if type(value) is Envelope else plain(value),
    decimal_format="number",
).encode
