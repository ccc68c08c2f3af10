import bz2
import gzip
import io
import itertools
import lzma
import sys
import tracemalloc
import zipfile

import pandas as pd
import pyarrow.parquet
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream.errors import InputError
from headrace.stream.events.decoder import Decoder
from headrace.stream.events.payload import to_bytes
from headrace.stream.records import Record
from headrace.stream.transport.files import open_records
from headrace.stream.transport.formats import parquet
from tests.decoding import Event, outcomes, pipeline, read

PIPELINE = pipeline({"x": "number", "on": "bool"}, input={"time": "t", "key": "unit"})
FRAME = pd.DataFrame(
    {
        "t": pd.to_datetime(["1970-01-01 01:01+01:00", "1970-01-01 01:02+01:00"]),
        "unit": pd.Categorical(["a", "b"]),
        "x": [1.5, -2.25],
        "on": [True, False],
        "y": [3.0, None],
    }
)
EVENTS = [
    Event("0", "a", 60.0, (1.5, 1.0), (), (3.0,)),
    Event("1", "b", 120.0, (-2.25, 0.0), (), (None,)),
]
FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True, date_format="iso").encode(),
    "parquet": lambda frame: frame.to_parquet(),
}


def zipped(data, names=("table",)):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return out.getvalue()


COMPRESSIONS = [gzip.compress, bz2.compress, lzma.compress, zstandard.compress, zipped]


def saved(folder, data):
    path = folder / "data"
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("compress", [bytes, *COMPRESSIONS])
@pytest.mark.parametrize("format_", FORMATS)
def test_every_format_gives_the_same_events_from_a_file_from_stdin_and_once_sent(
    tmp_path, monkeypatch, format_, compress
):
    data = compress(FORMATS[format_](FRAME))
    assert read(saved(tmp_path, data), PIPELINE) == EVENTS
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    with open_records("-") as records:
        sent = [Record(to_bytes(record.value), offset=record.offset) for record in records]
    assert outcomes(Decoder(PIPELINE), list(sent)) == EVENTS


def test_paths_reach_into_parquet_structs(tmp_path):
    path = saved(tmp_path, pd.DataFrame({"f": [{"x": 1.5}], "y": [2]}).to_parquet())
    assert read(path, pipeline({"f.x": "number"}))[0].numbers == (1.5,)


def test_paths_reach_into_parquet_maps(tmp_path):
    column = pyarrow.array([[("x", 1.5)]], pyarrow.map_(pyarrow.string(), pyarrow.float64()))
    pyarrow.parquet.write_table(pyarrow.table({"f": column, "y": [2]}), path := tmp_path / "t")
    assert read(path, pipeline({"f.x": "number"}))[0].numbers == (1.5,)


def test_a_bad_json_line_is_rejected_and_the_rest_go_on(tmp_path):
    data = b'\xef\xbb\xbf{"x": 1}\r\n\r\n{"x": \r\n[2]\r\n{"x": 3}'
    first, broken, array, last = read(saved(tmp_path, data), pipeline())
    assert (first.numbers, broken.kind, array.kind, last.numbers) == (
        (1.0,),
        "json",
        "shape",
        (3.0,),
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"x,y\n", "is empty"),
        (gzip.compress(b"", mtime=0), "is empty"),
        (b'[{"x": 1}]', "JSON array"),
        (b'{\n  "x": 1\n}', "one object a line"),
        (zipped(b"", ["[Content_Types].xml", "xl/workbook.xml"]), "workbook"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-16"),
        ("x,y\n1,2\n".encode("utf-16-le"), "UTF-16"),
        ("x,y,°C\n1,2,3\n".encode("cp1252"), "Windows-1252"),
        (FRAME.to_parquet()[:-20], "cut short"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_gets_a_message_that_names_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, data), pipeline())


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("", "Is a directory")])
def test_a_path_that_is_no_file_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name, pipeline())


@pytest.mark.parametrize("compress", COMPRESSIONS)
def test_a_compressed_file_that_was_cut_short_is_not_taken_for_whole(tmp_path, compress):
    data = compress(b"x,y\n" + b"".join(b"%d,1\n" % n for n in range(5000)))
    with pytest.raises(InputError, match=r"cut short|zip"):
        read(saved(tmp_path, data[: len(data) * 9 // 10]), pipeline())


@pytest.mark.parametrize("format_", FORMATS)
def test_progress_rises_and_memory_does_not_as_a_file_is_read(tmp_path, monkeypatch, format_):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 200)
    frame = pd.DataFrame({"x": [f"text {n:500}" for n in range(6000)], "y": 1})
    with open_records(saved(tmp_path, FORMATS[format_](frame))) as records:
        start = records.progress
        tracemalloc.start()
        count = sum(1 for _ in itertools.islice(records, 3000))
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == 3000
        assert 0 < start < 0.2 < records.progress < 0.8
    assert held < 500_000  # the rows read would take over 1.5 MB


pieces = st.sampled_from([*(bytes([each]) for each in b',;\t "\r\n{[1.x\0\xff'), b"x,y\n", b"PAR1"])


@settings(max_examples=150)
@given(st.lists(pieces, max_size=30).map(b"".join))
def test_no_file_raises_anything_but_an_input_error(tmp_path_factory, data):
    try:
        events = read(saved(tmp_path_factory.getbasetemp(), data), pipeline())
    except InputError as error:
        assert "data" in str(error)
    else:
        assert events
