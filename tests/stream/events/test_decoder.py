import json
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream.events.decoder import Decoder
from headrace.stream.events.payload import to_bytes
from headrace.stream.records import Record, Unusable
from tests.decoding import Event, Label, decode, outcome, outcomes, pipeline

PLAIN = pipeline()
LATE = pipeline(input={"id": "id", "time": "t"}, labels={})
EVERYTHING = pipeline(
    {"x": "number", "on": "bool", "room": "category", "wear": {"order": ["new", "used"]}},
    "classification",
    input={"id": "id", "key": "room", "time": "t", "missing": [-999, "ERR"]},
    labels={},
)
NESTED = pipeline({"a.x": "number", "a.0": "bool", 'q"': "category"}, input={"key": "a.a.id"})


def test_dotted_paths_reach_into_a_telegraf_payload():
    row = {"tags": {"unit": "a1"}, "fields": {"temp": 21.5, "pm2.5": 4}, "timestamp": 1700000000}
    features = {"fields.temp": "number", "fields.pm2.5": "number"}
    event = decode(row, pipeline(features, input={"key": "tags.unit", "time": "timestamp"}))
    assert event == Event("0", "a1", 1700000000.0, (21.5, 4.0), (), (None,))


def test_a_name_with_a_dot_and_an_index_into_a_list_are_found():
    event = decode({"pm2.5": 7, "xy": [1, 2]}, pipeline({"pm2.5": "number", "xy.1": "number"}))
    assert event.numbers == (7.0, 2.0)


def test_values_in_strings_are_read_and_key_and_time_come_from_the_record():
    row = {"temperature": "21.50", "occupancy": "on"}
    features = {"temperature": "number", "occupancy": "bool"}
    event = decode(row, pipeline(features), key=b"dev-1", timestamp=1500, offset=9)
    assert event == Event("9", "dev-1", 1.5, (21.5, 1.0), (), (None,))


def test_a_field_wins_over_the_records_key_and_time():
    spec = pipeline(input={"key": "k", "time": "t"})
    event = decode({"x": 1, "k": 17.0, "t": 60}, spec, key=b"other", timestamp=5)
    assert (event.key, event.time) == ("17", 60.0)
    event = decode({"x": 1, "k": "", "t": None}, spec, key=b"other", timestamp=5000)
    assert (event.key, event.time) == ("other", 5.0)


@pytest.mark.parametrize(
    "gap",
    [
        None,
        "",
        " ",
        math.nan,
        math.inf,
        -math.inf,
        "NaN",
        "unavailable",
        "Infinity",
        "N/A",
        -999,
        -999.0,
        "-999.00",
        "ERR",
        "err",
    ],
)
def test_a_gap_is_missing_in_every_type_of_field(gap):
    row = {"id": "1", "x": gap, "on": gap, "wear": gap, "y": gap, "t": gap, "room": "hall"}
    event = decode(row, EVERYTHING)
    assert all(map(math.isnan, event.numbers))
    assert (event.time, event.targets) == (None, (None,))
    assert decode({"x": 1, "y": gap}, pipeline(input={"missing": [-999, "ERR"]})).targets == (None,)


@pytest.mark.parametrize(
    ("listed", "value", "missing"),
    [
        # As a float of 32 bits holds them.
        (-999.9, -999.9000244140625, True),
        (9.96921e36, 9.969209968386869e36, True),
        (-999.9, -999.9001, False),
        (99_999_999, 100_000_000, False),
        (1e50, 1e50, True),
    ],
)
def test_a_listed_number_is_missing_in_single_precision_too(listed, value, missing):
    event = decode({"x": value, "y": value}, pipeline(input={"missing": [listed]}))
    assert (math.isnan(event.numbers[0]), event.targets == (None,)) == (missing, missing)


@pytest.mark.parametrize("word", ["none", "unknown", "-"])
def test_a_word_that_can_be_a_class_is_missing_only_as_a_measurement(word):
    event = decode({"x": word, "room": word, "y": word}, EVERYTHING)
    assert math.isnan(event.numbers[0])
    assert (event.categories, event.targets) == ((word,), (word,))


