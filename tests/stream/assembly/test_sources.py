import random

import pandas as pd
import pytest

from headrace.stream import snapshot
from headrace.stream.assembly import source as module
from headrace.stream.assembly.assembly import Assembly
from headrace.stream.errors import PipelineError, WouldDiscardState
from headrace.stream.events.decoder import Decoder
from headrace.stream.records import Record
from tests.shards import apply, pipeline, preview
from tests.stream.assembly.streams import RIDGE, after, assembled, event, predicted, source

FEATURES = {"w.temp": "number", "w.sky": "category", "x": "number"}
TIMED = {"on": "city", "time": "at"}


def joining(spec=TIMED, features=FEATURES, **tables):
    tables = {"input": {"time": "t"}} | tables
    return pipeline(RIDGE, features=features, sources={"w": spec}, **tables)


def temps(spec, *records, **tables):
    return assembled(joining(spec, **tables), list(records), "w.temp")


@pytest.mark.parametrize("seed", range(3))
def test_a_join_predicts_what_the_table_of_merge_asof_does_however_it_is_batched(seed):
    rng = random.Random(seed)
    weather = [
        {"at": at, "city": rng.choice("ab"), "temp": rng.gauss(9, 3), "sky": rng.choice("pqr")}
        for at in sorted(rng.choices(range(600), k=80))
    ]
    weather[9]["temp"] = None
    events = [
        {"t": t, "city": rng.choice("abc"), "x": rng.random(), "y": rng.random()}
        for t in sorted(rng.choices(range(600), k=150))
    ]
    right = pd.DataFrame(weather).rename(columns={"temp": "w.temp", "sky": "w.sky"})
    table = pd.merge_asof(
        pd.DataFrame(events), right, left_on="t", right_on="at", by="city", tolerance=20
    )
    flat = pipeline(RIDGE, features=FEATURES, input={"time": "t"})
    expected = predicted(flat, map(Record, table.to_dict("records")))

    # The source runs ahead of the events, by up to all of its length.
    lead = (0, 50, 600)[seed]
    arrivals = [(each["at"] - lead, source(**each)) for each in weather]
    arrivals += [(each["t"], event(**each)) for each in events]
    records = [record for _, record in sorted(arrivals, key=lambda each: each[0])]
    joined = joining(TIMED | {"max_age": "20s"})
    assert len(expected) == 150
    assert predicted(joined, records) == predicted(joined, records, seed) == expected


def test_records_out_of_order_and_late_events_find_their_places():
    records = [source(at=at, city="a", temp=at) for at in (30, 10, 20)]
    records += [event(t=t, city="a") for t in (35, 9, 10, 29)]
    assert temps(TIMED, *records) == [30, None, 10, 20]


def test_a_table_follows_its_kafka_keys_and_their_tombstones():
    ask = event(t=1, city="a")
    by_key = [source(key="a", temp=1), ask, source(key="a", temp=2), ask, source(key="a"), ask]
    assert temps({"on": "city"}, ask, *by_key) == [None, 1, 2, None]
    row = source(key='{"id":7}', city="a", temp=1)
    assert temps({"on": "city"}, row, ask, source(key='{"id":7}'), ask) == [1, None]
    assert temps({"on": "city"}, row, source(key='{"id":7}', city="b", temp=1), ask) == [None]


def test_a_change_event_that_deletes_a_row_is_a_tombstone():
    row, ask = {"city": "a", "temp": 1}, event(t=1, city="a")
    made, gone = source(op="c", before=None, after=row), source(op="d", before=row, after=None)
    assert temps({"on": "city"}, made, ask, gone, ask) == [1, None]


@pytest.mark.parametrize(("table", "left"), [("cities", None), ("other", 1)])
def test_a_truncation_removes_every_row_of_its_table(table, left):
    def change(op, table, row=None):
        return source(op=op, after=row, source={"connector": "postgresql", "table": table})

    made = [change("c", "cities", {"city": city, "temp": 1}) for city in "ab"]
    later = change("c", "cities", {"city": "b", "temp": 2})
    asks = [event(t=1, city=city) for city in "ab"]
    spec = {"on": "city", "where": {"source.table": "cities"}}
    assert temps(spec, *made, change("t", table), *asks, later, *asks) == [left, left, left, 2]


def test_a_record_without_a_time_ages_by_its_kafka_timestamp():
    asks = [event(t=t) for t in (50, 160, 161)]
    assert temps({"max_age": "1m"}, source(timestamp=100_000, temp=4), *asks) == [4, 4, None]


