import math

import pytest
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from headrace.stream.events.decoder import Decoder
from headrace.stream.events.payload import parse
from headrace.stream.pipeline.infer.sample import take_sample
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable
from headrace.stream.schemas.schema import Framed, Reference, Schema
from headrace.stream.transport.registry.protoc import compiled
from tests.serializers import message_class

HEADER, LIMITS = b"\0\0\0\0\7", Limits()
PLACE = 'syntax = "proto2"; package geo; message Place { optional int32 floor = 1 [default = 3]; \
optional string room = 2; }'
TEXT = """
syntax = "proto3";
package plant;
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
import "geo/place.proto";
import "google/protobuf/any.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";

message Plain {
  double power = 1 [(confluent.field_meta) = { doc: "kW" }];
  bool on = 2;
  Mode mode = 3;
  optional int32 people = 4;
  oneof level { int32 whole = 5; string word = 6; }
  enum Mode { OFF = 0; COOL = 1; }
}
message Rich {
  message Chain { repeated Chain next = 1; int32 a = 2; int32 b = 3; int32 c = 4; }
  uint64 serial = 1;
  bytes blob = 2;
  google.protobuf.Timestamp time = 3;
  google.protobuf.Duration took = 4;
  google.protobuf.DoubleValue wrapped = 5;
  google.protobuf.Struct extra = 6;
  google.protobuf.Any anything = 7;
  google.type.Date day = 8;
  confluent.type.Decimal price = 9;
  geo.Place place = 10;
  map<int32, Plain.Mode> modes = 11;
  repeated google.protobuf.Int32Value counts = 12;
}
"""
INDEXES = {"Plain": b"\0", "Rich": b"\2\2", "Rich.Chain": b"\4\2\0"}


@pytest.fixture(scope="module")
def schema():
    place = Reference("geo/place.proto", "place", Schema("PROTOBUF", PLACE))
    schema = Schema("PROTOBUF", TEXT, (place,))
    return replace(schema, descriptors=compiled(schema))


@pytest.fixture
def read(schema):
    def read(name, fields, limits=LIMITS):
        message = json_format.ParseDict(fields, message_class(schema, f"plant.{name}")())
        return parse(Framed(HEADER + INDEXES[name] + message.SerializeToString(), schema), limits)

    return read


def test_a_zero_is_a_value_and_only_what_can_be_absent_is_missing(read):
    zeros = {"power": 0.0, "on": False, "mode": "OFF"}
    assert read("Plain", {}) == zeros | {"people": None, "whole": None, "word": None}
    given = {"people": 0, "whole": 0}
    assert read("Plain", given) == zeros | given | {"word": None}


def test_an_enum_that_the_schema_does_not_know_is_its_number(read):
    assert [read("Plain", {"mode": n})["mode"] for n in (1, 9)] == ["COOL", 9]


def test_well_known_types_are_single_values(read):
    fields = {
        "serial": 2**64 - 1,
        "blob": "/wA=",
        "time": "2024-03-01T13:00:00.25+01:00",
        "took": "-1.5s",
        "wrapped": 0,
        "extra": {"a": [1, "b"]},
        "day": {"year": 2024, "month": 2, "day": 29},
        "price": {"value": "BNI=", "scale": 2},
        "place": {},
        "modes": {"10": "COOL", "2": "OFF"},
        "counts": [0, 4],
    }
    assert read("Rich", fields) == fields | {
        "time": "2024-03-01T12:00:00.250000+00:00",
        "took": -1.5,
        "anything": None,
        "day": "2024-02-29",
        "price": 12.34,
        "place": {"floor": 3, "room": None},
    }
    assert read("Rich", {})["wrapped"] is None


def test_a_struct_has_one_order_and_a_nan_spoils_nothing_else_in_it(schema):
    message = message_class(schema, "plant.Rich")()
    sound = dict.fromkeys("hgfedc", 1.5) | {"b": {"list": [None, True, {}]}}
    message.extra.update(sound | {"a": math.nan})
    data = Framed(HEADER + INDEXES["Rich"] + message.SerializeToString(), schema)
    extra = dict(parse(data, LIMITS)["extra"])
    assert "".join(extra) == "abcdefgh"
    assert math.isnan(extra.pop("a"))
    assert extra == sound