def test_a_declared_class_is_never_missing_and_is_known_in_any_letter_case():
    spec = pipeline(kind="classification", task={"classes": ["NA", "Europe", "Asia"]})
    read = [decode({"x": 1, "y": y}, spec).targets[0] for y in ("NA", "EUROPE", "Mars", "null")]
    assert read == ["NA", "Europe", "Mars", None]


@pytest.mark.parametrize(
    ("spellings", "class_"),
    [
        ([1, "1", 1.0, "1.0", " 1 ", "+1"], 1),
        ([True, "True", "true", "TRUE"], True),
        (["Yes", "yes"], "yes"),
        (["Bu\u0308ro", "Büro"], "Büro"),
        ([1.5, "1.5"], "1.5"),
        (["007"], "007"),
    ],
)
def test_each_spelling_of_a_label_is_one_class(spellings, class_):
    spec = pipeline(kind="classification")
    for spelling in spellings:
        [read] = decode({"x": 0, "y": spelling}, spec).targets
        assert (read, type(read)) == (class_, type(class_))


def test_an_ordinal_is_its_rank_and_a_value_outside_its_order_is_rejected():
    assert decode({"wear": "Used"}, EVERYTHING).numbers[2] == 1.0
    assert str(decode({"wear": "old"}, EVERYTHING)) == "wear is 'old'; it must be one of new, used"


