"""A user's way from an Avro topic to a replay, and on to another registry."""

import json
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from headrace.stream.events.payload import parse
from headrace.stream.pipeline.schema import Limits
from headrace.stream.transport.recent import recent
from tests import serializers
from tests.cli.calling import headrace

START = datetime(2024, 3, 1, tzinfo=UTC)
ROWS = [
    {"time": START + timedelta(hours=n), "heat": n * 7 % 11 / 2, "power": n * 7 % 11 + n % 3 / 4}
    for n in range(60)
]


def run(*arguments):
    called = headrace(*arguments)
    assert called.code == 0, called.err
    return called.out


def answers(data):
    run("replay", "p.toml", data, "--predictions", f"{data}.jsonl")
    lines = map(json.loads, Path(f"{data}.jsonl").read_text().splitlines())
    return [(each["time"], each["tasks"]) for each in lines]


def test_change_events_in_avro_predict_what_their_rows_do(
    default_connection, broker, registry, name, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    fields = [
        {"name": "before", "type": ["null", serializers.avro_schema(ROWS[0])]},
        {"name": "after", "type": ["null", "Row"]},
        {"name": "op", "type": "string"},
        {"name": "ts_ms", "type": "long"},
    ]
    change = serializers.avro(
        registry, name, {"type": "record", "name": "Envelope", "fields": fields}
    )
    changes = [{"before": None, "after": row, "op": "c", "ts_ms": 1} for row in ROWS]
    changes.insert(30, {"before": ROWS[0], "after": None, "op": "d", "ts_ms": 1})
    with (
        closing(default_connection.admin()) as admin,
        closing(default_connection.producer()) as out,
    ):
        admin.create(name, 1)
        for each in changes:
            out.send(name, None, change(each))
        out.flush()
    Path("rows").write_text("".join(json.dumps(row, default=str) + "\n" for row in ROWS))

    init = "init", "--topic", name, "--target", "power", "--broker", broker
    assert "Pass --registry URL" in headrace(*init).err
    pipeline = run(*init, "--registry", registry)
    assert "after" not in pipeline.partition("[features]")[2].partition("\n[")[0]
    Path("p.toml").write_text(pipeline)
    run("record", "p.toml", "--out", "recording", "--broker", broker, "--registry", registry)
    assert answers("recording") == answers("rows")

    Path("p.toml").write_text(pipeline.replace(name, copy := f"{name}-copy"))
    run("send", "p.toml", "recording", "--broker", broker, "--registry", registry)
    sent = recent(replace(default_connection, registry=registry), {copy: "events"}, 1)
    assert parse(sent[-1].value, Limits())["power"] == ROWS[-1]["power"]
