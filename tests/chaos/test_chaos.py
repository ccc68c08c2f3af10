"""A short `make chaos`, and proof that its verifier can fail."""

import time

import pytest

from headrace.stream.transport.kafka.connection import CLIENTS
from tests.chaos.arena import Arena
from tests.chaos.faults import Tally, torment
from tests.chaos.verifier import FLAWS
from tools.broker import Broker

# `make chaos` has every fault on each client.
HALVES = (
    ["reshard", "SIGSTOP before a commit", "kill -9 in a snapshot"],
    ["reshard", "edit and kill -9", "kill -9 in a restore", "all brokers killed"],
)


@pytest.fixture(scope="module")
def arena(java, registry, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    with Broker(folder) as broker:
        yield lambda client, name, without=None: Arena(
            broker,
            registry,
            client,
            name,
            folder / f"{name}.log",
            rate=200,
            session_timeout=2,
            without=without,
        )


def flaws(found):
    return {flaw for flaw in FLAWS if found[flaw]}


def wake_a_zombie(arena):
    arena.join()
    arena.recovery(time.time())
    [zombie] = arena.workers
    arena.recovery(arena.freeze("before commit"))
    commits = zombie.shared.commits
    arena.thaw()
    arena.until(lambda: zombie.shared.commits > commits, "the zombie to commit")


@pytest.mark.parametrize(
    ("client", "faults"),
    [(CLIENTS[0], HALVES[0]), pytest.param(CLIENTS[1], HALVES[1], marks=pytest.mark.long)],
)
def test_faults_lose_and_double_nothing_and_change_no_prediction(arena, client, faults, name):
    with arena(client, name) as fought:
        torment(fought, faults, tally := Tally(len(faults)), overlap=0)
        # On a quick machine the faults are over before any unit has a normal to depart from.
        fought.until(lambda: fought.sent.value > 5000, "enough events for an alert")
        found = fought.finish()
    assert tally.faults == len(faults)
    assert found["events"] == found["labels"] > 500
    assert found["defaults"] > 0
    assert found["alerts"] > 0
    assert bool(found["edits"]) == ("edit and kill -9" in faults)
    assert not flaws(found)


@pytest.mark.long
def test_without_fencing_the_verifier_finds_doubles(arena, name):
    with arena(CLIENTS[-1], name, without="fencing") as fought:
        wake_a_zombie(fought)
        assert "doubled" in flaws(fought.finish())


@pytest.mark.long
def test_without_relearning_the_verifier_finds_other_predictions_and_models(arena, name):
    with arena(CLIENTS[-1], name, without="relearning") as fought:
        fought.join()
        fought.recovery(time.time())
        fought.recovery(fought.kill("commit"))
        assert {"wrong", "different models"} <= flaws(fought.finish())
