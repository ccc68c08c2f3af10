import pytest
from sklearn.metrics import precision_score, recall_score

from headrace.consumers.summary import summarise
from headrace.stream import snapshot, wire
from headrace.stream.errors import PipelineError, WouldDiscardState
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Prediction, Record
from headrace.stream.reshard import reshard
from headrace.stream.shard import Shard
from tests.shards import apply, command, preview, records
from tests.stream.anomaly.streams import START, readings, run, spoiled, watching

RIDGE = {"y": {"kind": "regression", "target": "b", "models": {"m": {"type": "ridge"}}}}
TREES = {"type": "river.anomaly.HalfSpaceTrees"}
PIPELINES = {
    "fields": watching(),
    "river": watching(fields=["a"], detector={"type": "river.anomaly.OneClassSVM"}),
    "forecast": watching(
        {"y": {"kind": "regression", "target": "a", "horizon": "5m"}}, residual_of="y"
    ),
}


def broken(turns=420):
    """`x` is shifted from its 320th reading to its 340th, and `z` stops at its 300th."""
    rows = readings(turns, "xyz")
    rows = spoiled(rows, "a", 960, 1020, lambda a, n: a + 30 * (n % 3 == 0))
    return [row for n, row in enumerate(rows) if n < 900 or row["k"] != "z"]


@pytest.mark.parametrize("name", PIPELINES)
def test_batches_snapshots_and_previews_change_nothing(name):
    # `y` lacks a field for a while.
    rows = [
        r | {"a": None} if r["k"] == "y" and 930 < n < 1000 else r for n, r in enumerate(broken())
    ]
    pipeline, rows = PIPELINES[name], records(rows)
    whole, shard, outputs = apply(Shard(pipeline), rows), Shard(pipeline), []
    for start in range(0, len(rows), 47):
        before = snapshot.dump(shard)
        foreseen = preview(shard, rows[start])
        assert snapshot.dump(shard) == before
        shard = snapshot.load(before, pipeline)
        outputs += (own := apply(shard, rows[start : start + 47]))
        assert own[0] == foreseen
    assert wire.encode_all(outputs) == wire.encode_all(whole)
    assert {each.key for each in whole if isinstance(each, Alert)} == {"x", "y", "z"}


def test_a_key_keeps_its_normal_and_its_episode_through_a_reshard():
    rows = [Record(r, partition="xyz".index(r["k"]), offset=n) for n, r in enumerate(broken())]
    whole, shard = apply(Shard(watching()), rows), Shard(watching())
    outputs = apply(shard, rows[:960])
    [shard] = reshard(list(reshard([shard], 3)), 1)
    assert outputs + apply(shard, rows[960:]) == whole
    assert shard.view().anomalies["odd"].opened == {"silent": 1, "relation": 1}


def test_a_residual_is_reported_in_the_targets_units():
    rows = spoiled(readings(900), "b", 800, 801, lambda *_: 40.0)
    _, alerts = run(watching(RIDGE, {"features": {"a": "number"}}, residual_of="y"), rows)
    [reason] = alerts[0].reasons
    assert (alerts[0].offset, reason.field, reason.value) == (800, "b", 40)
    assert reason.expected == pytest.approx(2 * (rows[800]["a"] - 10), abs=0.5)


def test_watching_a_target_or_a_new_field_leaves_the_other_task_as_it_was():
    tables, rows = {"features": {"a": "number"}}, records(readings(300))
    both = watching(RIDGE, tables)
    alone = type(both).from_dict(both.to_dict() | {"tasks": RIDGE})
    apply(shard := Shard(alone), rows[:100])
    edited = apply(snapshot.load(snapshot.dump(shard), both), rows[100:])
    assert [e.tasks["y"] for e in edited] == [e.tasks["y"] for e in apply(shard, rows[100:])]


