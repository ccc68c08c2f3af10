"""Protobuf, read by Google's library from a schema's compiled descriptors."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas import logical
from headrace.stream.schemas.logical import NANOS, Convert
from headrace.stream.schemas.nesting import deeper, too_deep
from headrace.stream.schemas.schema import CACHED_SCHEMAS, Schema


def _struct(message: Any) -> dict[str, Any]:
    """The library's own mapping fails on a NaN, and its order differs between processes."""
    return {name: _value(message.fields[name]) for name in sorted(message.fields)}


def _list(message: Any) -> list[Any]:
    return [_value(each) for each in message.values]


def _value(message: Any) -> Any:
    match message.WhichOneof("kind"):
        case None | "null_value":
            return None
        case "struct_value":
            return _struct(message.struct_value)
        case "list_value":
            return _list(message.list_value)
        case kind:
            return getattr(message, kind)


_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String")
_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{name}Value": lambda m: m.value for name in _WRAPPERS},
    "google.protobuf.Struct": _struct,
    "google.protobuf.ListValue": _list,
    "google.protobuf.Value": _value,
    "google.protobuf.BytesValue": lambda m: logical.binary(m.value),
    "google.protobuf.Timestamp": lambda m: logical.instant(m.seconds * NANOS + m.nanos, NANOS),
    "google.protobuf.Duration": lambda m: m.seconds + m.nanos / NANOS,
    "google.type.Date": lambda m: date(m.year, m.month, m.day).isoformat(),
    "google.type.TimeOfDay": lambda m: logical.time_of_day(
        (m.hours * 3600 + m.minutes * 60 + m.seconds) * NANOS + m.nanos, NANOS
    ),
    "google.type.Decimal": lambda m: float(m.value or 0),
    "confluent.type.Decimal": lambda m: logical.decimal(m.value, m.scale),
}
_MESSAGES = {name: logical.lenient(convert) for name, convert in _KNOWN.items()}


def reader(schema: Schema) -> Callable[[bytes, Limits], Any]:
    class_at, plan = _classes(schema), cache(_plan)

    def read(data: bytes, limits: Limits) -> Any:
        rest = iter(data)
        message = class_at(_indexes(rest)).FromString(bytes(rest))
        return _Walk(plan, limits).value(message, limits.nesting)

    return read


def zeros(schema: Schema, data: bytes, paths: tuple[str, ...]) -> dict[str, Any]:
    """For those of the dotted paths that cannot be missing, what they are read as when not set."""
    return _zeros(schema, _indexes(iter(data)), paths)


@lru_cache(CACHED_SCHEMAS)
def _zeros(schema: Schema, indexes: tuple[int, ...], paths: tuple[str, ...]) -> dict[str, Any]:
    root, found = _classes(schema)(indexes).DESCRIPTOR, {}
    for path in paths:
        # A change event has its row under `after`.
        field = _field_at(root, path) or _field_at(root, f"after.{path}")
        if field and not field.is_repeated and not _can_be_missing(field):
            convert = _scalar(field)
            found[path] = convert(field.default_value) if convert else field.default_value
    return found


def _field_at(message: Any, path: str) -> Any:
    name, _, rest = path.partition(".")
    field = message and message.fields_by_name.get(name)
    return _field_at(field.message_type, rest) if field and rest else field


@lru_cache(CACHED_SCHEMAS)
def _classes(schema: Schema) -> Callable[[tuple[int, ...]], Any]:
    """Gives the class of the message at these indexes."""
    pool = DescriptorPool()
    for file in FileDescriptorSet.FromString(schema.descriptors).file:
        pool.Add(file)

    @cache
    def class_at(indexes: tuple[int, ...]) -> Any:
        names, messages = [file.package], file.message_type
        for index in indexes:
            if not 0 <= index < len(messages):
                raise ValueError(f"the schema has no message number {index}")
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return GetMessageClass(pool.FindMessageTypeByName(".".join(filter(None, names))))

    return class_at


def _indexes(data: Iterator[int]) -> tuple[int, ...]:
    return tuple(_varint(data) for _ in range(_varint(data))) or (0,)


def _varint(data: Iterator[int]) -> int:
    """In zigzag encoding, as the list of indexes that says which message this is."""
    number = 0
    for place, byte in enumerate(islice(data, 5)):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80 and not number & 1:
            return number >> 1
        if byte < 0x80:
            break
    raise ValueError("it has no list of message indexes after the id")


_Field = tuple[str, bool, str, bool, Convert | None]
"""A name; whether it can be absent; one, list or map; whether of messages; a scalar's converter."""


def _plan(message: Descriptor) -> list[_Field]:
    fields = []
    for field in message.fields:
        shape, item = "list" if field.is_repeated else "one", field
        if field.message_type and field.message_type.GetOptions().map_entry:
            shape, item = "map", field.message_type.fields_by_name["value"]
        optional = _can_be_missing(field)
        fields.append((field.name, optional, shape, bool(item.message_type), _scalar(item)))
    return fields


def _can_be_missing(field: Any) -> bool:
    return bool(field.has_presence and not field.has_default_value)


def _scalar(field: Any) -> Convert | None:
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number, number)
    return logical.binary if field.type == FieldDescriptor.TYPE_BYTES else None


class _Walk:
    """One message as a mapping. A field that cannot tell absence from zero is zero.

    The library's own mapping to JSON makes text of 64-bit numbers, and fails on any `Any`.
    """

    def __init__(self, plan: Callable[[Descriptor], list[_Field]], limits: Limits) -> None:
        self._plan, self._limits, self._room = plan, limits, limits.record_bytes

    def value(self, message: Any, levels: int) -> Any:
        if known := _MESSAGES.get(message.DESCRIPTOR.full_name):
            if deeper(value := known(message), max(levels, 0)):
                raise too_deep(self._limits)
            return value
        fields = self._plan(message.DESCRIPTOR)
        # Two bytes can stand for a message with any number of zeros.
        self._room -= len(fields)
        if self._room < 0:
            raise Unusable("size", "the record has more fields than limits.record_bytes")
        if levels < 1:
            raise too_deep(self._limits)
        row: dict[str, Any] = {}
        for name, optional, shape, nested, convert in fields:
            if optional and not message.HasField(name):
                row[name] = None
            elif shape != "one":
                row[name] = self._several(getattr(message, name), shape, nested, convert, levels)
            elif nested:
                row[name] = self.value(getattr(message, name), levels - 1)
            else:
                row[name] = convert(getattr(message, name)) if convert else getattr(message, name)
        return row

    def _several(
        self, field: Any, shape: str, nested: bool, convert: Convert | None, levels: int
    ) -> Any:
        if levels < 2:
            raise too_deep(self._limits)
        # A map's own order differs from one process to the next.
        keys = sorted(field) if shape == "map" else None
        items = list(field) if keys is None else [field[key] for key in keys]
        if nested:
            items = [self.value(item, levels - 2) for item in items]
        elif convert:
            items = list(map(convert, items))
        return items if keys is None else dict(zip(map(str, keys), items, strict=True))
