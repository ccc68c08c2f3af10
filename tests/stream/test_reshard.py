"""Several shards, each given every label, and a change of their count in mid-stream."""

import random

import pytest
from msgspec.structs import replace

from headrace.stream import snapshot
from headrace.stream.records import Command, Prediction, Record
from headrace.stream.reshard import losses, reshard
from headrace.stream.shard import Shard
from tests.shards import apply, pipeline, scores

PARTITIONS = 6
LEVEL = {"m": {"type": "smoothing", "rate": 0.5}}
INPUT = {"key": "k", "time": "t", "id": "id"}
START = 1.7e9


def late(models=LEVEL, kind="regression", task=None, **labels):
    labels = {"topic": "labels", "wait": "1h"} | labels
    return pipeline(models, kind, {"a": "number"}, task, input=INPUT, labels=labels)


def stream(count, delay=60, y=float, label_key=lambda key, id_: id_, id_of=lambda n: f"e{n}"):
    """Twelve keys in turn, a second apart. Key k is on partition k % 6, and labels are on any."""
    rng, made = random.Random(0), []
    for n in range(count + delay):
        if n < count:
            event = {"id": id_of(n), "k": f"k{n % 12}", "t": START + n, "a": rng.random()}
            made.append(Record(event, "events", n % PARTITIONS, n))
        if (m := n - delay) >= 0 and (target := y(m)) is not None:
            key = label_key(f"k{m % 12}", id_of(m)).encode()
            made.append(Record({"id": id_of(m), "y": target}, "labels", rng.randrange(5), m, key))
    return made


def run(shards, records):
    outputs, count = [], len(shards)
    for shard in shards:
        read = [
            r for r in records if r.source == "labels" or r.partition % count == shard.partition
        ]
        outputs += apply(shard, [replace(r, shard=shard.partition, shards=count) for r in read])
    return outputs


