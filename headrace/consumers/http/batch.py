"""A request's body as valid records, or a 4xx that says which is wrong and why."""

import asyncio
import time
from typing import NamedTuple

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from headrace.consumers.http.questions import Posted
from headrace.stream.events.decoder import Decoder
from headrace.stream.events.payload import to_bytes
from headrace.stream.inputs import Role
from headrace.stream.records import Record, Source

MAX_BODY = 4 * 2**20
MAX_BATCH = 1000
BODY_SECONDS = 30

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Posting(NamedTuple):
    records: list[Posted]
    is_array: bool

    def refusal(self, index: int, reason: object, status: int = 422) -> HTTPException:
        return HTTPException(status, f"item {index}: {reason}" if self.is_array else str(reason))


async def read_body(request: Request, limit: int = MAX_BODY) -> bytes:
    too_large = HTTPException(413, f"the body is larger than {limit:,} bytes; send it in parts")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"the body did not arrive in {BODY_SECONDS} s") from None
    return bytes(body)


async def read_batch(
    request: Request,
    key: str | None,
    decoder: Decoder,
    source: Source,
    expected: Role,
) -> Posting:
    """The body's records, each decoded as a worker would decode it from `source`."""
    # A form cannot send this type, and another site's script must ask first, and is refused.
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send the header 'Content-Type: application/json'")
    body = await read_body(request)
    now = time.time_ns() // 1_000_000
    is_array = body.lstrip().startswith(b"[")
    batch = Posting([], is_array)
    values = _items(body) if is_array else [body]
    given = None if key is None else key.encode()
    records = (Record(value, source, 0, index, given, now) for index, value in enumerate(values))
    for decoded in decoder.rows(records):
        index, value = decoded.record.offset, to_bytes(decoded.record.value) or b""
        if fault := decoded.fault:
            raise batch.refusal(index, fault, 413 if fault.kind == "size" else 422)
        if (decoded.role == "labels") != (expected == "labels"):
            raise batch.refusal(index, _MISTAKEN[expected])
        kafka_key = decoded.key.encode() if given is None and decoded.key else given
        batch.records.append(Posted(value, kafka_key, now, decoded.key))
    return batch


_MISTAKEN = {
    "events": "it has an id, a target and no feature, so it is a label; post it to /labels",
    "labels": "on the events' topic a label must have an id, a target and no feature",
}


def _items(body: bytes) -> list[bytes]:
    try:
        items = _split(body)
    except (msgspec.DecodeError, RecursionError) as error:
        raise HTTPException(422, f"the body is not a JSON array of objects: {error}") from None
    if not items:
        raise HTTPException(422, "the array is empty")
    if len(items) > MAX_BATCH:
        raise HTTPException(413, f"the array has {len(items):,} items; the limit is {MAX_BATCH:,}")
    return [bytes(item) for item in items]
