"""Avro, read by fastavro with the schema that it was written with."""

import json
import math
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any, NoReturn
from uuid import UUID

import fastavro
from fastavro.read import LOGICAL_READERS

from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas import logical
from headrace.stream.schemas.nesting import deeper, too_deep
from headrace.stream.schemas.schema import Schema

# fastavro's own logical types fail a whole record for one odd date, and lack Debezium's.
OURS = "headrace"
_PRIMITIVES = ("null", "boolean", "int", "long", "float", "double", "bytes", "string")


def _convert(value: Any, written: Any, _: object) -> Any:
    return written[OURS](value)


LOGICAL_READERS.update({f"{kind}-{OURS}": _convert for kind in (*_PRIMITIVES, "fixed", "record")})


def reader(schema: Schema) -> Callable[[bytes, Limits], Any]:
    types = _Types(schema)
    whole, depth = types.prepared(json.loads(schema.text), "")
    parsed = fastavro.parse_schema(whole)

    def read(data: bytes, limits: Limits) -> Any:
        stream = BytesIO(data)
        try:
            value = fastavro.schemaless_reader(
                stream, parsed, handle_unicode_errors="surrogateescape"
            )
        except RecursionError:
            raise too_deep(limits) from None
        if left := len(data) - stream.tell():
            raise ValueError(f"{left:,} bytes are left over")
        if depth > limits.nesting and deeper(value, limits.nesting):
            raise too_deep(limits)
        return value

    return read


class _Types:
    """Makes one schema of a schema and its references, with our converters as logical types."""

    def __init__(self, schema: Schema) -> None:
        self._imported: dict[str, tuple[Any, str]] = {}
        self._depths: dict[str, float] = {}
        self._weightless = {"null"}
        self._lists = 0
        for each in schema.imports():
            self._index(json.loads(each.schema.text), "")

    def prepared(self, node: Any, space: str) -> tuple[Any, float]:
        """The type, and how deep its values can nest."""
        if isinstance(node, list):
            branches = [self.prepared(branch, space) for branch in node]
            return [each for each, _ in branches], max((n for _, n in branches), default=0)
        if isinstance(node, str):
            return self._named(node, space)
        kind = node["type"]
        if kind in ("record", "error"):
            return self._record(node, space)
        if kind in ("array", "map"):
            part = "items" if kind == "array" else "values"
            inner, depth = self.prepared(node[part], space)
            if kind == "array" and self._takes_no_bytes(inner):
                # Four bytes could ask for millions of them.
                self._lists += 1
                item = {"type": "record", "name": f"{OURS}.Item{self._lists}"}
                inner = _converted(item | {"fields": [{"name": "item", "type": inner}]}, _refuse)
            return {"type": kind, part: inner}, depth + 1
        if kind in ("enum", "fixed"):
            name, part = _full_name(node, space), "symbols" if kind == "enum" else "size"
            self._depths[name] = 0
            if not node[part]:
                self._weightless.add(name)
            return _converted({"type": kind, "name": name, part: node[part]}, _converter(node)), 0
        if kind in _PRIMITIVES:
            convert = _converter(node)
            return (_converted({"type": kind}, convert) if convert else kind), 0
        return self.prepared(kind, space)

    def _named(self, name: str, space: str) -> tuple[Any, float]:
        if name in _PRIMITIVES:
            return self.prepared({"type": name}, space)
        for full in (_full_name({"name": name}, each) for each in (space, "")):
            if full in self._depths:
                return full, self._depths[full]
            if full in self._imported:
                return self.prepared(*self._imported[full])
        raise ValueError(f"it uses the type {name}, which neither it nor its references define")

    def _record(self, node: dict[str, Any], space: str) -> tuple[Any, float]:
        name = _full_name(node, space)
        self._depths[name] = math.inf
        fields, depth = [], 0.0
        for field in node["fields"]:
            inner, inner_depth = self.prepared(field["type"], name.rpartition(".")[0])
            fields.append({"name": field["name"], "type": inner})
            depth = max(depth, inner_depth)
        self._depths[name] = depth + 1
        if all(self._takes_no_bytes(field["type"]) for field in fields):
            self._weightless.add(name)
        aliases = {old: each["name"] for each in node["fields"] for old in each.get("aliases", ())}
        convert = _converter(node) or (partial(_with_aliases, aliases) if aliases else None)
        return _converted({"type": "record", "name": name, "fields": fields}, convert), depth + 1

    def _takes_no_bytes(self, prepared: Any) -> bool:
        name = prepared.get("name") if isinstance(prepared, dict) else prepared
        return isinstance(name, str) and name in self._weightless

    def _index(self, node: Any, space: str) -> None:
        if isinstance(node, list):
            for branch in node:
                self._index(branch, space)
        elif isinstance(node, dict):
            if "name" in node:
                self._imported[name := _full_name(node, space)] = node, space
                space = name.rpartition(".")[0]
            inner = [field["type"] for field in node.get("fields", ())]
            self._index([*inner, node.get("items"), node.get("values")], space)


def _full_name(node: dict[str, Any], space: str) -> str:
    """No namespace is written as "_", since fastavro puts a bare name in the one around it."""
    name, space = node["name"], node.get("namespace", space) or "_"
    return str(name) if "." in name else f"{space}.{name}"


def _converter(node: dict[str, Any]) -> logical.Convert | None:
    kind, name = node["type"], node.get("logicalType")
    if (kind, name) == ("fixed", "uuid"):
        return logical.lenient(lambda data: str(UUID(bytes=data)))
    return (
        logical.converter(name, node)
        or logical.converter(node.get("connect.name"), node.get("connect.parameters", {}))
        or (logical.binary if kind in ("bytes", "fixed") else None)
    )


def _converted(node: dict[str, Any], convert: logical.Convert | None) -> dict[str, Any]:
    return node | {"logicalType": OURS, OURS: convert} if convert else node


def _with_aliases(aliases: dict[str, str], record: dict[str, Any]) -> dict[str, Any]:
    """A renamed field keeps its old name too, since a pipeline may still use that."""
    return {old: record[new] for old, new in aliases.items()} | record


def _refuse(_: object) -> NoReturn:
    raise Unusable("size", "the record has a list of items that take no bytes")
