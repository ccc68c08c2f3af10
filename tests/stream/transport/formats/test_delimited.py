import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.stream.errors import InputError
from headrace.stream.transport.files import open_records
from tests.decoding import Event, pipeline, read

PIPELINE = pipeline({"x": "number", "room": "category"})
CLEAN = "x,room,y\n1.5,hall,1234.5\n-2,big lab,3\n0.125,hall,2000\n"
EVENTS = [
    Event("0", "", None, (1.5,), ("hall",), (1234.5,)),
    Event("1", "", None, (-2.0,), ("big lab",), (3.0,)),
    Event("2", "", None, (0.125,), ("hall",), (2000.0,)),
]
LINES = CLEAN.splitlines()
SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,room,y\n"1,5",hall,"1234,5"\n-2,big lab,3\n"0,125",hall,2000\n',
    "German thousands": "x;room;y\n1,5;hall;1.234,5\n-2;big lab;3\n0,125;hall;2.000\n",
    "French thousands": "x;room;y\n1,5;hall;1\u202f234,5\n−2;big lab;3\n0,125;hall;2\u202f000\n",
    "English thousands": 'x,room,y\n1.5,hall,"1,234.5"\n-2,big lab,3\n0.125,hall,"2,000"\n',
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "padding": CLEAN.replace(",", "  , ").replace("\n", " \n "),
    "quotes": "\n".join('"' + line.replace(",", '", "') + '"' for line in LINES),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "titles": "Export of room data\nMade on,2024-01-01\n\n" + CLEAN,
    "padded titles": "Export,,\nby,A. Person,today\n,,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows only": "x,room,y\n" + ",\n".join(LINES[1:]) + ",",
    "capitals": CLEAN.replace("x,room,y", "X,Room,Y"),
    "a repeated header": "\n".join([*LINES[:2], LINES[0], *LINES[2:]]),
    "units": "\n".join([LINES[0], "°C,,kWh", *LINES[1:]]),
    "units for one column": "\n".join([LINES[0], "-,-,[kWh]", *LINES[1:]]),
    "units and aggregates": "\n".join([LINES[0], "°C,,kWh", "Avg,Smp,Tot", *LINES[1:]]),
    "a new word in each row of units": "\n".join([LINES[0], "V,,W", "1/s,,", ",,Avg", *LINES[1:]]),
    "dashes for units": "\n".join([LINES[0], "-,,-", *LINES[1:]]),
    "a rule under the header": "\n".join([LINES[0], "--------", *LINES[1:]]),
    "a spare name": CLEAN.replace("x,room,y", "x,room,y,zone A"),
    "long notes": "# a note\n" * 80 + CLEAN,
    "units beside numbers": "x;room;y\n1,5°C;hall;1.234,5 W\n-2°C;big lab;3 W\n0,125°C;hall;2000\n",
    "prices": 'x,room,y\n$1.5,hall,"$1,234.5"\n-$2,big lab,$3\n$0.125,hall,"$2,000"\n',
    "repeated units": "\n".join([LINES[0], "°C,,W", LINES[1], LINES[0], "°C,,W", *LINES[2:]]),
    "pandas' index": "\n".join(f"{n - 1 if n else ''},{line}" for n, line in enumerate(LINES)),
    "R's row names": "\n".join(f'"{n}",{line}' if n else line for n, line in enumerate(LINES)),
    "R's write.table": '"x" "room" "y"\n"1" 1.5 "hall" 1234.5\n"2" -2 "big lab" 3\n'
    '"3" 0.125 "hall" 2000\n',
}


@pytest.fixture
def save(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_saved_another_way_gives_the_clean_files_events(save, way):
    assert read(save(SAVED_AS[way]), PIPELINE) == EVENTS


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_header_is_found_from_one_known_name(save, way):
    with open_records(save(SAVED_AS[way]), names=["y"]) as records:
        assert [float(record.value["y"]) for record in records] == [1234.5, 3, 2000]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3\n4,5,6\n", "no header"),
        ("x,y,x\n1,2,3\n", "2 columns are named 'x'"),
        ("x,y\n1,21,5\n2,22,5\n", "header has 2 names and the rows have 3"),
        ("x;y\n1;1,234\n2;5,678\n", "1,234 may have decimals or thousands"),
        ("x;y\n1;1.234\n2;987\n", "1.234 may have decimals or thousands"),
        ('x,room,y\n1,"hall,2\n3,lab,4\n', "quote that is never closed"),
    ],
)
def test_a_table_that_cannot_be_read_without_guessing_gets_a_message(save, text, cause):
    with pytest.raises(InputError, match=cause):
        read(save(text), PIPELINE)


def test_a_ragged_row_is_rejected_with_its_line_and_the_rest_go_on(save):
    events = read(save("title\nx,room,y\n1,a,2\n1,a\n1,a,2,5\n3,a,4\n5,a,6\n"), PIPELINE)
    assert [str(each) for each in events[1:3]] == [
        "line 4 has 2 fields and the header has 3",
        "line 5 has 4 fields and the header has 3",
    ]
    assert events[3].numbers == (3.0,)


def test_a_decimal_comma_that_first_appears_late_settles_what_a_comma_means(save):
    *_, clear, settled = read(save("x;y\n" + "1;2\n" * 500 + "21,5;2\n1,234;2\n"), pipeline())
    assert (clear.numbers, settled.numbers) == ((21.5,), (1.234,))


def test_units_in_a_column_that_the_pipeline_ignores_make_no_event_and_are_logged(save, caplog):
    events = read(save("x,y,energy\n-,-,kWh\n1,2,3\n"), pipeline())
    assert [event.targets for event in events] == [(2.0,)]
    assert "row of units, '-,-,kWh'" in caplog.text


@pytest.mark.parametrize("first", ["ERR,hall,", "ERR,,7", "NA,,-", ",attic,", "ERR,2024-01-01,"])
def test_a_first_row_that_may_be_an_event_is_not_taken_for_units(save, first):
    assert len(read(save("\n".join([LINES[0], first, *LINES[1:]])), PIPELINE)) == 4


def test_a_number_in_another_unit_is_rejected_and_a_category_keeps_its_unit(save):
    *_, last, other = read(save("x,room,y\n" + "5 W,9 m2,1\n" * 300 + "1 kW,9 m2,1\n"), PIPELINE)
    assert (last.numbers, last.categories) == ((5.0,), ("9 m2",))
    assert "x is '1 kW'" in str(other)


def test_a_single_column_is_a_table(save):
    events = read(save("y\n1.5\n2\n"), pipeline({}))
    assert [event.targets for event in events] == [(1.5,), (2.0,)]


texts = st.text(',;\t|"\n ab', max_size=6).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_that_a_csv_writer_saves_is_read_back(tmp_path_factory, rows, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows([("x", "y"), *rows])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(out.getvalue().encode())
    with open_records(path, names=["y"]) as records:
        assert [(record.value["x"], record.value["y"]) for record in records] == rows
