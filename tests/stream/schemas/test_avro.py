"""Apache's own Python library writes what fastavro reads here."""

import io
import json
import pickle
from datetime import UTC, date, datetime, time
from decimal import Decimal

import avro.io
import avro.schema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.stream.events.payload import key_fields, key_text, parse
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable
from headrace.stream.schemas import read
from headrace.stream.schemas.schema import Framed, Reference, Schema

HEADER, LIMITS = b"\0\0\0\0\7", Limits()


def record(name="Row", **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": field, "type": kind} for field, kind in fields.items()],
    }


def written(schema, value):
    out = io.BytesIO()
    avro.io.DatumWriter(avro.schema.parse(json.dumps(schema))).write(
        value, avro.io.BinaryEncoder(out)
    )
    return HEADER + out.getvalue()


def framed(schema, value, written_as=None, references=()):
    return Framed(
        written(written_as or schema, value), Schema("AVRO", json.dumps(schema), references)
    )


def refusal(data, limits=LIMITS):
    with pytest.raises(Unusable) as caught:
        parse(data, limits)
    return caught.value.kind, str(caught.value)


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


NOON = datetime(2024, 3, 1, 12, 0, 0, 250_000, UTC)


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (["null", "double"], None, None),
        (["null", "string", "double"], 0.0, 0.0),
        ("long", 2**63 - 1, 2**63 - 1),
        ("bytes", b"\xff\0", "/wA="),
        ({"type": "enum", "name": "Mode", "symbols": ["heat", "cool"]}, "cool", "cool"),
        ({"type": "map", "values": {"type": "array", "items": "int"}}, {"a": [1]}, {"a": [1]}),
        (["null", record("Inner", x="int")], {"x": 1}, {"x": 1}),
        (logical("int", "date"), date(1969, 12, 31), "1969-12-31"),
        (logical("int", "time-millis"), time(6, 30), "06:30:00"),
        (logical("long", "time-micros"), time(23, 59, 59, 1), "23:59:59.000001"),
        (["null", logical("long", "timestamp-millis")], NOON, "2024-03-01T12:00:00.250000+00:00"),
        (logical("long", "timestamp-micros"), NOON, "2024-03-01T12:00:00.250000+00:00"),
        (logical("bytes", "decimal", precision=9, scale=2), Decimal("-12.34"), -12.34),
        (logical("bytes", "decimal", precision=30), Decimal(10**25 + 1), 10**25 + 1),
        (logical("fixed", "decimal", name="D", size=8, precision=9, scale=1), Decimal("0.5"), 0.5),
    ],
)
def test_a_value_is_what_json_would_say(kind, value, expected):
    assert parse(framed(record(v=kind), {"v": value}), LIMITS) == {"v": expected}


def debezium(kind, name):
    return {"type": kind, "connect.name": f"io.debezium.{name}"}


@pytest.mark.parametrize(
    ("kind", "stored", "expected"),
    [
        # As `date -ud @1529507596` gives it.
        (debezium("long", "time.MicroTimestamp"), 1529507596945104, "2018-06-20T15:13:16.945104"),
        (debezium("long", "time.Timestamp"), 86_400_000, "1970-01-02T00:00:00"),
        (debezium("int", "time.Date"), 365, "1971-01-01"),
        (debezium("long", "time.MicroTime"), 3_600_000_000, "01:00:00"),
        (logical("long", "timestamp-nanos"), 10**18, "2001-09-09T01:46:40+00:00"),
        (logical("long", "local-timestamp-millis"), 1000, "1970-01-01T00:00:01"),
        (logical("long", "timestamp-millis"), 2**63 - 1, "out of its type's range"),
        (logical("long", "unheard-of"), 5, 5),
    ],
)
def test_a_time_is_read_from_its_count(kind, stored, expected):
    data = framed(record(v=kind), {"v": stored}, written_as=record(v=kind["type"]))
    assert parse(data, LIMITS) == {"v": expected}


def test_a_decimal_of_any_scale_is_a_number_wherever_its_type_is_used():
    number = record("Scaled", scale="int", value="bytes")
    number["connect.name"] = "io.debezium.data.VariableScaleDecimal"
    row = {"a": {"scale": 1, "value": b"\x19"}, "b": {"scale": 3, "value": b"\xff"}}
    data = framed(record(a=number, b=["null", "Scaled"]), row)
    assert parse(data, LIMITS) == {"a": 2.5, "b": -0.001}


