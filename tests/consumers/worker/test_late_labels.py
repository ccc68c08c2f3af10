import json
from collections import Counter

import pytest

from tests.chaos.verifier import read


def late(rig, **labels):
    labels = {"topic": f"{rig.name}.labels"} | labels
    rig.edit(input={"id": "id", "time": "t"}, labels=labels, features={"a": "number"})
    rig.create()
    return labels["topic"]


def outcomes(rig):
    [(_, shard)] = rig.operations.shards(0)
    return {outcome: count for outcome, count in shard.view().labels.items() if count}


def test_days_of_events_and_then_their_labels_without_times_all_match(rig):
    topic = late(rig)
    rig.send({"id": n, "t": 1.7e9 + 86.4 * n, "a": n} for n in range(5000))
    rig.send(({"id": n, "y": 1} for n in range(5000)), topic)
    rig.run()
    assert outcomes(rig) == {"matched": 5000}


@pytest.mark.long
def test_parts_are_stored_once_outlive_restarts_and_a_rollback_and_then_go(rig, monkeypatch):
    monkeypatch.setattr("headrace.stream.rowlog.UNPACKED", 8)
    monkeypatch.setattr("headrace.stream.rowlog.PART_ROWS", 64)
    topic = late(rig)

    def state():
        return list(read(rig.connection.broker, rig.topics.state, 0))

    for start in (0, 200):
        rig.send({"id": n, "t": 1.7e9 + n, "a": n} for n in range(start, start + 200))
        rig.run()
    written = Counter(each.key() for each in state() if each.value())
    parts = json.loads(state()[-1].value())["parts"]
    assert len(parts) == 18 and max(written.values()) == 1

    rig.operations.rollback(to=2e9)
    for start in range(0, 400, 200):
        rig.send(({"id": n, "y": 1} for n in range(start, start + 200)), topic)
        rig.run()
    assert outcomes(rig) == {"matched": 400}
    for _ in range(2):
        rig.operations.rollback(to=2e9)
        rig.operations.rollback(to=2e9)
    deleted = {each.key().decode().split("/")[0] for each in state() if each.value() is None}
    assert len(deleted & parts.keys()) == 12