def test_a_river_detector_is_scored_and_names_the_furthest_field():
    rows = spoiled(readings(700), "a", 600, 700, lambda a, _: a + 20)
    _, alerts = run(watching(detector=TREES), rows)
    assert 600 <= alerts[-1].offset < 640
    assert (alerts[-1].reasons[0].field, alerts[-1].reasons[0].kind) == ("a", "detector")


def test_a_frozen_task_accepts_nothing_until_it_thaws():
    rows, shard = (
        spoiled(readings(700), "a", 400, 700, lambda a, _: a + 50),
        Shard(watching(accept_after=50)),
    )
    _, alerts = run(shard, [*rows[:400], command("freeze", "odd"), *rows[400:600]])
    assert [each.state for each in alerts] == ["open"]
    assert [each.ended for each in run(shard, [command("thaw"), *rows[600:]])[1]] == ["accepted"]


def test_a_key_that_is_evicted_has_its_episode_closed():
    rows = spoiled(readings(400), "a", 390, 400, lambda *_: 99.0)
    shard = Shard(watching(tables={"limits": {"keys": 2}}))
    _, alerts = run(shard, [*rows, *readings(1, "yz")])
    assert [(each.key, each.ended) for each in alerts] == [("x", None), ("x", "forgotten")]
    assert shard.view().anomalies["odd"].keys == 2


def test_labels_give_precision_recall_and_time_to_detection():
    rows = [row | {"bad": 495 <= n < 600 or n == 800} for n, row in enumerate(readings(900))]
    answers, _ = run(
        shard := Shard(watching(label="bad")), spoiled(rows, "c", 500, 600, lambda *_: 9.0)
    )
    truth, said = [row["bad"] for row in rows], [each.prediction for each in answers]
    scores = summarise([shard.view()])["tasks"]["odd"]["scores"]
    assert scores["precision"] == pytest.approx(precision_score(truth, said))
    assert scores["recall"] == pytest.approx(recall_score(truth, said))
    assert [scores[n] for n in ("faults", "found", "seconds_to_detection")] == [2, 1, 300]


def test_a_pivots_readings_and_a_sources_fields_are_watched():
    input_ = {"key": "k", "time": "t", "pivot": {"name": "n", "value": "v"}}
    tables = {"input": input_, "sources": {"sky": {"time": "t"}}}
    messages = []
    for row in spoiled(readings(500), "c", 450, 500, lambda *_: 9.0):
        messages.append(Record({"t": row["t"], "c": row["c"]}, "sky"))
        messages += [{"k": "x", "t": row["t"], "n": name, "v": row[name]} for name in "ab"]
    answers, [alert] = run(watching(tables=tables, fields=["a", "b", "sky.c"]), messages)
    assert len(answers) == 500
    assert (alert.time.timestamp(), alert.reasons[0].field) == (START + 450 * 60, "sky.c")


def test_a_task_with_nothing_to_watch_says_so():
    shard = Shard(watching(RIDGE, {"features": {"a": "number"}}, residual_of="y"))
    outputs = apply(shard, records(spoiled(readings(1000), "b", 0, 1000, lambda *_: None)))
    assert all(isinstance(each, Prediction) for each in outputs)
    assert any("tasks.odd: none of the latest events" in each for each in shard.problems())


def test_other_fields_start_anew_and_another_threshold_does_not():
    run(shard := Shard(watching()), readings(300))
    blob = snapshot.dump(shard)
    assert snapshot.load(blob, watching(false_alerts=0.01), park=False).events == 300
    with pytest.raises(WouldDiscardState, match=r"tasks\.odd.*fields changed"):
        snapshot.load(blob, watching(fields=["a"]), park=False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fields": []}, "tasks.odd: an anomaly task needs either fields"),
        ({"feilds": ["a"]}, "tasks.odd.feilds is not a known key"),
        ({"residual_of": "z"}, "tasks.odd.residual_of is 'z', which is no regression task"),
        ({"false_alerts": 2}, "tasks.odd.false_alerts is 2"),
        ({"tables": {"features": {"a": "category"}}}, "'a', which is not read as a number"),
        ({"detector": {"type": "river.stats.Mean"}}, "not one of river's anomaly detectors"),
    ],
)
def test_a_mistake_in_the_table_is_explained(settings, message):
    with pytest.raises(PipelineError, match=message):
        Shard(watching(**settings))