def test_one_field_can_be_a_feature_and_a_forecasts_target():
    spec = pipeline({"y": "number"}, task={"horizon": "1h"})
    assert decode({"y": "2"}, spec) == Event("0", "", None, (2.0,), (), (2.0,))
    assert math.isnan(decode({"y": None}, spec).numbers[0])


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [
        (None, "tombstone", "tombstone"),
        (b"", "json", "not JSON"),
        (b"\xff\xfe", "json", "not JSON"),
        (b'{"x": 1', "json", "not JSON"),
        (b"\0\0\0\0\1abc", "json", "Avro"),
        (b"[1, 2]", "shape", "an array"),
        (b"21.5", "shape", "a number"),
        ([1], "shape", "a list"),
        (b'{"pad": "' + b"x" * 5_000_000 + b'"}', "size", "limits.record_bytes"),
        (b'{"a":' * 1000 + b"1" + b"}" * 1000, "nesting", "limits.nesting"),
        (b"[" * 500_000, "nesting", "limits.nesting"),
        (b'{"x": "warm"}', "value", "x is 'warm'; it must be a number"),
        (b'{"x": [1]}', "value", "x is [1]"),
        (b'{"x": 1e101}', "value", "within"),
        (b'{"x": 1' + b"0" * 400 + b"}", "value", "too large"),
        (b'{"on": 2}', "value", "on is 2; it must be true or false"),
        (b'{"room": {"a": 1}}', "value", "single"),
        (b'{"room": "' + b"x" * 257 + b'"}', "value", "256 characters"),
        (b'{"x": 1, "id": "' + b"x" * 257 + b'"}', "value", "256 characters"),
        (b'{"x": NaN, "y": "\\ud800"}', "value", "surrogate"),
        (b'{"X": 1}', "fields", "no field 'X'; did you mean 'x'?"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unusable_record_is_rejected_with_its_cause(value, kind, cause):
    error = outcome(Decoder(EVERYTHING), Record(value))
    assert error.kind == kind
    assert cause in str(error)
    assert len(str(error)) < 300


def test_the_limits_are_exact_and_brackets_in_strings_do_not_count():
    decoder = Decoder(pipeline(limits={"nesting": 2, "record_bytes": 30}))
    assert outcome(decoder, Record(b'{"x":1,"a":[],"b":["[[\\"[["]}')).numbers == (1.0,)
    assert outcome(decoder, Record(b'{"x":1,"a":[[]]}')).kind == "nesting"
    assert outcome(decoder, Record(b'{"x":1}'.ljust(30))).numbers == (1.0,)
    assert outcome(decoder, Record(b'{"x":1}'.ljust(31))).kind == "size"


def test_a_kafka_key_may_be_binary_but_not_long():
    assert (
        decode({"x": 1}, PLAIN, key=b"\xff\x01").key != decode({"x": 1}, PLAIN, key=b"\xfe\x01").key
    )
    assert decode({"x": 1}, PLAIN, key=b"k" * 257).kind == "size"


def test_a_target_with_an_id_and_no_feature_is_a_label_only_if_labels_are_expected():
    row = {"id": 7, "x": "", "y": 2}
    assert decode(row, LATE, timestamp=5000) == Label("7", None, None, (2.0,))
    assert isinstance(decode(row, pipeline(input={"id": "id"})), Event)
    assert isinstance(decode(row | {"x": 1}, LATE), Event)


def test_without_features_an_event_that_carries_its_label_is_still_an_event():
    spec, row = pipeline({}, input={"id": "id"}, labels={"topic": "late"}), {"id": 7, "y": 2}
    assert isinstance(decode(row, spec, timestamp=5000), Event)
    assert isinstance(decode(row | {"unused": 1}, spec), Event)
    assert isinstance(decode(row | {"unused": ""}, spec), Label)


def test_a_record_of_the_labels_topic_needs_an_id_and_a_target():
    assert decode({"id": "a", "y": 1, "x": "junk"}, LATE, source="labels").targets == (1.0,)
    assert decode({"id": "a", "y": None}, LATE, source="labels").targets == (None,)
    assert "no id" in str(decode({"y": 1}, LATE, source="labels"))
    assert "did you mean 'y'?" in str(decode({"id": "a", "Y": 1}, LATE, source="labels"))


def test_an_event_without_its_id_cannot_take_another_events_label():
    assert decode({"x": 1}, LATE, offset=17).id != decode({"x": 1, "id": 17}, LATE).id


@pytest.mark.parametrize(
    "gap", [pd.NA, pd.NaT, np.nan, np.float32("nan"), np.datetime64("NaT", "s")]
)
def test_the_nulls_of_a_data_frame_are_missing(gap):
    row = {"id": np.int64(3), "x": gap, "on": gap, "wear": gap, "room": gap, "t": gap, "y": gap}
    event = outcome(Decoder(EVERYTHING), Record(row))
    assert all(map(math.isnan, event.numbers))
    assert (event.id, event.time, event.categories, event.targets) == ("3", None, (None,), (None,))


@pytest.mark.parametrize(
    "time",
    [
        pd.Timestamp("1970-01-01 09:01", tz="Asia/Tokyo"),
        np.datetime64(60 * 10**9, "ns"),
        np.int32(60),
    ],
)
def test_the_values_of_a_data_frame_decode_as_they_do_after_being_sent(time):
    row = {"id": Decimal(10**25), "x": np.float32(1.5), "on": np.True_, "wear": np.str_("new")}
    row |= {"room": np.float64(4), "t": time, "y": np.False_}
    expected = Event(str(10**25), "4", 60.0, (1.5, 1.0, 0.0), ("4",), (False,))
    decoder = Decoder(EVERYTHING)
    assert outcome(decoder, Record(row)) == outcome(decoder, Record(to_bytes(row))) == expected


def test_time_key_and_fields_can_be_asked_of_a_record_that_is_unusable_otherwise():
    decoder = Decoder(EVERYTHING)
    record = Record(b'{"t": 60, "room": "a", "x": "junk", "n": {"m": 1}}')
    assert (decoder.times_of([record]), decoder.key_of(record)) == ([60.0], "a")
    assert decoder.decode([record]).fields == [json.loads(record.value)]


names = st.sampled_from(
    ["id", "x", "on", "room", "wear", "t", "y", "a", "0", 'q"', "\x7f0", "\x7f1"]
)
scalars = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    st.floats().map(str),
    st.sampled_from(["new", "on", "1", "-999", "2021-09-07", "1/2/3", "0001-01-01T00:00+23:00"]),
)
nested = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=4
)
rows = st.dictionaries(names, scalars | nested, max_size=4)
payloads = rows.map(lambda row: json.dumps(row).encode())
damaged = st.builds(
    lambda good, at, junk: good[:at] + junk + good[at + 1 :],
    payloads,
    st.integers(0, 40),
    st.binary(max_size=2),
)
DECODERS = [Decoder(each) for each in (PLAIN, EVERYTHING, NESTED)]


