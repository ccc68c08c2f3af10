import pytest

from headrace.consumers.worker import loop
from headrace.stream.records import Command
from headrace.stream.suspensions import extensions
from tests.consumers.worker.rig import LEVEL, smoothed

MINE = """
import fractions

class Sum:
    def __init__(self, spoil="None"):
        self.total, self.spoil = 0.0, spoil

    def learn_one(self, x, y):
        if y == 100:
            self.junk = eval(self.spoil)
        self.total += y

    def predict_one(self, x):
        return self.total

class Step(Sum):
    def learn_one(self, x):
        Sum.learn_one(self, x, x["a"])

    def transform_one(self, x):
        return {"total": self.total}
"""


def with_mine(rig, **arguments):
    (rig.folder / "mine.py").write_text(MINE)
    rig.edit({"level": LEVEL, "mine": {"type": "mine.py:Sum"} | arguments})
    rig.create()


def resumed_total(rig):
    rig.operations.order(Command("resume", "y", "mine"))
    rig.operations.order(Command("promote", "y", "mine"))
    rig.send([{"y": 0}])
    rig.run()
    return rig.outputs()[-1]["tasks"]["y"]["prediction"]


@pytest.mark.long
def test_a_suspension_goes_ahead_of_the_backlog_and_a_resumed_model_has_all_it_had(rig):
    with_mine(rig)
    rig.labelled(8, 2)
    rig.run()
    rig.labelled(50, 50)
    rig.operations.order(Command("suspend", "y", "mine"))
    rig.run()
    assert rig.level() == smoothed(8, 2, 50, 50)
    assert resumed_total(rig) == 10
    assert rig.replayed() == rig.raw(rig.topics.predictions)


@pytest.mark.long
def test_a_model_that_failed_in_a_restore_is_not_relearned(rig, crash):
    with_mine(rig)
    rig.labelled(8)
    rig.run()
    rig.operations.order(Command("resume", "y", "mine"))
    rig.labelled(50)
    crash()
    rig.operations.order(Command("suspend", "y", "mine", "it hung", restoring=True))
    assert rig.run().status.digest_mismatches == 0
    assert rig.level() == smoothed(8, 50)
    assert resumed_total(rig) == 8


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        pytest.param("lambda: 0", "PicklingError", marks=pytest.mark.long),
        ("fractions.Fraction()", "trusted_mod"),
    ],
)
def test_a_model_that_cannot_be_saved_goes_back_to_its_snapshot(rig, monkeypatch, spoil, cause):
    monkeypatch.setattr(loop, "TRIAL_SECONDS", 0)
    with_mine(rig, spoil=spoil)
    rig.labelled(8)
    rig.run()
    with rig.worker() as host:
        rig.labelled(100)
        host.wait(lambda: rig.raw(rig.topics.commands))
        rig.labelled(2)
        rig.catch_up(host)
        with host.turn() as shards:
            [problem] = shards[0].problems()
    assert "'mine' is suspended, since it can no longer be saved" in problem
    assert cause in problem
    assert rig.level() == smoothed(8, 100, 2)
    assert rig.replayed() == rig.raw(rig.topics.predictions)
    assert resumed_total(rig) == 8


def test_a_step_that_cannot_be_saved_goes_back_to_its_snapshot_and_the_models_go_on(rig):
    (rig.folder / "mine.py").write_text(MINE)
    step = {"type": "mine.py:Step", "spoil": "fractions.Fraction()"}
    rig.edit(features={"a": "number"}, transform={"steps": [step]})
    rig.create()
    for a in (8, 100, 2):
        rig.send([{"a": a, "y": a}])
        rig.run()
    [(_, shard)] = rig.operations.shards()
    assert "mine.py:Step is suspended, since it can no longer be saved" in shard.problems()[0]
    assert [each.transformer.total for each in extensions(shard)] == [8]
    assert rig.level() == smoothed(8, 100, 2)
    assert [each["offset"] for each in rig.outputs()] == [0, 1, 2]
