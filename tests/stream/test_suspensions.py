"""A user's step or detector that fails costs only itself."""

import pytest

from headrace.consumers.worker.unsaveable import take_back, unsaveable
from headrace.stream import calls, snapshot
from headrace.stream.errors import WouldDiscardState
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Record
from headrace.stream.shard import Shard
from headrace.stream.suspensions import extensions
from tests.shards import apply

MINE = """
from river.base import AnomalyDetector

class Part:
    pass

class Step:
    def __init__(self):
        self.count, self.part = 0, Part()

    def learn_one(self, x):
        self.count += 1

    def transform_one(self, x):
        return {"count": self.count}

class OfLabels(Step):
    def learn_one(self, x, y):
        self.count += 1

class Detector(Step, AnomalyDetector):
    def score_one(self, x):
        return 0.0
"""
LEVEL = {"kind": "regression", "models": {"level": {"type": "smoothing"}}}


@pytest.fixture(params=["mine.py:Step", "mine.py:OfLabels", "mine.py:Detector"])
def mine(request):
    return request.param


def pipeline(folder, mine, code=MINE):
    (folder / "mine.py").write_text(code)
    document = {"name": "p", "features": {"a": "number"}, "tasks": {"y": LEVEL}}
    if mine == "mine.py:Detector":
        document["tasks"]["odd"] = {"kind": "anomaly", "fields": ["a"], "detector": {"type": mine}}
    elif mine:
        document["transform"] = {"steps": [{"type": mine}]}
    return Pipeline.from_dict(document, folder)


def fed(shard, count=3):
    apply(shard, [Record({"a": n, "y": n}, offset=n) for n in range(count)])
    return shard


def theirs(shard):
    [each] = extensions(shard)
    return each.each[""][0] if hasattr(each, "each") else each.transformer


def test_it_is_not_called_while_suspended_even_after_a_restore_and_a_rollback(tmp_path, mine):
    shard = fed(Shard(pipeline(tmp_path, mine)))
    earlier, count = snapshot.dump(shard), theirs(shard).count
    apply(shard, [Record({"action": "suspend", "model": mine, "reason": "it hung"}, "commands")])
    shard = fed(snapshot.load(snapshot.dump(shard), shard.pipeline))
    assert theirs(shard).count == count > 0
    shard.adopt(snapshot.load(earlier, shard.pipeline))
    assert theirs(fed(shard)).count == count
    assert f"{mine} is suspended, since it hung" in shard.problems()[0]
    shard.obey(Command("resume", None, mine))
    assert theirs(fed(shard)).count == count + 3
    assert not shard.problems()


def test_an_observer_is_told_of_each_call_and_of_its_end(tmp_path, mine):
    shard, told = Shard(pipeline(tmp_path, mine)), []
    with calls.observed_by(told.append):
        fed(shard)
    assert len(told) >= 6
    assert {call.callee for call in told[::2]} == {mine}
    assert not any(told[1::2])


def test_one_that_cannot_be_saved_goes_back_alone(tmp_path, mine):
    shard = fed(Shard(pipeline(tmp_path, mine)))
    saved, count = snapshot.load(snapshot.dump(shard), shard.pipeline), theirs(shard).count
    assert not unsaveable(shard)
    theirs(fed(shard)).part = lambda: 0
    take_back(shard, saved, unsaveable(shard))
    shard = snapshot.load(snapshot.dump(shard), shard.pipeline)
    assert (theirs(shard).count, shard.events) == (count, 6)
    assert "it can no longer be saved" in shard.problems()[0]


def test_one_that_cannot_be_loaded_after_an_edit_is_the_only_loss(tmp_path, mine):
    blob = snapshot.dump(fed(Shard(pipeline(tmp_path, mine))))
    renamed = pipeline(tmp_path, mine, MINE.replace("Part", "Piece"))
    with pytest.raises(WouldDiscardState) as caught:
        snapshot.load(blob, renamed)
    [loss] = caught.value.losses
    assert f"what {mine} learned, since it cannot be loaded" in loss
    assert snapshot.load(blob, renamed, discard=True).events == 3


def test_one_that_has_left_the_pipeline_is_never_loaded(tmp_path, mine):
    blob = snapshot.dump(fed(Shard(pipeline(tmp_path, mine))))
    assert snapshot.load(blob, pipeline(tmp_path, None)).events == 3
