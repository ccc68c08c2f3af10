"""What a table's first lines cannot foretell."""

import pytest

from headrace.stream.errors import InputError
from headrace.stream.transport.files import open_records

WHOLE = "a;b\n" + "1;2\n" * 300


@pytest.fixture
def column(tmp_path):
    def read(text):
        (path := tmp_path / "table").write_text(text)
        with open_records(path) as records:
            return [record.value["b"] for record in records]

    return read


@pytest.mark.parametrize(
    ("later", "values"),
    [("1;2,5\n1;1.234\n", ["2.5", "1234"]), ("1;2.5\n1;1.234\n", ["2.5", "1.234"])],
)
def test_after_whole_numbers_a_later_one_shows_the_decimal_mark(column, later, values):
    assert column(WHOLE + later)[-2:] == values


@pytest.mark.parametrize("number", ["1.234", "1,234"])
def test_after_whole_numbers_one_that_reads_either_way_is_refused(column, number):
    with pytest.raises(InputError, match=f"line 302: {number} may have decimals or thousands"):
        column(f"{WHOLE}1;{number}\n")


@pytest.mark.parametrize(("inside", "warned"), [("1;2\n", True), ("a line of a note\n", False)])
def test_rows_between_two_stray_quotes_are_warned_of(column, caplog, inside, warned):
    column(f'{WHOLE}1;"x\n{inside * 9}1;y"\n')
    assert ("ends on line 312 holds 9 lines" in caplog.text) == warned


def test_a_huge_cell_in_the_first_lines_is_named_as_the_cause(column):
    with pytest.raises(InputError, match="cell of over 131,072 characters"):
        column("a,b\n1," + "x" * 131_073 + "\n")