def test_references_may_share_a_type_and_have_their_own_namespace():
    unit = {"type": "enum", "name": "Unit", "namespace": "si", "symbols": ["C", "K"]}
    shared = Reference("si.Unit", "unit", Schema("AVRO", json.dumps(unit)))
    amount = record("si.Amount", n="int", unit="Unit")
    outer = Reference("si.Amount", "amount", Schema("AVRO", json.dumps(amount), (shared,)))
    row = {"a": {"n": 1, "unit": "K"}, "b": "C"}
    inline = record(a=record("si.Amount", n="int", unit=unit), b="si.Unit")
    data = framed(record(a="si.Amount", b="si.Unit"), row, inline, (outer, shared))
    assert parse(data, LIMITS) == row


def test_a_type_with_no_namespace_keeps_none_inside_one():
    unit = record("Unit", n="int")
    shared = Reference("Unit", "unit", Schema("AVRO", json.dumps(unit)))
    schema = record("a.Row", first="Unit", inner=record("b.Inner", second="Unit"))
    row = {"first": {"n": 1}, "inner": {"second": {"n": 2}}}
    inline = record("a.Row", first=unit, inner=record("b.Inner", second="a.Unit"))
    assert parse(framed(schema, row, inline, (shared,)), LIMITS) == row


def test_a_renamed_field_answers_to_its_old_name():
    schema = record(celsius="int")
    schema["fields"][0]["aliases"] = ["temp"]
    assert parse(framed(schema, {"celsius": 3}), LIMITS) == {"celsius": 3, "temp": 3}


def test_the_limits_hold():
    chain = Schema("AVRO", json.dumps(record(next=["null", "Row"])))
    assert parse(Framed(HEADER + b"\2\2\0", chain), Limits(nesting=3))
    assert refusal(Framed(HEADER + b"\2\2\2\0", chain), Limits(nesting=3))[0] == "nesting"
    assert refusal(Framed(HEADER + b"\2" * 900_000 + b"\0", chain))[0] == "nesting"
    assert (
        refusal(framed(record(v="string"), {"v": "x" * 99}), Limits(record_bytes=99))[0] == "size"
    )


@pytest.mark.parametrize("item", ["null", record("Empty"), record("Hollow", a="null")])
def test_a_few_bytes_cannot_ask_for_millions_of_items(item):
    schema = Schema("AVRO", json.dumps(record(v={"type": "array", "items": item})))
    assert parse(Framed(HEADER + b"\0", schema), LIMITS) == {"v": []}
    assert refusal(Framed(HEADER + b"\xfe\xff\xff\x07\0", schema))[0] == "size"


def test_bytes_that_do_not_fit_their_schema_are_refused():
    data = framed(record(a="double"), {"a": 1.0})
    assert refusal(Framed(data[:-1], data.schema)) == (
        "schema",
        "the record does not fit its Avro schema: it ends too soon",
    )
    assert "2 bytes are left over" in refusal(Framed(data + b"ab", data.schema))[1]
    assert "must be a record of fields" in refusal(framed("string", "x"))[1]


EVERYTHING = record(
    a=["null", "string", logical("int", "date")],
    b={"type": "array", "items": {"type": "map", "values": ["null", "Row"]}},
    c=logical("bytes", "decimal", precision=5, scale=2),
)


@given(st.binary(max_size=30) | st.lists(st.sampled_from(b"\0\1\2\4\xff")).map(bytes))
def test_any_bytes_give_a_row_or_a_refusal(junk):
    try:
        row = parse(Framed(HEADER + junk, Schema("AVRO", json.dumps(EVERYTHING))), LIMITS)
    except Unusable as error:
        assert error.kind in ("schema", "nesting")
    else:
        assert list(row) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("schema", "key", "text"),
    [
        ("string", "m1", "m1"),
        ("long", 17, "17"),
        (record(id="int"), {"id": 17}, "17"),
        (record(site="string", n="int"), {"site": "a", "n": 2}, "a|2"),
    ],
)
def test_a_key_is_its_value_and_not_its_bytes(schema, key, text):
    assert key_text(framed(schema, key)) == text
    assert key_fields(framed(schema, key)) == (key if isinstance(key, dict) else {})


def test_framed_bytes_reach_another_process_with_their_schema():
    data = framed(record(a="int"), {"a": 1})
    assert parse(pickle.loads(pickle.dumps(data)), LIMITS) == {"a": 1}


def test_only_the_latest_records_stay_decoded(monkeypatch):
    monkeypatch.setattr(read, "REMEMBERED_BYTES", 1000)
    one = framed(record(a="int"), {"a": 1})
    backlog = [Framed(one, one.schema) for _ in range(500)]
    rows = [parse(each, LIMITS) for each in backlog]
    assert parse(backlog[-1], LIMITS) is rows[-1]
    assert sum(each.decoded is not None for each in backlog) < 50
