import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream.features.faulty_labels import FaultyLabels
from headrace.stream.features.ranges import SETTLED

USUAL = np.linspace(10, 30, SETTLED)


def settled(keys, believed=()):
    faults = FaultyLabels(believed)
    faults.run([keys[n % len(keys)] for n in range(SETTLED)], USUAL, USUAL)
    return faults


def faulty(faults, keys, labels):
    y = np.array(labels, float)
    return faults.run(list(keys), y, y + np.nan).tolist()


def test_a_label_is_faulty_from_ten_widths_outside_the_range():
    assert faulty(settled("pq"), "p", [230]) == [False]
    assert faulty(settled("pq"), "ppq", [231, -191, 20]) == [True, True, False]


def test_a_new_key_is_believed_once_its_label_changes():
    assert faulty(settled("pq"), "rrrr", [1e6, 1e6, 2e6, 1e6]) == [True, True, False, False]
    assert faulty(settled("pq"), "rs", [1e6, 1e6]) == [True, False]


def test_a_lone_key_and_most_keys_at_once_are_believed():
    assert faulty(settled("p"), "p", [1e6]) == [False]
    assert not any(faulty(FaultyLabels(), "pppp", [20, 21, 1e6, 1e6]))
    assert faulty(settled("abcdefgh"), "abcdea", [1e6] * 6) == [True] * 4 + [False] * 2


def test_a_key_that_alone_turns_wild_stays_faulty_unless_it_is_listed():
    keys, labels = "p" * 2000, 1e6 + np.arange(2000)
    assert all(faulty(settled("pq"), keys, labels))
    assert not any(faulty(settled("pq", believed={"p"}), keys, labels))


def test_garbage_that_lands_near_the_range_does_not_lead_it_away():
    labels = [60000, 50000, 200, 40000, 2000, 20000]
    assert faulty(settled("pq"), "pppppp", labels) == [y != 200 for y in labels]


@pytest.mark.parametrize(("keys", "needed"), [(2, 2), (10, 3), (50, 6)])
def test_keys_that_switch_on_in_turn_are_believed_once_they_are_many(keys, needed):
    names = [str(n) for n in range(keys)]
    for spell, faults in [(range(2000, 2006), 6 * needed - 1), ([65535] * 6, 6 * keys)]:
        turns = [name for name in names for _ in range(7)]
        assert sum(faulty(settled(names), turns, [*spell, 20] * keys)) == faults


@pytest.mark.parametrize("keys", ["pq", "pqr"])
def test_a_key_that_is_stuck_from_the_very_first_label_is_faulty_from_its_third(keys):
    order = keys * 100
    found = faulty(
        FaultyLabels(), order, [65535 if k == "p" else n % 7 for n, k in enumerate(order)]
    )
    assert found[4:] == [key == "p" for key in order[4:]]


def test_a_key_that_is_stuck_from_the_start_is_faulty():
    labels = [20, 21, 65535, 22, 19, 65535] * 100
    assert faulty(FaultyLabels(), "pqr" * 200, labels) == [y == 65535 for y in labels]


def test_new_keys_that_are_stuck_at_one_value_are_all_faulty():
    assert all(faulty(settled("abcdef"), "rsrs", [65535] * 4))
    assert faulty(settled("abcdef"), "rs", [65535, 60000]) == [True, False]


def test_an_early_spike_blinds_nothing_later():
    labels = [20, 21, 22, 65535, *[20] * 300, 65535, 20, 65535]
    assert faulty(FaultyLabels(), ("pq" * 200)[:307], labels) == [y == 65535 for y in labels]


def test_an_appliance_that_switches_on_early_is_believed_at_its_second_reading():
    labels = [0, 1, 0, 1, 1990, 0, 2010, 0, 1990]
    assert faulty(FaultyLabels(), "pqpqpqpqp", labels) == [n == 4 for n in range(9)]


def test_a_faulty_key_that_falls_silent_makes_room_for_the_next():
    faults = settled("pqr")
    assert faulty(faults, "p" + "r" * 1100 + "q", [1e6, *[20] * 1100, 1e6])[-1]


def test_a_run_is_a_problem_for_a_while():
    faults = settled("pq")
    faulty(faults, "p", [65535])
    assert not faults.problems()
    faulty(faults, "pppp", [65535] * 4)
    assert (
        "'p' has labels such as 65535, while the usual ones lie between 10 and 30"
        in faults.problems()[0]
    )
    faulty(faults, "pq" * 600, [20] * 1200)
    assert not faults.problems()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 300))
def test_it_does_not_matter_how_labels_are_batched(seed, size):
    rng = np.random.default_rng(seed)
    keys = rng.choice([*"abcdefgh"], 400).tolist()
    y, last = np.where(rng.random((2, 400)) < 0.2, np.nan, rng.standard_cauchy((2, 400)) ** 3)

    def run(size):
        faults = settled("abcdef") if seed % 2 else FaultyLabels()
        parts = [slice(n, n + size) for n in range(0, 400, size)]
        found = np.hstack([faults.run(keys[at], y[at], last[at]) for at in parts])
        return found.tolist(), faults.state()

    assert run(size) == run(1)


@pytest.mark.parametrize("keys", ["p", "pq"])
def test_a_fork_judges_alike_and_changes_nothing(keys):
    faults = settled(keys)
    assert faulty(faults.fork(["p"]), "p", [1e6]) == [len(keys) > 1]
    assert faults.state() == settled(keys).state()