@pytest.mark.parametrize("edit", [{"fields": ["a"]}, {"input": {"time": "t"}}, {"name": "strange"}])
def test_an_edit_that_starts_a_task_anew_closes_each_of_its_episodes_once(edit):
    rows = [Record(r, partition="xyz".index(r["k"]), offset=n) for n, r in enumerate(broken())]
    shard = Shard(watching())
    opened = [each for each in apply(shard, rows[:960]) if isinstance(each, Alert)]
    assert sorted(each.key for each in opened) == ["x", "z"]

    tables = watching().to_dict()
    task = tables["tasks"].pop("odd") | {"fields": edit.get("fields", ["a", "b"])}
    tables["tasks"][edit.get("name", "odd")] = task
    pipeline = Pipeline.from_dict(tables | {"input": edit.get("input", tables["input"])})
    edited = snapshot.load(snapshot.dump(shard), pipeline, discard=True)
    closed = [
        each
        for new in reshard([snapshot.load(snapshot.dump(edited), pipeline)], 2)
        for each in apply(new, rows[960:970]) + apply(new, rows[970:980])
        if isinstance(each, Alert)
    ]
    assert [(each.episode, each.task, each.ended, each.offset) for each in closed] == [
        (each.episode, "odd", "edited", 960) for each in opened
    ]


def test_a_fault_in_a_field_that_seldom_comes_is_one_episode():
    rows = spoiled(readings(6000), "a", 5000, 5400, lambda a, _: a + 20)
    rows = spoiled(rows, "a", 0, 6000, lambda a, n: None if n % 20 else a)
    _, alerts = run(watching(fields=["a", "c"]), rows)
    assert [each.ended for each in alerts] == [None, "recovered"]
    assert alerts[0].offset == 5000 and alerts[1].offset >= 5380 + 12 * 20


def test_a_field_that_dies_in_its_fault_has_not_recovered():
    rows = spoiled(readings(700), "c", 400, 700, lambda _, n: 9.0 if n < 410 else None)
    _, alerts = run(watching(accept_after=100), rows)
    own = [each for each in alerts if each.reasons[0].kind != "silent"]
    assert [(each.offset, each.ended) for each in own] == [(400, None), (509, "missing")]


@pytest.mark.parametrize("wild", [None, 0, 100])
@pytest.mark.parametrize("detector", ["GaussianScorer", "OneClassSVM"])
def test_a_river_detector_finds_a_shift_even_after_a_wild_value(detector, wild):
    rows = spoiled(readings(520), "a", 500, 520, lambda a, _: a + 10)
    rows = spoiled(rows, "a", 0, 500, lambda a, n: -9999.0 if n == wild else a)
    _, [alert] = run(watching(fields=["a"], detector={"type": f"river.anomaly.{detector}"}), rows)
    assert 500 <= alert.offset < 510


@pytest.mark.parametrize(
    "settings", [{"residual_of": "y"}, {"fields": ["a", "b"]}, {"fields": ["a"], "label": "b"}]
)
def test_what_comes_only_in_late_labels_is_a_problem(settings):
    tables = {"input": {"key": "k", "time": "t", "id": "t"}, "labels": {"topic": "late"}}
    shard, rows = Shard(watching(RIDGE, tables, **settings)), readings(1001)
    run(shard, spoiled(rows[:1000], "b", 0, 1000, lambda *_: None))
    [problem] = shard.anomalies["odd"].problems()
    assert "'b'" in problem and "never late labels" in problem
    apply(shard, [Record({"t": rows[0]["t"], "b": 1.0}, "labels")])
    run(shard, rows[1000:])
    assert not shard.anomalies["odd"].problems()
