"""Kafka Connect's logical types in JSON.

Connect describes a value either in its own words, beside it, or as a JSON Schema in a registry.
"""

from functools import partial
from typing import Any

from headrace.stream.schemas import logical
from headrace.stream.schemas.logical import Convert


def converter(schema: Any) -> Convert | None:
    """What converts the times and decimals in a value of this schema, if it has any."""
    if not isinstance(schema, dict):
        return None
    if name := schema.get("name") or schema.get("title"):
        parameters = _of(schema, "parameters", dict) or _of(schema, "connect.parameters", dict)
        # A JSON Schema's title is free text, and Connect's names have dots.
        if "." in str(name) and (convert := logical.converter(name, parameters)):
            return convert
    if items := converter(schema.get("items")):
        return partial(_list, items)
    # This is how an optional value is written.
    branches = [each for each in _of(schema, "oneOf", list) if each != {"type": "null"}]
    if len(branches) == 1:
        return converter(branches[0])
    fields = _of(schema, "properties", dict) or {
        str(each.get("field")): each for each in _of(schema, "fields", list) if type(each) is dict
    }
    found = {name: convert for name, each in fields.items() if (convert := converter(each))}
    return partial(_struct, found) if found else None


def _of(schema: dict[str, Any], name: str, kind: type) -> Any:
    return part if isinstance(part := schema.get(name), kind) else kind()


def _list(convert: Convert, value: Any) -> Any:
    return list(map(convert, value)) if type(value) is list else value


def _struct(fields: dict[str, Convert], value: Any) -> Any:
    if type(value) is not dict:
        return value
    return value | {name: convert(value[name]) for name, convert in fields.items() if name in value}