def test_the_limits_hold(read):
    assert read("Rich.Chain", {"next": [{}]}, Limits(nesting=4))
    for name, fields, limits, kind in [
        ("Rich.Chain", {"next": [{}]}, Limits(nesting=3), "nesting"),
        ("Rich", {"extra": {"a": [[]]}}, Limits(nesting=3), "nesting"),
        ("Rich.Chain", {"next": [{}] * 40}, Limits(record_bytes=100), "size"),
    ]:
        with pytest.raises(Unusable) as caught:
            read(name, fields, limits)
        assert caught.value.kind == kind


@given(st.sampled_from([b"", *INDEXES.values()]), st.binary(max_size=20))
def test_any_bytes_give_a_row_or_a_refusal(schema, indexes, junk):
    try:
        assert parse(Framed(HEADER + indexes + junk, schema), LIMITS)
    except Unusable as error:
        assert "does not fit its Protobuf schema" in str(error)


@pytest.mark.parametrize("syntax", ['syntax = "proto3";', ""])
@pytest.mark.parametrize("name", ["Missing", "warnings.Level"])
def test_a_schema_that_does_not_compile_says_where(syntax, name):
    with pytest.raises(ValueError, match=rf'^line 2:\d+: "{name}" is not defined'):
        compiled(Schema("PROTOBUF", f"{syntax}\nmessage A {{ optional {name} a = 1; }}"))


@pytest.mark.parametrize("name", ["../up.proto", "{folder}/absolute.proto"])
def test_an_import_is_written_nowhere_but_in_its_own_folder(name, tmp_path):
    link = Reference(name.format(folder=tmp_path), "place", Schema("PROTOBUF", PLACE))
    with pytest.raises(ValueError, match="not a relative path"):
        compiled(Schema("PROTOBUF", TEXT, (link,)))
    assert not list(tmp_path.iterdir())


def decoded(schema, messages, labels, target="on"):
    """Each message is an input's name and its fields."""
    task = {"kind": "classification", "target": target}
    document = {"name": "p", "input": {"id": "word"}, "features": {"power": "number"}}
    pipeline = Pipeline.from_dict(document | {"tasks": {"y": task}} | labels)
    plain = message_class(schema, "plant.Plain")
    records = [
        Record(Framed(HEADER + b"\0" + plain(word="e", **fields).SerializeToString(), schema), name)
        for name, fields in messages
    ]
    batch = Decoder(pipeline).decode(records)
    return list(zip(batch.roles, batch.targets["y"], strict=True))


@pytest.mark.parametrize(("target", "zero"), [("on", False), ("mode", "off")])
def test_a_target_that_is_not_set_is_no_label_if_labels_come_late(schema, target, zero):
    messages = [("events", {"power": 2}), ("events", {}), ("labels", {})]
    late = decoded(schema, messages, {"labels": {"topic": "l"}}, target)
    assert late == [("events", None), ("events", None), ("labels", zero)]
    assert decoded(schema, messages[:1], {}, target) == [("events", zero)]


def test_an_optional_zero_is_a_label_wherever_it_comes(schema):
    messages = [("events", {"power": 2, "people": 0}), ("events", {"power": 2})]
    late = decoded(schema, messages, {"labels": {"topic": "l"}}, "people")
    assert late == [("events", 0), ("events", None)]


def test_labels_among_the_events_may_have_the_same_schema(schema):
    messages = [("events", fields) for fields in ({"power": 2}, {"on": True}, {"on": False})]
    found = decoded(schema, messages, {"labels": {}})
    assert found == [("events", None), ("labels", True), ("labels", False)]


def test_init_joins_labels_to_events_whose_target_is_not_set(schema):
    plain, records = message_class(schema, "plant.Plain"), []
    for n in range(20):
        for name, fields in {"events": {"power": 2}, "labels": {"on": n > 14}}.items():
            data = plain(word=f"e{n}", **fields).SerializeToString()
            records.append(Record(Framed(HEADER + b"\0" + data, schema), name))
    sample = take_sample(records, ["on"])
    assert [row["on"] for row in sample.rows] == [n > 14 for n in range(20)]
