import contextlib
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.write import to_toml
from headrace.stream.wire import encode_all
from tests.cli.calling import COMMAND, headrace
from tests.consumers.replay.streams import LATE, QUICK, records, replayed
from tests.topics import eventually

LINES = [record.value + b"\n" for record in records(300)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(to_toml(QUICK))
    Path("data.jsonl").write_bytes(b"".join(LINES))


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def new_files():
    return {path.name for path in Path().iterdir()} - {"p.toml", "data.jsonl"}


def test_the_leaderboard_has_every_task_and_model():
    code, out, _ = headrace("replay", "p.toml", "data.jsonl")
    assert code == 0
    assert all(word in out for word in ("300 events", "beta", "ridge", "override", "last_label"))


def test_the_json_scores_the_predictions_that_are_written():
    out = headrace("replay", "p.toml", "data.jsonl", "--json", "--predictions", "out.jsonl").out
    pairs = zip(lines("out.jsonl")[1:], lines("data.jsonl")[1:], strict=True)
    errors = [abs(made["tasks"]["beta"]["prediction"] - row["beta"]) for made, row in pairs]
    served = json.loads(out)["tasks"]["beta"]["served"]["overall"]
    assert (served["n"], served["mae"]) == (299, pytest.approx(sum(errors) / 299))


def test_the_report_names_the_file():
    assert headrace("replay", "p.toml", "data.jsonl", "--report", "report.html").code == 0
    assert "data.jsonl" in Path("report.html").read_text()


def test_two_halves_with_state_between_them_give_the_scores_of_the_whole():
    whole = headrace("replay", "p.toml", "data.jsonl", "--json").out
    for number, part in enumerate([LINES[:100], LINES[100:200], LINES[200:]]):
        Path("part.jsonl").write_bytes(b"".join(part))
        resume = ("--state", "s") if number else ()
        out = headrace("replay", "p.toml", "part.jsonl", "--json", "--save-state", "s", *resume).out
    assert out == whole


@pytest.mark.parametrize("late", [False, True])
def test_a_plain_file_goes_on_with_each_key_in_its_own_shard(late):
    Path("p.toml").write_text(to_toml(LATE))
    pipeline, stream = Pipeline.load("p.toml"), records(300, 2, 20 * late)
    shards, _ = replayed(pipeline, stream[:100])
    shards[0].ownership.answered["events", 0] = 1000  # as a reshard leaves it
    Path("s").write_bytes(shards.state())
    rows = [json.loads(each.value) for each in stream[100:]]
    # These labels do not say whose they are.
    rows = [{k: v for k, v in row.items() if k != "unit" or "co2" in row} for row in rows]
    Path("data.jsonl").write_text("\n".join(map(json.dumps, rows)))
    args = "--state", "s", "--predictions", "out.jsonl"
    assert headrace("replay", "p.toml", "data.jsonl", *args).code == 0
    live = [json.loads(line) for line in encode_all(replayed(pipeline, stream)[1])]
    made = lines("out.jsonl")
    assert len(made) == sum(each.source == "events" for each in stream[100:])
    for ours, theirs in zip(made, live[-len(made) :], strict=True):
        assert ours | {"offset": 0} == theirs | {"offset": 0}


def test_an_edit_that_loses_state_needs_the_flag():
    headrace("replay", "p.toml", "data.jsonl", "--save-state", "s")
    Path("p.toml").write_text(to_toml(QUICK | {"input": QUICK["input"] | {"key": "room"}}))
    code, _, err = headrace("replay", "p.toml", "data.jsonl", "--state", "s")
    assert code == 1 and "input.key" in err and "--discard-state" in err
    assert headrace("replay", "p.toml", "data.jsonl", "--state", "s", "--discard-state").code == 0


def test_a_label_delay_costs_the_baseline_its_newest_labels():
    out = headrace("replay", "p.toml", "data.jsonl", "--json", "--label-delay", "1h").out
    # Eight units report twelve times in the hour before the first label.
    assert json.loads(out)["tasks"]["beta"]["served"]["overall"]["n"] == 300 - 96


def test_a_few_bad_records_are_shown_and_saved_and_the_rest_go_on(caplog):
    Path("data.jsonl").write_bytes(b"".join([*LINES[:5], b'{"co2": "high"}\n', *LINES[5:]]))
    code, out, _ = headrace("replay", "p.toml", "data.jsonl", "--json", "--rejected", "bad.jsonl")
    assert (code, json.loads(out)["events"], json.loads(out)["rejected"]) == (0, 300, 1)
    [bad] = lines("bad.jsonl")
    assert json.loads(bad["value"]) == {"co2": "high"}
    assert bad["reason"] in caplog.text


def test_most_records_rejected_fails_with_the_cause_and_saves_no_state():
    Path("data.jsonl").write_bytes(LINES[0] + b'{"co2": "high"}\n' * 2)
    options = "--rejected", "bad.jsonl", "--save-state", "s"
    code, _, err = headrace("replay", "p.toml", "data.jsonl", *options)
    assert (code, new_files()) == (1, {"bad.jsonl"})
    assert "most records were rejected" in err and "'high'" in err


@pytest.mark.parametrize("options", [(), ("--label-delay", 2)])
@pytest.mark.parametrize(("right", "typo"), [("co2", "CO2"), ("beta", "betta"), ("unit", "units")])
def test_a_field_in_no_record_fails_with_the_nearest_name(right, typo, options):
    Path("p.toml").write_text(to_toml(QUICK).replace(right, typo))
    Path("data.jsonl").write_bytes(b"".join(LINES[:3]))
    code, _, err = headrace("replay", "p.toml", "data.jsonl", *options)
    assert code == 1
    assert f"{typo!r} is in no record; did you mean {right!r}?" in err


@pytest.mark.parametrize(
    "options",
    [
        ("--predictions", "data.jsonl"),
        ("--rejected", "./data.jsonl"),
        ("--report", "p.toml"),
        ("--save-state", "data.jsonl"),
        ("--state", "s", "--predictions", "s"),
        ("--predictions", "twice", "--rejected", "twice"),
    ],
)
def test_an_output_never_replaces_an_input_or_another_output(options):
    headrace("replay", "p.toml", "data.jsonl", "--save-state", "s")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert headrace("replay", "p.toml", "data.jsonl", *options).code == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("arguments", [("absent.csv",), ("data.jsonl", "--state", "data.jsonl")])
def test_an_unreadable_input_leaves_no_output(arguments):
    code, _, err = headrace("replay", "p.toml", *arguments, "--predictions", "out.jsonl")
    assert (code, new_files()) == (1, set())
    assert arguments[-1] in err


def test_a_terminal_shows_progress_and_ctrl_c_leaves_no_file():
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    shown = bytearray()

    def look():
        with contextlib.suppress(OSError):
            shown.extend(os.read(screen, 1 << 16))
        return shown

    command = [*COMMAND, "replay", "p.toml", "-", "--predictions", "out", "--save-state", "s"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env=environment) as run:
        try:
            run.stdin.write(b"".join(LINES * 10))
            run.stdin.flush()
            eventually(lambda: b",000 records" in look())
            run.send_signal(signal.SIGINT)
            assert run.wait(60) == 130
            assert b"Traceback" not in look()
        finally:
            run.kill()
            os.close(screen)
            os.close(terminal)
    assert new_files() == set()
