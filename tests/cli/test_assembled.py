"""Sources, labels and long tables through the commands and Python."""

import json
import random
import tomllib

import pandas as pd
import pytest

import headrace as library
from headrace.stream.pipeline.write import to_toml
from tests.cli.calling import headrace

START = pd.Timestamp("2024-03-01", tz="UTC")
TASK = {"power": {"kind": "regression", "models": {"m": {"type": "ridge"}}}}
JOINED = {
    "name": "site",
    "input": {"time": "time", "id": "id"},
    "sources": {"sky": {"on": "city", "time": "seen", "max_age": "3h"}},
    "labels": {},
    "features": {"sky.temp": "number", "people": "number"},
    "tasks": TASK,
}


def at(minutes):
    return START + pd.Timedelta(minutes=minutes)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Meters, and weather that is sorted by city, as an export would be."""
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    sky = pd.DataFrame(
        {"seen": at(60 * hour), "city": city, "temp": round(rng.gauss(9, 4), 2)}
        for city in ("Oslo", "Rome")
        for hour in range(30)
    )
    meters = pd.DataFrame(
        {"id": f"e{n}", "time": at(10 * n), "city": rng.choice(["Oslo", "Rome"])}
        | {"people": rng.randrange(20), "power": round(rng.uniform(1, 9), 3)}
        for n in range(150)
    )
    sky.to_csv("sky.csv", index=False)
    meters.to_csv("meters.csv", index=False)
    meters.drop(columns="power").to_csv("bare.csv", index=False)
    meters[["id", "power"]][::-1].to_csv("labels.csv", index=False)
    (tmp_path / "site.toml").write_text(to_toml(JOINED))
    return meters, sky


def written(*arguments):
    called = headrace("init", *arguments)
    assert called.code == 0, called.err
    return tomllib.loads(called.out)


def answers(replay):
    return replay.predictions["power.prediction"].fillna(-1).tolist()


def test_files_and_frames_apart_predict_what_one_table_does(site):
    meters, sky = site
    right = sky.sort_values("seen").rename(columns={"temp": "sky.temp"})
    table = pd.merge_asof(meters, right, left_on="time", right_on="seen", by="city")
    expected = answers(library.replay(JOINED | {"sources": {}}, table))

    files = "--source", "sky=sky.csv", "--labels", "labels.csv", "--predictions", "out.jsonl"
    assert headrace("replay", "site.toml", "bare.csv", *files).code == 0
    lines = pd.read_json("out.jsonl", lines=True, precise_float=True)["tasks"]
    assert [each["power"]["prediction"] or -1 for each in lines] == expected
    bare, labels = meters.drop(columns="power"), meters[["id", "time", "power"]]
    assert answers(library.replay(JOINED, bare, sources={"sky": sky}, labels=labels)) == expected


def test_labels_apart_come_at_their_times_or_after_the_delay(site):
    meters, sky = site
    bare, sources = meters.drop(columns="power"), {"sky": sky}
    expected = answers(library.replay(JOINED, meters, sources=sources, label_delay=3))
    later = meters[["id", "power"]].assign(time=meters["time"] + pd.Timedelta("35min"))
    assert answers(library.replay(JOINED, bare, sources=sources, labels=later)) == expected
    held = library.replay(JOINED, bare, sources=sources, labels="labels.csv", label_delay=3)
    assert answers(held) == expected


def test_a_learner_takes_a_sources_records_one_by_one():
    event = {"id": 1, "time": at(5), "city": "Oslo", "people": 1}
    learner = library.Learner(JOINED)
    learner.update("sky", {"seen": at(0), "city": "Oslo", "temp": 3})
    learner.feed(event)
    assert learner.summary()["problems"] == []
    with pytest.raises(library.InputError, match="no 'seen'"):
        learner.update("sky", {"city": "Oslo", "temp": 3})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "the source 'sky' has had no usable record"),
        (("--source", "sky"), "it must be NAME=FILE"),
        (("--source", "skye=sky.csv"), "did you mean 'sky'"),
        (("--source", "sky=sky.csv", "--predictions", "sky.csv"), "sky.csv"),
    ],
)
def test_a_source_that_is_not_given_rightly_fails_the_replay(site, options, message):
    called = headrace("replay", "site.toml", "meters.csv", *options)
    assert called.code
    assert message in called.err
    assert len(pd.read_csv("sky.csv")) == 60


def test_tune_splits_by_events_alone(site):
    files = "--source", "sky=sky.csv", "--labels", "labels.csv"
    called = headrace("tune", "site.toml", "bare.csv", *files, "--trials=1", "--jobs=1", "--json")
    assert json.loads(called.out)["split"] == {"train": 96, "validation": 24, "test": 30}


def test_init_describes_sources_tables_forecasts_and_labels(site):
    cities = {
        "city": ["Oslo", "Rome"],
        "area": [454, 1285],
        "founded": ["1040-01-01", "1871-02-03"],
    }
    pd.DataFrame(cities).to_csv("cities.csv", index=False)
    pd.DataFrame(
        {"issued": at(360 * run), "valid": at(360 * run + 60 * step), "sun": run * step % 7 / 8}
        for run in range(5)
        for step in range(12)
    ).to_csv("outlook.csv", index=False)
    sources = [f"--source={name}={name}.csv" for name in ("sky", "cities", "outlook")]
    found = written("bare.csv", "--target=power", "--labels=labels.csv", *sources)
    assert found["sources"] == {
        "sky": {"on": "city", "time": "seen", "max_age": "3h"},
        "cities": {"on": "city"},
        "outlook": {"time": "issued", "for": "valid", "max_age": "3h"},
    }
    assert {"sky.temp", "cities.area", "outlook.sun"} <= found["features"].keys()
    assert (found["input"]["id"], "labels" in found) == ("id", True)


def states(count=60):
    rng = random.Random(1)
    for n in range(count):
        for step, (entity, unit, state) in enumerate([
            ("sensor.hall", "ppm", rng.randrange(400, 900)),
            ("sensor.porch", "°C", rng.choice(["unavailable", *[round(rng.gauss(9, 4), 1)] * 9])),
            ("climate.hall", None, rng.choice(["heat", "idle", "unknown"])),
            ("sensor.mains", "kWh", round(rng.uniform(0, 2), 2)),
        ]):  # fmt: skip
            time = at(10 * n + step).isoformat()
            attributes = {"unit_of_measurement": unit} if unit else {}
            yield {
                "entity_id": entity,
                "state": str(state),
                "attributes": attributes,
                "last_changed": time,
            }


@pytest.mark.parametrize("file", ["states.jsonl", "history.csv"])
def test_init_pivots_home_assistants_states(site, file):
    frame = pd.DataFrame(states())
    frame.to_json("states.jsonl", orient="records", lines=True)
    frame.drop(columns="attributes").sort_values(["entity_id"]).to_csv("history.csv", index=False)
    found = written(file, "--target=sensor.mains")
    assert found["input"] == {
        "pivot": {"name": "entity_id", "value": "state"},
        "time": "last_changed",
        "missing": ["unknown"],
    }
    assert found["features"].keys() == {"sensor.hall", "sensor.porch", "climate.hall"}
    tasks = {"sensor.mains": {"kind": "regression"}}
    assert len(library.replay(found | {"tasks": tasks}, file).predictions) == 60


@pytest.mark.parametrize(
    "columns",
    [
        {"entity_id": ["a.x", "a.y", "a.z"], "unit": ["ppm", "°C", "kWh"]},
        {"topic": ["hall/co2", "hall/temperature", "hall/energy"]},
        {"metric": ["a", "b", "c"]},
        {"name": ["a", "b", "c"]},
    ],
)
def test_init_never_pools_quantities(columns):
    rows = [
        {"time": at(n), "value": level * (1 + n % (7 + k) / 9)}
        | {c: v[k] for c, v in columns.items()}
        for n in range(40)
        for k, level in enumerate((600, 21, 0.4))
    ]
    with pytest.raises(library.UsageError, match="holds several quantities"):
        library.infer(rows, "value")
    name, values = next(iter(columns.items()))
    assert library.infer(rows, "value", where={name: values[1]}).input.where == {name: values[1:2]}
    assert library.infer(rows, values[1]).features.keys() == {values[0], values[2]}


def test_init_keeps_like_sensors_as_keys_and_a_pivots_rooms_apart():
    rows = [
        {"time": at(n), "room": room, "sensor": name, "value": (n * k + len(room)) % 11 + 0.5}
        for n in range(40)
        for room in ("hall", "attic")
        for k, name in enumerate(("inner_temp", "outer_temp"), 2)
    ]
    assert library.infer(rows, "value").input.key == "sensor"
    assert library.infer(rows, "inner_temp").input.key == "room"


def test_init_skips_other_measurements():
    rows = []
    for n in range(40):
        rows += [
            {"name": "ac", "timestamp": at(n), "fields": {"power": n % 7 + 0.5, "temp": n % 5}}
        ]
        rows += [{"name": "cpu", "timestamp": at(n), "fields": {"idle": n % 9, "temp": 70}}]
    pipeline = library.infer(rows, "fields.power")
    assert pipeline.to_dict()["input"]["where"] == {"name": "ac"}
    assert pipeline.features.keys() == {"fields.temp"}


def test_init_finds_a_rare_name_in_a_long_file(monkeypatch):
    monkeypatch.setattr("headrace.stream.pipeline.infer.sample.MAX_ROWS", 400)
    names = ["wind"] * 1010 + ["price"] * 10 + ["power"] * 1000
    rows = [
        {"time": at(n % 1000), "name": name, "value": n**2 % 17 / 4} for n, name in enumerate(names)
    ]
    assert library.infer(rows, "power").features.keys() == {"wind", "price"}


def test_delayed_labels_of_a_pivots_two_targets_find_their_one_event(site, caplog):
    wide = site[0][["time", "people", "power"]]
    tables = {"name": "site", "tasks": TASK | {"people": {"kind": "regression"}}}
    long = tables | {"input": {"time": "time", "pivot": {"name": "variable", "value": "value"}}}
    wide.melt("time").to_csv("long.csv", index=False)
    replay = library.replay(long, "long.csv", label_delay="25m")
    expected = library.replay(tables | {"input": {"time": "time"}}, wide, label_delay="25m")
    assert answers(replay) == answers(expected)
    assert replay.scores.equals(expected.scores)
    assert "does not advance" not in caplog.text
