"""Predictions as Avro. One schema, with the fields of their JSON, serves every pipeline."""

import json
from datetime import datetime
from io import BytesIO
from typing import Any

import fastavro
import msgspec
from msgspec import inspect

from headrace.stream.records import Prediction
from headrace.stream.schemas.schema import Schema, header

# In the order of a union's branches: Avro takes a whole number for a double too.
_SCALARS: dict[type, Any] = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "long",
    inspect.FloatType: "double",
    inspect.StrType: "string",
    inspect.DateTimeType: {"type": "long", "logicalType": "timestamp-micros"},
}


def _type(node: inspect.Type, defined: set[str]) -> Any:
    match node:
        case inspect.StructType(cls=cls) if cls.__name__ in defined:
            return cls.__name__
        case inspect.StructType(cls=cls, fields=fields):
            defined.add(cls.__name__)
            listed = [_field(field, defined) for field in fields]
            return {"type": "record", "name": cls.__name__, "fields": listed}
        case inspect.UnionType(types=types):
            ranks = {kind: rank for rank, kind in enumerate(_SCALARS)}
            ordered = sorted(types, key=lambda each: ranks.get(type(each), len(ranks)))
            return [_type(each, defined) for each in ordered]
        case inspect.DictType(value_type=value):
            return {"type": "map", "values": _type(value, defined)}
        case inspect.ListType(item_type=item) | inspect.TupleType(item_types=(item, *_)):
            return {"type": "array", "items": _type(item, defined)}
    return _SCALARS[type(node)]


def _field(field: inspect.Field, defined: set[str]) -> dict[str, Any]:
    default = {} if field.required else {"default": field.default}
    return {"name": field.encode_name, "type": _type(field.type, defined), **default}


_RECORD = _type(inspect.type_info(Prediction), set()) | {"namespace": "headrace"}
_PARSED = fastavro.parse_schema(_RECORD)
SCHEMA = Schema("AVRO", json.dumps(_RECORD))


def serialize(schema_id: int, prediction: Prediction) -> bytes:
    out = BytesIO()
    out.write(header(schema_id))
    fields = msgspec.to_builtins(prediction, builtin_types=[datetime])
    fastavro.schemaless_writer(out, _PARSED, fields, disable_tuple_notation=True)
    return out.getvalue()
