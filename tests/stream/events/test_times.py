import time
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.stream.errors import PipelineError
from headrace.stream.events.spelling import AmbiguousDate
from headrace.stream.events.times import Times
from headrace.stream.events.values import Values
from headrace.stream.pipeline.inputs import Input
from tests.decoding import decode, pipeline

INSTANT = 1631548800  # date -u -d '2021-09-13 16:00' +%s


def read(value, format_=None, zone=None):
    """A list is the values of several fields."""
    parts = value if isinstance(value, list) else [value]
    spec = Input(time=list("abcdefg")[: len(parts)], time_format=format_, timezone=zone)
    return Times(spec, Values()).read(*parts)


@pytest.fixture(autouse=True, scope="module")
def far_from_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "NPT-5:45")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "spelling",
    [
        *("2021-09-13T16:00:00Z", "2021-09-13T16:00:00", "2021-09-13 16:00", " 2021-09-13t16:00z"),
        *("2021-09-14 00:00 +08:00", "2021-09-14T00:00:00.000000000+0800", "20210913T160000Z"),
        *("2021-09-13 16:00:00 UTC", "2021-09-13 16:00:00 +0000 UTC", "2021/9/13 4:00 PM"),
        *("2021-09-13T18:00+02:00[Europe/Paris]", "13.09.2021 16:00", "9/13/2021 4:00:00 pm"),
        *("Mon, 13 Sep 2021 16:00:00 GMT", "September 13th, 2021 16:00", "13-SEP-21 16:00"),
        *("2021-09-13 18:00 CEST", "2021-09-13 11:00 EST", "2021-09-13 18:00 Europe/Paris"),
        *("2021-09-13 18:00 GMT+2", "2021-09-13 21:30 UTC+05:30", "2021-09-13 18:00:00 +0200 CEST"),
        *("13.09.2021 16:00 - 13.09.2021 17:00", "2021-09-13 16:00 - 17:00", "2021-09-13 - 16:00"),
        *("2021-09-13T16:00Z/2021-09-13T17:00Z", "2021-09-13T16:00:00Z/PT1H", "13 Sep 2021 4 PM"),
        *("13.09.2021 18:00 - 13.09.2021 19:00 (CET/CEST)", "2021-09-12 24:00 -16:00"),
        *(["2021-09-13", clock] for clock in ("16:00:00", 16, "16.0", "4:00 PM", "16:00-17:00")),
        *([20210913, 16], ["13.09.2021", 16, 0], ["2021-09-13 00:00:00", "18:00:00+02:00"]),
        *([2021, 9, 13, 16], ["2021", "Sep", "13", "16:00"], [2021.0, 9.0, 13.0, 16.0, 0.0, 0.0]),
        *(["2021-09-13 12:00", "EDT"], ["2021-09-13", "18:00", "Europe/Paris"]),
        *(["2021-09-13", "04:00", "PM"], ["2021-09-13 4:00", "p.m."], [2021, 9, 13, 4, "pm"]),
        ["2021-09-13", "12:00", "PM", "EDT"],
        *(INSTANT * unit for unit in (1, 1.0, 10**3, 10**6, 10**9)),
        *(str(INSTANT * unit) for unit in (1, 1.0, 10**3, 10**6, 10**9)),
        datetime(2021, 9, 13, 16),
        datetime(2021, 9, 13, 17, tzinfo=timezone(timedelta(hours=1))),
    ],
)
def test_every_spelling_is_the_same_instant_whatever_the_machines_zone(spelling):
    assert read(spelling) == INSTANT


def test_epoch_digits_are_not_taken_for_a_compact_date():
    assert read("1701011200123") == 1701011200.123


@pytest.mark.parametrize("date", ["01/02/2024", "1.2.2024 10:00", "13/09/21"])
def test_day_and_month_are_never_guessed(date):
    with pytest.raises(AmbiguousDate, match=r"input\.time_format"):
        read(date)