def test_each_horizon_reads_the_forecast_for_its_time_as_it_was_known():
    spec = {"time": "at", "for": "valid", "max_age": "30m"}
    ahead = joining(spec, task={"horizon": ["1h", "2h"]})
    issued = [(0, 3600, 1), (0, 7200, 2), (600, 7200, 3), (0, 0, 9)]
    records = [source(at=at, valid=valid, temp=temp) for at, valid, temp in issued]
    records += [event(t=t, y=1) for t in (0, 599, 600, 3600)]
    assert assembled(ahead, records, "w.temp") == [9, 9, 9, 1]
    assert assembled(ahead, records, "w.temp@1h") == [1, 1, 1, 3]
    assert assembled(ahead, records, "w.temp@2h") == [2, 2, 3, None]


def test_a_source_has_its_own_time_settings_lists_and_choice_of_records():
    spec = {"time": "at", "timezone": "+01:00", "each": "all", "where": {"kind": "air"}}
    items = [{"kind": "air", "temp": 3}, {"kind": "soil", "temp": "n/a"}]
    record = source(at="1970-01-01 02:00", all=items)
    assert temps(spec, record, event(t=3599), event(t=3600)) == [None, 3]
    assert Decoder(joining(spec)).times_of([event(t=5), record]) == [5, 3600]
    assert Decoder(joining({})).times_of([source(timestamp=9, temp=1)]) == [None]


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (source(at=1, City="a", temp=1), "no 'city', its source's `on`; did you mean 'City'"),
        (source(city="a", temp=1), "no 'at', its source's `time`"),
        (source(at=1, city="a", temp="hot"), "temp is 'hot'"),
        (source(), "tombstone"),
    ],
)
def test_a_bad_record_of_a_source_is_rejected_and_harms_no_event(record, reason):
    rejection, prediction = apply(after(joining(), []), [record, event(t=2, city="a", x=1)])
    assert reason in rejection.reason
    assert prediction.tasks.keys() == {"y"}


def test_predict_joins_changes_nothing_and_takes_a_given_value():
    records = []
    for t in range(60):
        records += [source(at=t, city="a", temp=t % 7), event(t=t, city="a", y=t % 7 * 2)]
    shard = after(joining(), records)
    before = snapshot.dump(shard)
    joined = preview(shard, event(t=60, city="a"))
    given = preview(shard, event(t=60, city="a", **{"w.temp": 6}))
    assert snapshot.dump(shard) == before
    for asked, temp in ((joined, 3), (given, 6)):
        [told] = apply(after(joining(), records), [event(t=60, city="z", **{"w.temp": temp})])
        assert asked.tasks == told.tasks
    assert joined.tasks != given.tasks


@pytest.mark.parametrize(
    ("spec", "records", "problem"),
    [
        (TIMED, [], "has had no usable record"),
        (TIMED, [source(at=0, city="A", temp=1)], "none whose 'city' is like theirs, such as 'a'"),
        (TIMED, [source(at=9000, city="a", temp=1)], "later than the events"),
        (TIMED, [source(at=0, city="a", tmp=1, sky="p")], "did you mean 'tmp'"),
        (TIMED | {"max_age": "1m"}, [source(at=990, city="a", temp=1, sky="p")], "is stale"),
        (TIMED, [source(at=at, city="a", temp=1, sky="p") for at in range(30)], "is stale"),
    ],
)
def test_a_source_that_gives_nothing_is_a_problem_until_it_does(spec, records, problem):
    shard = after(joining(spec), records + [event(t=1000 + t, city="a") for t in range(90)])
    [found] = shard.assembly.problems()
    assert problem in found
    for t in range(2000, 2250, 50):
        fresh = source(at=t, city="a", temp=1, sky="p")
        apply(shard, [fresh, *(event(t=t + n, city="a") for n in range(50))])
    assert not shard.assembly.problems()


@pytest.mark.parametrize("spec", [TIMED, TIMED | {"max_age": "3s"}])
def test_one_dead_sensor_among_many_is_named_while_events_ask_for_it(spec):
    def rounds(times, dead="", gone=""):
        cities = [f"c{n}" for n in range(15) if f"c{n}" != gone]
        for t in times:
            yield from (source(at=t, city=c, temp=1, sky="p") for c in cities if c != dead)
            yield from (event(t=t, city=c) for c in cities)

    shard = after(joining(spec), [*rounds(range(25)), *rounds(range(25, 60), dead="c7")])
    [problem] = shard.assembly.problems()
    assert "is stale for 'c7':" in problem
    apply(shard, [*rounds(range(60, 100), gone="c7")])
    assert not shard.assembly.problems()
    # Its first outage does not hide its second.
    apply(shard, [*rounds([100]), *rounds(range(101, 135), dead="c7")])
    assert shard.assembly.problems() == [problem]


