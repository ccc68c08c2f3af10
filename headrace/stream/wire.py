"""A shard's outputs as the JSON of the output topics."""

import base64
from collections.abc import Iterable

import msgspec

from headrace.stream.events.payload import to_bytes
from headrace.stream.records import Alert, Prediction, Rejection

_json = msgspec.json.Encoder().encode


def encode(output: Prediction | Alert | Rejection) -> bytes:
    return encode_all([output])[0]


def encode_all(outputs: Iterable[Prediction | Alert | Rejection]) -> list[bytes]:
    return [_rejection(each) if type(each) is Rejection else _json(each) for each in outputs]


def _rejection(output: Rejection) -> bytes:
    record = output.record
    return _json(
        {
            "kind": output.kind,
            "reason": output.reason.encode(errors="replace").decode(),
            "source": record.source,
            "partition": record.partition,
            "offset": record.offset,
            "timestamp": record.timestamp,
            **_whole("key", record.key),
            **_whole("value", to_bytes(record.value)),
        }
    )


def _whole(name: str, value: bytes | None) -> dict[str, str | None]:
    """Bytes as text where they are UTF-8, and otherwise in Base64 under another name."""
    if value is None:
        return {name: None}
    try:
        return {name: value.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(value).decode()}
