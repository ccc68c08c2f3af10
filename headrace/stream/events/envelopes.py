"""The row inside Kafka Connect's `schema` and `payload`, or inside Debezium's change event."""

from collections import UserDict
from typing import Any

from headrace.stream.records import Unusable
from headrace.stream.schemas import connect

CHANGE_FIELDS = ("op", "ts_ms", "ts_us", "ts_ns", "before", "after", "source", "transaction")


class Deleted(Unusable):
    """A change event that deletes a row. `row` is what it says of that row, perhaps nothing."""

    def __init__(self, row: dict[str, Any]) -> None:
        super().__init__("tombstone", "the record says that a row was deleted")
        self.row = row


class Truncated(Unusable):
    """A change event that deletes every row of a table. `change` is the whole event."""

    def __init__(self, change: dict[str, Any]) -> None:
        super().__init__("tombstone", "the record says that its table was truncated")
        self.change = change


class Envelope(UserDict[str, Any]):
    """A part of what was around a row. A path reaches into it, but it has none of the columns."""


def unwrapped(record: dict[str, Any]) -> dict[str, Any]:
    """The row's columns, and beside them the envelope's own fields. Raises `Unusable`."""
    if is_wrapper(record):
        if record["payload"] is None:
            raise Deleted({})
        if type(row := payload_of(record)) is dict:
            return {"payload": Envelope(record["payload"])} | _changed(row)
    return _changed(record)


def columns(row: dict[str, Any]) -> dict[str, Any]:
    """A row without what `unwrapped` kept of its envelope."""
    changed = any(type(row.get(name)) is Envelope for name in ("after", "source"))
    return {
        name: value
        for name, value in row.items()
        if type(value) is not Envelope and not (changed and name in CHANGE_FIELDS[:4])
    }


def is_wrapper(record: Any) -> bool:
    if type(record) is not dict or record.keys() != {"schema", "payload"}:
        return False
    return record["schema"] is None or (
        type(record["schema"]) is dict and "type" in record["schema"]
    )


def payload_of(wrapper: dict[str, Any]) -> Any:
    convert = connect.converter(wrapper["schema"])
    return convert(wrapper["payload"]) if convert else wrapper["payload"]


def _mapping(part: Any) -> dict[str, Any]:
    return part if type(part) is dict else {}


def _changed(record: dict[str, Any]) -> dict[str, Any]:
    # Debezium's own unwrapping transform can mark a delete so.
    if record.get("__deleted") in ("true", True):
        raise Deleted(record)
    before, after, operation = record.get("before"), record.get("after"), record.get("op")
    if operation in ("t", "m") and "connector" in _mapping(record.get("source")):
        if operation == "t":
            raise Truncated(record)
        raise Unusable("shape", "the change event is a message, and has no row")
    if operation == "d" and after is None and "before" in record:
        raise Deleted(_mapping(before))
    if operation not in ("c", "r", "u") or type(after) is not dict:
        return record
    around = {
        name: Envelope(value) if type(value) is dict else value
        for name, value in record.items()
        if value is not None
    }
    return around | after
