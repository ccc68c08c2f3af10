"""A registered schema, and the bytes that were written with one."""

import zlib
from functools import lru_cache
from typing import Any, Self, TypeGuard

from msgspec import Struct, msgpack

HEADER_BYTES = 5
CACHED_SCHEMAS = 1000


class Reference(Struct, frozen=True):
    """Another schema, which this one imports as `name`."""

    name: str
    subject: str
    schema: "Schema"


class Schema(Struct, frozen=True, cache_hash=True, omit_defaults=True, tag=True, tag_field="is"):
    """All that is needed to read a value, and to register its schema elsewhere.

    `descriptors` is Protobuf's text compiled: a FileDescriptorSet whose last file is this one.
    """

    type: str
    text: str
    references: tuple[Reference, ...] = ()
    descriptors: bytes = b""

    def __reduce__(self) -> tuple[Any, ...]:
        # Records are pickled one by one to be sorted on disk, each with its schema.
        return _unpacked, (_packed(self),)

    def imports(self) -> list[Reference]:
        """Its references and theirs, each name once and after all that it needs."""
        found: dict[str, Reference] = {}

        def visit(schema: Schema) -> None:
            for each in schema.references:
                if each.name not in found:
                    visit(each.schema)
                    found[each.name] = each

        visit(self)
        return list(found.values())


@lru_cache(CACHED_SCHEMAS)
def _packed(schema: Schema) -> bytes:
    return zlib.compress(msgpack.encode(schema))


@lru_cache(CACHED_SCHEMAS)
def _unpacked(packed: bytes) -> Schema:
    return msgpack.decode(zlib.decompress(packed), type=Schema)


class Unresolved(Struct, frozen=True, tag=True, tag_field="is"):
    """Why an id gave no schema that can be used. If `unknown`, the registry has none."""

    reason: str
    unknown: bool = False


class Framed(bytes):
    """A key or a value exactly as Kafka holds it, which also knows what its id stands for."""

    schema: Schema | Unresolved
    # What `read.py` last made of it, and under which limits.
    decoded: tuple[object, Any] | None = None

    def __new__(cls, data: bytes, schema: Schema | Unresolved) -> Self:
        framed = bytes.__new__(cls, data)
        framed.schema = schema
        return framed

    def __reduce__(self) -> tuple[Any, ...]:
        return Framed, (bytes(self), self.schema)


def has_header(data: object) -> TypeGuard[bytes]:
    """Whether it starts with a zero byte and a schema's id, which is above 0."""
    return isinstance(data, bytes) and len(data) >= HEADER_BYTES and _FIRST <= data < _PAST_LAST


def header(schema_id: int) -> bytes:
    return schema_id.to_bytes(HEADER_BYTES)


def id_of(data: bytes) -> int:
    return int.from_bytes(data[:HEADER_BYTES])


_FIRST, _PAST_LAST = header(1), header(2**31)