@settings(max_examples=250)
@given(
    st.binary() | payloads | damaged,
    st.sampled_from(["events", "labels"]),
    st.none() | st.binary(),
    st.none() | st.integers(-(2**63), 2**63),
)
def test_no_bytes_raise_anything_but_a_rejection(value, source, key, timestamp):
    record = Record(value, source, key=key, timestamp=timestamp)
    for decoder in DECODERS:
        read = outcome(decoder, record)
        [time], key = decoder.times_of([record]), decoder.key_of(record)
        str(read).encode()
        if not isinstance(read, Unusable):
            # A label among the events has no time but its own, and is merged by its record's.
            own = read.time is None and isinstance(read, Label) and source == "events"
            assert (time if own else read.time, read.key or None) == (time, key)
        if isinstance(read, Event):
            assert all(type(x) is float and not abs(x) > 1e100 for x in read.numbers)


@given(st.lists(st.tuples(rows | payloads | damaged, st.sampled_from(["events", "labels"]))))
def test_a_record_decodes_among_others_as_it_does_alone(values):
    records = [Record(value, source) for value, source in values]
    for decoder in DECODERS:
        alone = [outcome(decoder, record) for record in records]
        assert repr(outcomes(decoder, records)) == repr(alone)
        assert decoder.times_of(records) == [decoder.times_of([each])[0] for each in records]


@given(rows)
def test_a_row_decodes_as_its_json_does(row):
    for decoder in DECODERS:
        direct, sent = (outcome(decoder, Record(value)) for value in (row, to_bytes(row)))
        if isinstance(direct, Unusable):
            assert direct.kind == sent.kind
        else:
            assert repr(direct) == repr(sent)


@given(scalars)
def test_a_number_reads_the_same_whether_or_not_its_neighbour_is_odd(value):
    spec = pipeline({"x": "number", "z": "number"})
    clean, odd = (decode({"x": value, "z": z}, spec) for z in (1.0, " 1"))
    assert repr(clean) == repr(odd)


@pytest.mark.parametrize(("y", "class_"), [(True, True), ("01", "01"), (2**55 + 1, 2**55 + 1)])
@pytest.mark.parametrize("x", [1.0, ""])
def test_a_field_that_is_both_an_amount_and_a_class_is_read_as_each(x, y, class_):
    tasks = {"y": {"kind": "regression"}, "which": {"kind": "classification", "target": "y"}}
    targets = decode({"x": x, "y": y}, pipeline(tasks=tasks)).targets
    assert repr(targets) == repr((float(y), class_))


def test_a_fault_does_not_hold_on_to_the_records_around_it():
    values = [b"{", b'{"x": "junk"}', b'{"other": 1}']
    records = [Record(value, source) for value in values for source in ("events", "labels")]
    for fault in Decoder(LATE).decode(records).faults:
        assert (fault.__traceback__, fault.__context__) == (None, None)


@pytest.mark.parametrize("other", [b"2.5", b"null", b"NaN", b'"n/a"'])
def test_a_latin_1_byte_harms_only_the_field_that_has_it(other):
    decoder = Decoder(pipeline({"x": "number", "z": "number", "room": "category"}))
    unused = outcome(decoder, Record(b'{"x": 1, "z": %b, "note": "B\xfcro"}' % other))
    used = outcome(decoder, Record(b'{"x": 1, "z": %b, "room": "B\xfcro"}' % other))
    assert unused.numbers[0] == 1
    assert str(used).startswith("room is") and "must be UTF-8" in str(used)


def test_each_item_of_a_list_is_an_event_with_the_fields_beside_the_list():
    decoder = Decoder(pipeline(input={"each": "all", "key": "site", "time": "t"}))
    batch = b'{"site": "s", "all": [{"x": 1, "t": 60}, 7, {"x": 2, "t": 120, "site": "z"}]}'
    records = [Record(batch, offset=4), Record(b'{"x": 3}', offset=5), Record(b'{"all": []}')]
    first, junk, third, plain, empty = outcomes(decoder, records)
    assert first == Event("4.1", "s", 60.0, (1.0,), (), (None,))
    assert third == Event("4.3", "z", 120.0, (2.0,), (), (None,))
    assert (junk.kind, plain.id, empty.kind) == ("shape", "5", "fields")
    assert (decoder.times_of(records[:1]), decoder.key_of(records[0])) == ([60.0], "s")
