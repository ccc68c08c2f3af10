"""Files shaped as real exports are, through `init` and `replay` with only a target."""

import gzip
import json
import os
import shlex
import subprocess
import tomllib
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from headrace.stream.errors import InputError
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.files import open_records
from headrace.stream.transport.recording import RecordingWriter
from tests.cli.calling import COMMAND, headrace
from tests.decoding import pipeline, read

N = 60
HOURS = pd.date_range("2023-05-30 05:00", periods=N, freq="h")
DAYS = pd.date_range("2023-05-20", periods=N)
SECONDS = (HOURS - pd.Timestamp(0)).total_seconds()
Y = (np.random.default_rng(0).normal(size=N).cumsum() + 20).round(2)
ENDS, BEFORE = HOURS + pd.Timedelta("1h"), HOURS - pd.Timedelta("1h")
PARIS = HOURS + pd.Timedelta("2h")
TICKS, FILETIME = ((SECONDS.astype(int) + s) * 10**7 for s in (62_135_596_800, 11_644_473_600))
HALF, HOUR_12 = HOURS.strftime("%p"), HOURS.strftime("%I").astype(int)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(columns, above=""):
    table = pd.DataFrame(columns)
    Path("data").write_text(
        above + table.assign(y=table.get("y", Y[: len(table)])).to_csv(index=False)
    )


def save_json(rows):
    Path("data").write_text("".join(json.dumps(row) + "\n" for row in rows))


def init(*options, target="y"):
    """The pipeline's tables, and the summary."""
    code, out, err = headrace("init", "data", "--target", target, *options)
    assert code == 0, err
    Path("p.toml").write_text(out)
    return tomllib.loads(out), err


def events():
    return read("data", Pipeline.load("p.toml"))


def seconds(moments):
    return [each.timestamp() for each in moments]


def replay():
    code, out, err = headrace("replay", "p.toml", "data", "--json")
    assert code == 0, err
    return json.loads(out)