@pytest.mark.parametrize(
    ("value", "format_", "iso"),
    [
        ("01/02/2024", "day_first", "2024-02-01"),
        ("01/02/2024 12:30 am", "month_first", "2024-01-02T00:30"),
        ("1.2.99", "day_first", "1999-02-01"),
        ("2024-02-01", "%Y-%d-%m", "2024-01-02"),
        (20240102, "%Y%m%d", "2024-01-02"),
        ("2024-01-02T03:04", "%d/%m/%Y", "2024-01-02T03:04"),
        ("1500", "ms", "1970-01-01T00:00:01.5"),
        ("2023-12-31 24:00:00", None, "2024-01-01"),
        (["31/12/2023", 24], "day_first", "2024-01-01"),
        (2023123124, "%Y%m%d%H", "2024-01-01"),
        ([2024, 32, 130], "%Y %j %H%M", "2024-02-01T01:30"),
        ([45292, "06:00"], "spreadsheet", "2024-01-01T06:00"),
        (["2024-01-01", 130, "PM"], "%Y-%m-%d %I%M %p", "2024-01-01T13:30"),
        (621355968015000000, "ticks", "1970-01-01T00:00:01.5"),
        ("116444736015000000", "filetime", "1970-01-01T00:00:01.5"),
        (19723, "d", "2024-01-01"),
        (473352, "h", "2024-01-01"),
        (45292.5, "spreadsheet", "2024-01-01T12:00"),
    ],
)
def test_time_format_settles_a_spelling(value, format_, iso):
    assert read(value, format_) == datetime.fromisoformat(iso).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("value", "format_"),
    [
        *((value, None) for value in ("noon", True, "2021-02-30", "2021-09-13 16:00 IST", 1e30)),
        *((value, None) for value in ("2021-09-13 24:01", "2021-09-13 16:00 CST", "1 Mai 2021")),
        *((["2021-09-13", clock], None) for clock in (25, 1600, "", "soon", 1.5)),
        (["2021-09-13", "2430"], "%Y-%m-%d %H%M"),
        (1e300, "d"),
        *((value, format_) for value in (0, 1e30) for format_ in ("ticks", "filetime")),
        ("09/13/2021", "day_first"),
        ("09/13/2021", "%d/%m/%Y"),
    ],
)
def test_what_is_no_time_or_defies_the_format_is_refused(value, format_):
    with pytest.raises(ValueError, match=r"must|range"):
        read(value, format_)


def test_a_format_that_can_read_nothing_is_a_fault_of_the_pipeline():
    with pytest.raises(PipelineError, match="day_first"):
        read("", "DD/MM/YYYY")


@given(st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1)))
def test_any_moment_is_read_back_from_any_spelling(moment):
    expected = moment.replace(tzinfo=UTC).timestamp()
    assert read(moment.isoformat()) == expected
    assert read(f"{moment:%d %b %Y %I:%M:%S.%f %p}") == expected
    assert read(f"{moment:%m/%d/%Y %H:%M:%S.%f}", "month_first") == expected


def test_the_hour_that_a_zone_repeats_is_two_hours():
    times, first = (
        Times(Input(), Values()),
        datetime(2021, 10, 31, 2, 30, tzinfo=ZoneInfo("Europe/Paris")),
    )
    assert times.read(first.replace(fold=1)) - times.read(first) == 3600


@pytest.mark.parametrize(
    ("value", "zone", "utc"),
    [
        ("2021-07-01 12:00", "Europe/Paris", "2021-07-01T10:00"),
        (["2021-01-01", 12], "Europe/Paris", "2021-01-01T11:00"),
        ("2021-10-31 02:30", "Europe/Paris", "2021-10-31T00:30"),
        ("2021-10-31 02:30 CET", "Europe/Paris", "2021-10-31T01:30"),
        ("2021-10-30 24:00", "-03:30", "2021-10-31T03:30"),
        ("2021-07-01 12:00 CST", "Asia/Shanghai", "2021-07-01T04:00"),
        ("2021-07-01T12:00:00Z", "Europe/Paris", "2021-07-01T12:00"),
        (INSTANT, "Europe/Paris", "2021-09-13T16:00"),
    ],
)
def test_the_timezone_settles_only_a_time_that_has_none(value, zone, utc):
    assert read(value, zone=zone) == datetime.fromisoformat(utc + "Z").timestamp()


def test_the_timezone_settles_ticks_and_leaves_filetime_in_utc():
    assert read(621355968000000000, "ticks", "+01:00") == -3600
    assert read(116444736000000000, "filetime", "+01:00") == 0


@pytest.mark.parametrize("table", [{"timezone": "Paris"}, {"time": []}, {"time": ["a", 1]}])
def test_a_bad_zone_or_list_of_fields_is_a_fault_of_the_pipeline(table):
    with pytest.raises(PipelineError, match=rf"^pipeline: input\.{next(iter(table))} is .*must"):
        pipeline(input=table)


def test_the_decoder_makes_one_time_of_several_fields_and_shows_a_bad_one_whole():
    split = pipeline({"hour": "number"}, input={"time": ["day", "hour"]})
    event = decode({"day": "2021-09-13", "hour": 16}, split)
    assert (event.time, event.numbers) == (INSTANT, (16,))
    text = "Monday, 13 September 2021 16:00:00 XYZ"
    reason = str(decode({"t": text}, pipeline(input={"time": "t"})))
    assert text in reason and "the zone 'XYZ'" in reason


@given(st.lists(st.text("0123456789-/.:+ TZPapm[]", max_size=22), min_size=1, max_size=4))
def test_any_texts_give_a_time_or_a_rule(parts):
    try:
        assert isinstance(read(parts, zone="Europe/Paris"), float | None)
    except ValueError as error:
        assert str(error)