def test_replaced_records_go_but_not_those_that_events_have_yet_to_reach(monkeypatch):
    monkeypatch.setattr(module, "SPARE", 10)
    rows = [source(at=t, city="a", temp=t) for t in range(500)]
    asks = [event(t=t, city="a") for t in range(500)]
    assert temps(TIMED, *rows, *asks) == list(range(500))
    assembly = Assembly(joining())
    in_step = [each for pair in zip(rows, asks, strict=True) for each in pair]
    assert assembled(joining(), in_step, "w.temp", assembly) == list(range(500))
    assert assembly.sources["w"].versions.size < 100


def test_past_its_limit_a_source_loses_the_keys_silent_longest_and_says_so():
    small = joining({"on": "city"}, {"w.temp": "number"}, limits={"source_rows": 100})
    records = [source(key=str(n), temp=n) for n in range(150)]
    records += [event(t=1, city=n) for n in range(150)]
    found = assembled(small, records, "w.temp")
    assert found[60:] == list(range(60, 150))
    assert found[:50] == [None] * 50
    assert "raise limits.source_rows" in after(small, records).problems()[-1]


def test_an_edit_keeps_the_stored_fields_unless_it_changes_their_meaning():
    blob = snapshot.dump(after(joining(), [source(at=0, city="a", temp=4, sky="p")]))
    edited = joining(features={"w.wind": "number", "w.sky": "category", "w.temp": "number"})
    assembly = snapshot.load(blob, edited, discard=True).assembly
    found = [assembled(edited, [event(t=1, city="a")], n, assembly) for n in edited.features]
    assert found == [[None], ["p"], [4]]
    with pytest.raises(WouldDiscardState, match="records of sources"):
        snapshot.load(blob, joining({"on": "town", "time": "at"}), park=False)


def test_made_up_ids_differ_between_partitions_and_topics():
    decoder = Decoder(pipeline(input={"topic": ["one", "two"]}))
    places = [("events", 0), ("events", 1), ("events.two", 0)]
    assert decoder.decode([Record({"a": 1}, *place, 5) for place in places]).ids == [
        *("5", "1:5", "two:0:5")
    ]


def test_a_topic_is_read_once():
    with pytest.raises(PipelineError, match="topic one is named twice"):
        pipeline(input={"topic": "one"}, sources={"w": {"topic": "one"}})


@pytest.mark.parametrize("seed", range(3))
def test_no_junk_makes_the_stage_raise_or_depend_on_batches(seed):
    rng = random.Random(seed)
    cells = [None, "", "a", "x", "y", 0, 5, 7.5, -1e308, True, [], {}, [{"n": "x"}], "2024-01-01"]
    spec = {"on": "k", "time": "t", "for": "v", "where": {"n": ["a", 5]}, "each": "e"}
    input_ = {"time": "t", "key": "k", "pivot": {"name": "n", "value": "v"}, "fill": "1m"}
    both = joining(spec, input=input_ | {"where": {"k": ["a", 0]}})
    records = [
        Record(
            rng.choice([None, b"[", *[{name: rng.choice(cells) for name in "ktvne"}] * 4, *[
                {"k": "a", "t": rng.randrange(9), "n": rng.choice("axy"), "v": n % 5, "temp": n}
            ] * 6]),
            rng.choice(["events", "w"]),
            offset=n,
            key=rng.choice([None, b"a", b"\xff" * 300]),
        )
        for n in range(400)
    ]  # fmt: skip
    assert predicted(both, records) == predicted(both, records, seed)


def test_other_models_do_not_replace_a_table_that_has_been_read():
    made = joining({"on": "city"})
    old = [source(city="a", temp=1), source(city="b", temp=2)]
    present, new = after(made, [*old, source(city="a", temp=3), source(key="b")]), after(made, [])
    asked = [event(t=1, city="a"), event(t=1, city="b")]
    for shard, expected in ((present, [3, None]), (new, [1, 2])):
        shard.adopt(after(made, old))
        assert assembled(made, asked, "w.temp", shard.assembly) == expected
