import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.stream.events.envelopes import Deleted, columns
from headrace.stream.events.paths import find
from headrace.stream.events.payload import key_fields, key_text, parse, to_bytes
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas.schema import Framed, Schema

SOURCE = {"connector": "postgresql", "table": "orders", "ts_ms": 5}
STORED = {"id": 7, "day": 365, "at": 1_500_000, "price": "BNI=", "note": None}
MEANT = STORED | {"day": "1971-01-01", "at": "1970-01-01T00:00:01.500000", "price": 12.34}
DECIMAL = "org.apache.kafka.connect.data.Decimal"
ROW = {
    "type": "struct",
    "fields": [
        {"field": "id", "type": "int32"},
        {"field": "day", "type": "int32", "name": "io.debezium.time.Date"},
        {"field": "at", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        {"field": "price", "type": "bytes", "name": DECIMAL, "parameters": {"scale": "2"}},
        {"field": "note", "type": "int32", "name": "io.debezium.time.Date", "optional": True},
    ],
}
CHANGE = {"type": "struct", "fields": [ROW | {"field": "before"}, ROW | {"field": "after"}]}


def read(value):
    return parse(json.dumps(value).encode(), Limits())


def change(op, before=None, after=None):
    return {"before": before, "after": after, "source": SOURCE, "op": op, "ts_ms": 9}


def wrapped(schema, payload):
    return {"schema": schema, "payload": payload}


@pytest.mark.parametrize("op", "cru")
def test_a_change_is_the_row_after_it(op):
    assert columns(read(change(op, {"id": 1}, STORED))) == STORED
    assert columns(read(wrapped(CHANGE, change(op, after=STORED)))) == MEANT


def test_a_wrapper_may_hold_a_bare_row_and_no_schema():
    assert columns(read(wrapped(ROW, STORED))) == MEANT
    assert columns(read(wrapped(None, STORED))) == STORED


def test_a_json_schema_names_the_same_types():
    price = {"type": "string", "title": DECIMAL, "connect.parameters": {"scale": "2"}}
    day = {"oneOf": [{"type": "null"}, {"type": "integer", "title": "io.debezium.time.Date"}]}
    text = json.dumps(
        {"type": "object", "title": "date", "properties": {"price": price, "day": day}}
    )
    data = Framed(b"\0\0\0\0\1" + json.dumps(STORED).encode(), Schema("JSON", text))
    assert parse(data, Limits()) == MEANT | {"at": STORED["at"]}


def test_paths_into_the_envelope_find_what_the_record_has():
    row = read(wrapped(CHANGE, change("u", {"id": 1}, STORED)))
    paths = {"payload.after.day": 365, "before.id": 1, "source.ts_ms": 5, "ts_ms": 9, "op": "u"}
    for each in (row, pickle.loads(pickle.dumps(row)), parse(to_bytes(row), Limits())):
        assert {path: find(each, path) for path in paths} == paths


def test_a_column_wins_over_a_field_of_the_envelope():
    assert read(change("c", after={"source": "web"}))["source"] == "web"


@pytest.mark.parametrize(
    ("record", "row"),
    [
        (change("d", {"id": 7}), {"id": 7}),
        (change("d"), {}),
        (wrapped(CHANGE, change("d", STORED)), MEANT),
        (wrapped(None, None), {}),
        ({"id": 7, "__deleted": "true"}, {"id": 7, "__deleted": "true"}),
    ],
)
def test_a_delete_is_a_tombstone(record, row):
    with pytest.raises(Deleted) as caught:
        read(record)
    assert (caught.value.kind, caught.value.row) == ("tombstone", row)


def test_a_truncation_is_no_row():
    with pytest.raises(Unusable, match="truncated"):
        read(change("t"))


@pytest.mark.parametrize(
    "record",
    [
        {"op": "d", "x": 1},
        {"op": "u", "before": 1.5, "after": 2.5},
        {"op": ["c"], "source": "a"},
        {"payload": {"x": 1}},
        {"schema": "v2", "payload": {"x": 1}},
        {"x": 1, "__deleted": "false"},
    ],
)
def test_a_record_that_only_has_such_names_is_left_alone(record):
    assert read(record) == columns(read(record)) == record


def test_a_wrapped_key_is_its_value():
    key = json.dumps(wrapped(ROW, {"id": 7})).encode()
    assert (key_text(key), key_fields(key)) == ("7", {"id": 7})
    assert (key_text(b'{"id":7}'), key_fields(b'{"id":7}')) == ('{"id":7}', {"id": 7})
    assert (key_text(b"m\xff"), key_fields(b"m\xff")) == ("m\\xff", {})


NAMES = st.sampled_from(
    ["type", "name", "fields", "field", "items", "oneOf", "parameters", "scale", "op", "after", "a"]
)
WORDS = st.sampled_from([None, 1, 1e308, "a", "c", DECIMAL, "io.debezium.time.Date"])
ANY = st.recursive(
    WORDS, lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner), max_leaves=9
)


@given(st.dictionaries(NAMES, ANY, max_size=3), st.dictionaries(NAMES, ANY, max_size=3))
def test_any_wrapper_gives_a_row(schema, payload):
    fields = [schema | {"field": name} for name in payload]
    assert read(wrapped({"type": "struct", "fields": fields}, payload))["payload"] == payload