SPELLINGS = {
    "date and time": {"Day": HOURS.strftime("%d.%m.%Y"), "Clock": HOURS.strftime("%H:%M")},
    "time before date": {"Time": HOURS.strftime("%I:%M %p"), "Date": HOURS.strftime("%m/%d/%y")},
    "AM or PM apart": {"Date": HOURS.date, "Time": HOURS.strftime("%I:%M"), "AMPM": HALF},
    "am or pm before a whole time": {"m": HALF.str.lower(), "t": HOURS.strftime("%F %I:%M")},
    "AM or PM after HHMM": {"Date": HOURS.date, "Time": HOUR_12 * 100, "half": HALF},
    "AM or PM after parts": {
        "yr": 2023,
        "mo": HOURS.month,
        "dy": HOURS.day,
        "hr": HOUR_12,
        "m": HALF,
    },
    "AM or PM and a zone": {
        "t": PARIS.strftime("%F %I:%M"),
        "m": PARIS.strftime("%p"),
        "tz": "CEST",
    },
    ".NET ticks": {"timestamp": TICKS},
    "FILETIME under any name": {"written": FILETIME},
    "date and hour": {"dteday": HOURS.date, "hr": HOURS.hour},
    "hours 1 to 24": {"YYYYMMDD": BEFORE.strftime("%Y%m%d"), "HH": BEFORE.hour + 1},
    "date and HHMM": {"Date": BEFORE.strftime("%m/%d/%Y"), "Hour": BEFORE.hour * 100 + 100},
    "an hour under any name": {"OPR_DT": BEFORE.date, "OPR_HR": BEFORE.hour + 1},
    "a span of hours": {"date": HOURS.date, "Hours": [f"{h:02} - {h + 1:02}" for h in HOURS.hour]},
    "serial date and time": {"date": SECONDS // 86400 + 25569, "time": HOURS.hour / 24},
    "as `date` prints it": {"t": PARIS.strftime("%a %b %e %H:%M:%S CEST %Y")},
    "as JavaScript prints it": {"t": PARIS.strftime("%a %b %d %Y %T GMT+0200 (Summer Time)")},
    "four columns": {"year": 2023, "month": HOURS.month, "day": HOURS.day, "hour": HOURS.hour},
    "five columns": {"#YY": 2023, "MM": HOURS.month, "DD": HOURS.day, "hh": HOURS.hour, "mm": 0},
    "day of year": {"Year": 2023, "DOY": HOURS.day_of_year, "Hour": HOURS.hour},
    "compact digits": {"stamp": HOURS.strftime("%Y%m%d%H%M")},
    "compact with a colon": {"when": HOURS.strftime("%Y%m%d:%H%M")},
    "interval": {"slot": HOURS.strftime("%d/%m/%Y %H:%M - ") + ENDS.strftime("%d/%m/%Y %H:%M")},
    "date and interval": {
        "date": HOURS.date,
        "slot": HOURS.strftime("%H:%M-") + ENDS.strftime("%H:%M"),
    },
    "24:00": {"t": [f"{each:%Y-%m-%d} {each.hour + 1:02}:00" for each in BEFORE]},
    "zone by name": {"t": PARIS.strftime("%Y-%m-%d %H:%M CEST")},
    "zone in a column": {"t": PARIS, "tz": "CEST"},
    "zones in the header": {"MTU (CET/CEST)": PARIS},
    "offset in the header": {"Date Time, GMT+02:00": PARIS},
    "epoch under any name": {"rx": SECONDS.astype(int) * 10**6},
    "epoch hours": {"time": SECONDS // 3600},
    "serial under any name": {"A": SECONDS / 86400 + 25569},
}


@pytest.mark.parametrize("way", SPELLINGS)
def test_the_time_is_found_and_is_no_key_or_feature(way):
    save(SPELLINGS[way])
    document, _ = init()
    assert [event.time for event in events()] == seconds(HOURS)
    assert "key" not in document["input"] and "features" not in document


@pytest.mark.parametrize("name", ["order_date", "d"])
def test_days_since_1970_are_a_time(name):
    save({name: (DAYS - pd.Timestamp(0)).days})
    init()
    assert [event.time for event in events()] == seconds(DAYS)


def test_a_zone_above_the_header_is_taken_and_named_and_an_option_overrules_it():
    save({"time": PARIS}, above="Time zone: Europe/Paris\n")
    assert "read in Europe/Paris" in init()[1]
    assert events()[0].time == SECONDS[0]
    init("--timezone", "UTC")
    assert events()[0].time == SECONDS[0] + 7200


def test_parquet_times_with_a_zone_are_not_moved_by_the_timezone():
    pd.DataFrame({"t": HOURS.tz_localize("UTC"), "y": Y}).to_parquet("data")
    init("--timezone", "Asia/Tokyo")
    assert events()[0].time == SECONDS[0]


@pytest.mark.parametrize(
    "column",
    [
        {"meter": 15_000 + np.random.default_rng(1).integers(0, 4, N).cumsum()},
        {"record": 19_000 + np.arange(N)},
        {"time": np.arange(N) * 500},
    ],
)
def test_a_counter_is_no_time(column):
    save(column)
    assert "time" not in init()[0].get("input", {})


def test_the_sunrise_is_not_a_days_time_and_is_said_to_be_left_out():
    save({"date": DAYS.date, "sunrise": [f"05:{59 - n:02}" for n in range(N)]})
    document, text = init()
    assert document["input"] == {"time": "date"}
    assert "sunrise looks like a time and is left out" in text


def test_a_time_that_cannot_be_read_is_named_with_the_part_at_fault():
    save({"t": HOURS.strftime("%A, %d %B %Y %H:%M:%S IST")})
    assert "the zone 'IST'" in init()[1]
    init("--timezone", "Asia/Kolkata")
    assert events()[0].time == SECONDS[0] - 5.5 * 3600


def test_an_interval_that_reads_as_an_offset_is_not_taken():
    save({"t": HOURS.strftime("%Y-%m-%d %H:%M-") + ENDS.strftime("%H:%M")})
    document, text = init()
    assert "input" not in document and "an interval needs spaces" in text


def test_half_hours_of_a_day_are_no_key_and_hours_of_sunshine_no_time_of_day():
    save({"date": DAYS[:4].repeat(48), "sp": np.tile(range(1, 49), 4), "y": np.resize(Y, 192)})
    document, text = init()
    assert document["input"] == {"time": "date"} and "does not advance" in text
    save({"date": DAYS, "hours": np.arange(N) % 12})
    assert init()[0]["input"] == {"time": "date"}


def test_a_short_year_that_may_come_first_is_not_guessed():
    save({"t": pd.date_range("2023-05-20", periods=N, freq="h").strftime("%y.%m.%d %H:%M")})
    assert "--time-format" in headrace("init", "data", "--target", "y").err


@pytest.mark.parametrize(
    "patterns",
    [
        ["%y-%m-%d %H:%M"],
        ["%y/%m/%d %I:%M:%S %p"],
        ["%y-%m-%dT%H:%M:%S.%f+00:00"],
        ["%y-%m-%d", "%H:%M"],
        ["%y-%m-%d", "%H%M"],
        ["%y-%m-%d", "%I:%M", "%p"],
    ],
)
def test_the_pattern_that_init_offers_for_a_short_year_reads_the_file(patterns):
    save(dict(zip(("date", "time", "half"), map(HOURS.strftime, patterns), strict=False)))
    init("--time-format", shlex.split(headrace("init", "data", "--target", "y").err)[-1])
    assert [event.time for event in events()] == seconds(HOURS)


def test_init_offers_no_pattern_that_does_not_fit():
    save({"date": ["01/02/2023", "01/03/2023"]})
    err = headrace("init", "data", "--target", "y").err
    assert err.endswith("--time-format day_first or month_first\n")


def test_a_shift_named_am_or_pm_does_not_move_a_time_of_24_hours():
    save({"t": HOURS, "shift": np.where((HOURS.hour >= 4) & (HOURS.hour < 16), "AM", "PM")})
    document, text = init()
    assert document["input"] == {"time": "t"} and "shift looks like a time" in text


def test_init_says_that_it_reads_ticks_and_an_option_overrules_it(caplog):
    save({"t": TICKS})
    assert "read as ticks; if it counts nanoseconds" in init()[1]
    init("--time-format", "ns")
    assert events()[0].time == TICKS[0] / 10**9 and not caplog.text


def test_the_header_can_say_which_part_is_the_day():
    save({"Date (MM/DD/YYYY)": ["01/02/2023", "01/03/2023"]})
    assert init()[0]["input"]["time_format"] == "month_first"


@pytest.mark.parametrize(
    ("cells", "format_", "message"),
    [
        (HOURS.strftime("%Y%m%d%H"), None, '"%Y%m%d%H" it is 2023-05-30 05:00'),
        (HOURS.strftime("%Y%m%d%H%M"), None, '"%Y%m%d%H%M" it is 2023-05-30 05:00'),
        (SECONDS / 86400 + 25569, None, '"spreadsheet" it is 2023-05-30 05:00'),
        (TICKS, None, '"ticks" it is 2023-05-30 05:00'),
        (FILETIME, None, '"filetime" it is 2023-05-30 05:00'),
        (SECONDS, "ms", "without a format it is 2023-05-30 05:00"),
        ([0, 5, *SECONDS[2:]], None, "lies in 1970 in 2 of"),
        ([*SECONDS[1:], "2999-01-01"], None, "lies in the future in 1 of"),
        (HOURS.date, None, "does not advance"),
    ],
)
def test_a_time_that_cannot_be_right_gets_a_message(cells, format_, message, caplog):
    save({"t": cells})
    read("data", pipeline({}, input={"time": "t", "time_format": format_}))
    assert message in caplog.text


def test_times_that_are_right_get_no_message(caplog):
    save({"t": SECONDS})
    assert "note: t " not in (text := init()[1]) and text.count("note:") <= 1
    assert len(events()) == N and not caplog.text


def test_init_finds_the_time_of_a_device_that_starts_in_1970_and_says_so():
    save({"ts": [3, 63, *SECONDS[2:]]})
    document, text = init()
    assert document["input"] == {"time": "ts"} and "ts lies in 1970" in text


@pytest.mark.parametrize("step", ["15min", "h"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("split", [False, True])
def test_the_order_of_a_file_settles_the_hour_that_comes_twice(step, order, split):
    moments = pd.date_range("2023-10-28 22:00Z", periods=24, freq=step)
    local = moments.tz_convert("Europe/Paris").tz_localize(None)
    time = {"date": local.date, "time": local.time} if split else {"time": local}
    sensors = [pd.DataFrame(time | {"sensor": name, "y": Y[:24]})[::order] for name in "ab"]
    save(pd.concat(sensors))
    init("--timezone", "Europe/Paris")
    for name in "ab":
        own = [(event.time, *event.targets) for event in events() if event.key == name]
        assert own == list(zip(seconds(moments), Y, strict=False))


def test_a_repeated_hour_is_settled_in_nested_json():
    save_json({"at": {"local": f"2023-10-29 0{hour}:00"}, "y": 1} for hour in (1, 2, 2, 3))
    local = pipeline({}, input={"time": "at.local", "timezone": "Europe/Paris"})
    assert np.diff([event.time for event in read("data", local)]).tolist() == [3600] * 3


def test_a_file_by_sensor_or_newest_first_gives_the_pipeline_and_scores_of_time_order():
    table = pd.DataFrame({"t": HOURS[: N // 2].repeat(2), "sensor": ["a", "b"] * (N // 2), "y": Y})
    results = []
    for rows in (table, table[::-1], table.sort_values("sensor", kind="stable")):
        save(rows)
        results.append((init()[0], replay()))
    assert results[0] == results[1] == results[2]
    assert results[0][1]["events"] == N


@pytest.mark.long
def test_sorting_does_not_hold_the_file_in_memory():
    save({"t": range(1_700_020_000, 1_700_000_000, -1), "x": "x" * 250, "y": 1})
    with open_records("data", pipeline({}, input={"time": "t"})) as records:
        tracemalloc.start()
        offsets = np.fromiter((record.offset for record in records), int)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert offsets.tolist() == list(range(20_000))[::-1]
    assert peak < 4_000_000  # the rows take over 10 MB


def test_a_recording_and_a_file_with_late_labels_keep_their_order():
    rows = [{"id": 1, "t": 2e9, "x": 1}, {"id": 2, "t": 1e9, "x": 1}, {"id": 1, "t": 1e9, "y": 1}]
    save_json(rows)
    late = pipeline(input={"time": "t", "id": "id"}, labels={})
    assert [each.id for each in read("data", late)] == ["1", "2", "1"]
    with Path("data").open("wb") as out, RecordingWriter(out) as writer:
        for row in rows[:2]:
            writer.write(Record(row))
    assert [each.time for each in read("data", pipeline(input={"time": "t"}))] == [2e9, 1e9]


def test_readings_of_a_sensor_are_not_taken_for_late_labels(caplog):
    state = ["unavailable" if n in (7, 37) else y for n, y in enumerate(Y)]
    save({"entity_id": np.repeat(["a", "b"], N // 2), "y": state, "last_changed": HOURS})
    assert init()[0]["input"] == {"key": "entity_id", "time": "last_changed"}
    assert replay()["events"] == N
    assert "read 60 records: 60 events, 0 labels or commands, 0 rejected" in caplog.text


def test_init_prints_no_pipeline_that_rejects_most_of_its_sample():
    Path("data").write_text("x,y\n1,2.5\n2,3.5\n" + "1,2,3,4\n" * 3)
    code, out, err = headrace("init", "data", "--target", "y")
    assert (code, out) == (1, "") and "only 2 events of 5 records" in err


def test_a_voltage_in_a_short_file_with_a_stray_word_is_no_class():
    save({"y": [12.4, "LOW", 12.5, 12.4]})
    assert init()[0]["tasks"]["y"]["kind"] == "regression"


def test_numbers_that_name_stations_are_a_key_and_measurements_are_not():
    save({"t": HOURS[: N // 2].repeat(2), "stn": [260, 280] * (N // 2)})
    assert init()[0]["input"]["key"] == "stn"
    lux = np.maximum(0, 90 * np.sin(np.arange(480) * np.pi / 12)).round() // 10 * 10
    save({"lux": lux, "y": lux * (1 + np.arange(480) / 4800)})
    assert "input" not in init()[0]


def test_a_table_without_a_header_takes_the_names_that_are_given():
    Path("data").write_text("".join(f"{t};{y}\n" for t, y in zip(HOURS, Y, strict=True)))
    assert "--columns" in headrace("init", "data", "--target", "y").err
    assert "3 columns" in headrace("init", "data", "--target", "y", "--columns", "t,x,y").err
    init("--columns", "t,y")
    assert [(e.time, *e.targets) for e in events()] == list(zip(SECONDS, Y, strict=True))


def test_the_items_of_a_list_are_found_by_their_names():
    lists = [[{"n": "flow", "v": n + 0.5}, {"n": "y", "v": y}] for n, y in enumerate(Y)]
    lists[::3] = [[{"v": 0}, items[1]] for items in lists[::3]]
    save_json({"e": items} for items in lists)
    document, _ = init()
    assert (list(document["features"]), document["tasks"]["y"]["target"]) == (["e.flow"], "e.y")
    assert [event.targets[0] for event in events()] == list(Y)
    assert replay()["missing"] == {"e.flow": N // 3}


def save_batches():
    def item(n):
        return {"tags": {"unit": "abc"[n % 3]}, "fields": {"y": Y[n]}, "timestamp": 1.7e9 + n // 3}

    save_json({"metrics": [item(n) for n in range(N) if n // 3 == at]} for at in range(N // 3))


def test_each_item_of_a_batch_is_an_event():
    save_batches()
    assert init(target="fields.y")[0]["input"]["each"] == "metrics"
    assert [event.targets[0] for event in events()] == list(Y)
    assert replay()["events"] == N


@pytest.mark.parametrize("tag", ["unit", "room"])
def test_another_measurement_in_a_batch_does_not_hide_the_key(tag):
    def batch(at):
        own = [{"tags": {tag: "abc"[n]}, "fields": {"y": Y[3 * at + n]}} for n in range(3)]
        disks = [{"tags": {"device": name}, "fields": {"free": at % 7}} for name in "vwxyz"]
        return {"metrics": [item | {"timestamp": SECONDS[at]} for item in own + disks]}

    save_json(map(batch, range(N // 3)))
    assert init(target="fields.y")[0]["input"]["key"] == f"tags.{tag}"


def test_a_field_that_only_comes_with_a_label_is_no_key():
    save_json(
        {"x": y} | ({"y": n / 7, "user": "ab"[n % 2]} if n % 3 else {}) for n, y in enumerate(Y)
    )
    assert "input" not in init()[0]


@pytest.mark.parametrize("target", ["fields.y", "metrics.0.fields.y"])
def test_a_batch_is_never_read_as_one_event(target):
    save_batches()
    assert "input.each" in headrace("init", "data", "--target", "metrics.0.fields.y").err
    with pytest.raises(InputError, match=r'set input\.each = "metrics"'):
        read("data", pipeline({}, task={"target": target}))


def test_a_list_without_times_of_its_own_is_one_event_read_by_place():
    save_json({"phases": [{"y": y}, {"y": 1.5 * n}]} for n, y in enumerate(Y))
    init(target="phases.0.y")
    assert replay()["events"] == N


def test_a_table_of_huge_lines_is_refused_at_the_first():
    Path("data").write_bytes(gzip.compress(b"x,y\n" + (b"1," * 2**20 + b"\n") * 3, 1))
    assert "line 2 is over 1 MiB" in headrace("init", "data", "--target", "y").err


def test_the_leaderboard_is_printed_in_an_ascii_locale():
    save({"t": HOURS})
    init()
    ascii_ = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ended = subprocess.run([*COMMAND, "replay", "p.toml", "data"], env=ascii_, capture_output=True)
    assert ended.returncode == 0 and b"60 events" in ended.stdout