def through(made, counts, records):
    """The last shards and every output, if the stream is cut evenly among these counts."""
    shards, outputs = [Shard(made, n) for n in range(counts[0])], []
    size = -(-len(records) // len(counts))
    for part, count in enumerate(counts):
        if part:
            shards = [snapshot.load(snapshot.dump(each), made) for each in reshard(shards, count)]
        outputs += run(shards, records[part * size : (part + 1) * size])
    return shards, outputs


def with_opposite_classes(made):
    """Two shards, whose first events have had different classes."""
    shards = [Shard(made, n) for n in range(2)]
    first = [{"id": y, "k": f"k{n}", "t": START, "a": 0, "y": y} for n, y in enumerate("pq")]
    run(shards, [Record(event, "events", n) for n, event in enumerate(first)])
    return shards


def total(shards, outcome):
    return sum(shard.view().labels[outcome] for shard in shards)


def said(outputs):
    return {each.id: each.tasks["y"] for each in outputs}


@pytest.mark.parametrize("counts", [(1, 3), (4, 1), (2, 3, 2), (1, 6, 1)])
def test_a_reshard_keeps_each_keys_state_and_every_waiting_prediction(counts):
    made, records = late(), stream(900)
    for_ever_one = Shard(made)
    expected = run([for_ever_one], records)
    shards, outputs = through(made, counts, records)
    assert said(outputs).keys() == said(expected).keys()
    assert (total(shards, "matched"), sum(shard.view().events for shard in shards)) == (900, 900)
    assert [shard.problems() for shard in shards] == [[]] * counts[-1]
    for n in range(12):
        owner, key = shards[n % PARTITIONS % counts[-1]], f"k{n}"
        assert owner.explain("y", "m", key) == for_ever_one.explain("y", "m", key)
        assert sum(key in shard.keys for shard in shards) == 1


def test_a_key_that_two_shards_know_goes_on_from_its_latest_event():
    made, records = late(), stream(600)
    moved = [replace(r, partition=int(r.offset >= 400)) for r in records]
    before = [r for r in moved if r.offset < 400]
    run(
        shards := [Shard(made, n) for n in range(2)], before + [r for r in moved if r not in before]
    )
    [merged] = reshard(shards, 1)
    assert shards[0].events > shards[1].events
    assert merged.explain("y", "m") == shards[1].explain("y", "m")


@pytest.mark.parametrize("counts", [(1, 3), (3, 2)])
def test_a_keys_own_model_goes_on_as_if_it_had_never_moved(counts):
    """Each key meets the categories in its own order, so the shards number them differently."""
    own = {"m": {"type": "knn", "k": 1, "window": 5, "per_key": True}}
    made = pipeline(own, features={"c": "category"}, input=INPUT)
    records = []
    for n in range(720):
        value = (n // 12 + n) % 5
        event = {"id": n, "k": f"k{n % 12}", "t": START + n, "c": "abcde"[value]}
        records.append(Record(event | {"y": value + 10 * (n // 240)}, "events", n % PARTITIONS, n))
    kept, moved = (through(made, each, records)[0] for each in ([1], counts))
    moved = list(reshard(moved, 1))
    asked = [replace(r, value=r.value | {"id": "next"}) for r in records[:60]]
    for shards in (kept, moved):
        shards[0].obey(Command("promote", "y", "m"))
    assert [each.tasks for each in run(moved, asked)] == [each.tasks for each in run(kept, asked)]


def test_every_new_shard_starts_with_the_shared_model():
    [old], _ = through(late({"m": {"type": "ridge"}}), [1], stream(300))
    assert old.explain("y", "m").weights["a"]
    assert [each.explain("y", "m") for each in reshard([old], 3)] == [old.explain("y", "m")] * 3


def test_the_models_do_not_come_from_an_empty_shard():
    made = late({"m": {"type": "ridge"}})
    [busy], _ = through(made, [1], stream(300))
    busy.partition = 1
    [merged] = reshard([Shard(made, 0), busy], 1)
    assert merged.explain("y", "m") == busy.explain("y", "m")


def test_predictions_that_move_are_scored_by_their_own_classes():
    """Each key has one class, and the two shards meet the classes in opposite orders."""
    made = late({}, "classification")
    records = stream(400, y=lambda n: "pq"[n % 2])
    shards = with_opposite_classes(made)
    run(shards, records[:500])
    assert [shard.tasks["y"].objective.classes for shard in shards] == [["p", "q"], ["q", "p"]]
    [merged] = reshard(shards, 1)
    merged.reset_scores()
    run([merged], records[500:])
    assert scores(merged, "last_label")["accuracy"] == 1
    assert total([merged], "matched") == 400


@pytest.mark.parametrize(("task", "lost"), [({}, 1), ({"classes": ["p", "q"]}, 0)])
def test_a_keys_own_classifier_that_cannot_move_is_named(task, lost):
    made = late({"own": {"type": "logistic", "per_key": True}}, "classification", task)
    run(shards := with_opposite_classes(made), stream(200, y=lambda n: "pq"[n % 2]))
    assert [line.partition(":")[0] for line in losses(shards, 1, 6)] == [
        "tasks.y.models.own"
    ] * lost
    assert not losses(shards, 4, 6)


def test_keys_that_have_not_been_seen_since_partitions_were_added_are_named():
    shards, _ = through(late(), [1], stream(24))
    assert "no key has come on one above 5" in losses(shards, 4, 24)[0]
    assert not losses(shards, 4, 7) + losses(shards, 1, 24)


@pytest.mark.parametrize(("by", "lost"), [("card", ["features.n"]), ("k", [])])
def test_an_aggregate_that_shards_would_split_is_named(by, lost):
    count = {"n": {"aggregate": "count", "by": by, "over": "1h"}}
    shards = [Shard(pipeline(LEVEL, features=count, input=INPUT))]
    assert [line.partition(":")[0] for line in losses(shards, 2, PARTITIONS)] == lost


def test_labels_that_several_shards_would_take_for_their_own_are_named():
    records = stream(120, label_key=lambda key, id_: "", id_of=lambda n: f"e{n // 2}")
    shards, _ = through(late(), [1], records)
    assert "an id that several keys use" in losses(shards, 2, PARTITIONS)[0]


@pytest.mark.parametrize("counts", [(1, 2), (3, 1)])
def test_a_reshard_neither_shortens_nor_lengthens_a_wait(counts):
    made = late({}, "classification", wait="200s", default={"y": False})
    records = stream(1000, y=lambda n: n % 7 == 0 or None)
    kept, moved = (through(made, each, records)[0] for each in ([counts[-1]], counts))
    assert total(moved, "matched") == total(kept, "matched") == 143
    assert total(moved, "defaulted") == pytest.approx(total(kept, "defaulted"), abs=10)
    halfway = through(made, counts, records[:700])[0]
    assert sum(shard.view().waiting for shard in halfway) == pytest.approx(200, abs=15)


@pytest.mark.parametrize("counts", [(1, 2), (3, 1)])
def test_forecasts_that_wait_move_with_their_keys(counts):
    made = pipeline(LEVEL, features={}, task={"horizon": "48s"}, input={"key": "k", "time": "t"})
    records = [replace(r, value=r.value | {"y": r.offset}) for r in stream(600, y=lambda n: None)]
    kept, moved = (through(made, each, records)[0] for each in ([1], counts))
    assert sum(shard.view().waiting for shard in moved) == kept[0].view().waiting == 48
    for n in range(12):
        levels = [shard.explain("y", "m", f"k{n}").levels for shard in moved]
        assert kept[0].explain("y", "m", f"k{n}").levels in levels


@pytest.mark.parametrize(
    "label_key", [lambda key, id_: id_, lambda key, id_: key, lambda key, id_: "billing"]
)
def test_labels_find_their_shard_however_they_are_keyed(label_key):
    shards, _ = through(late(), [3], stream(900, label_key=label_key))
    assert [shard.view().labels["matched"] for shard in shards] == [300] * 3
    assert [shard.problems() for shard in shards] == [[]] * 3


def test_a_label_is_not_taken_by_another_shards_event_with_the_same_id():
    """Each key counts its own ids, and only the Kafka key says whose a label is."""
    records = stream(900, y=lambda n: n % 12, label_key=lambda k, _: k, id_of=lambda n: n // 12)
    shards, _ = through(late(), [6], records)
    levels = {k: v for shard in shards for k, v in shard.explain("y", "m").levels.items()}
    assert levels == {f"k{n}": n for n in range(12)}
    assert total(shards, "matched") == 900


def test_labels_of_keys_that_a_shard_knows_only_from_an_import_are_another_shards():
    made, records = late(), stream(900, label_key=lambda key, id_: key)
    shards = [Shard(made, n) for n in range(3)]
    for shard in shards:
        shard.adopt(through(made, [1], stream(24))[0][0])
    run(shards, records)
    assert total(shards, "matched") == 900
    assert [shard.problems() for shard in shards] == [[]] * 3


def test_labels_that_are_no_shards_are_a_problem():
    records = [
        replace(r, value=r.value | {"id": f"wrong{r.offset}"}) if r.source == "labels" else r
        for r in stream(1100, label_key=lambda key, id_: "")
    ]
    shards, _ = through(late(), [2], records)
    assert all("none of the last 1,000 labels" in shard.problems()[0] for shard in shards)


def test_only_a_partitions_owner_answers_for_it_and_only_once():
    shard = Shard(late(topic="test.events"), 1)
    shard.ownership.answered["events", 3] = 2
    values = [{"id": "a", "k": "k", "t": START, "a": 1}, b"junk", {"id": "b", "k": "k", "a": 2}]
    records = [
        Record(value, "events", partition, offset, shard=1, shards=2)
        for partition in (2, 3)
        for offset, value in enumerate(values)
    ]
    label = Record({"id": "b", "y": 1}, "events", 2, 3, shard=1, shards=2)
    [output] = apply(shard, [*records, label])
    assert (type(output), output.partition, output.offset) == (Prediction, 3, 2)
    assert total([shard], "matched") == 1
