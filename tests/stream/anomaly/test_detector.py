import math

import numpy as np
import pytest

from headrace.stream.anomaly.relation import RIDGE, unexplained
from tests.stream.anomaly.streams import START, readings, run, spoiled, watching

NOISE = np.random.default_rng(9).standard_normal(2000).tolist()
FAULTS = {
    "shift": ("c", lambda value, _: value + 3),
    "small shift": ("a", lambda value, _: value + 0.3),
    "variance": ("c", lambda value, n: value + 0.3 * NOISE[n]),
    "shape": ("c", lambda _, n: math.sin(n / 5) ** 5),
    "stuck": ("c", lambda *_: 0.5),
    "relation": ("b", lambda _, n: 2 * NOISE[n]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_opens_one_episode_that_names_its_field(fault):
    field, change = FAULTS[fault]
    answers, alerts = run(watching(), spoiled(readings(1000), field, 500, 800, change))
    opening = alerts[0]
    assert 500 <= opening.offset < 560
    # Of two fields that only follow each other, either may be the one that is wrong.
    assert opening.reasons[0].field in ("c" if field == "c" else "ab")
    assert [each.state for each in alerts[:2]] == ["open", "closed"]
    assert alerts[1].episode == opening.episode
    assert [n for n, each in enumerate(answers[:800]) if each.alert] == [opening.offset]
    assert not answers[-1].prediction
    if fault != "shape":
        assert all(each.prediction and each.reasons for each in answers[opening.offset : 800])


def test_a_spike_says_what_was_expected_and_blinds_nothing():
    rows = spoiled(readings(900), "a", 400, 401, lambda *_: 1e12)
    _, alerts = run(watching(), spoiled(rows, "a", 800, 801, lambda *_: 30.0))
    assert [each.offset for each in alerts if each.state == "open"] == [400, 800]
    reason = alerts[2].reasons[0]
    assert (reason.field, reason.value) == ("a", 30)
    assert reason.expected == pytest.approx(10 + rows[800]["b"] / 2, abs=0.2)


def test_a_wild_field_makes_no_other_expected_where_it_has_never_been():
    rows = spoiled(readings(900), "a", 800, 801, lambda *_: -500.0)
    [opening, *_] = run(watching(), rows)[1]
    expected = {reason.field: reason.expected for reason in opening.reasons}
    assert expected["b"] == pytest.approx(min(row["b"] for row in rows), abs=1)


@pytest.mark.parametrize("at", [0, 10, 100])
def test_a_wild_value_while_learning_blinds_nothing(at):
    rows = spoiled(readings(900), "a", at, at + 1, lambda *_: -9999.0)
    _, alerts = run(watching(fields=["a"]), spoiled(rows, "a", 700, 900, lambda a, _: a + 4))
    assert [700 <= each.offset < 720 for each in alerts] == [True]


def test_a_lasting_change_is_accepted_in_the_end():
    rows = spoiled(readings(1600), "a", 400, 1600, lambda value, _: value + 50)
    answers, alerts = run(watching(), spoiled(rows, "a", 1500, 1501, lambda *_: 10.0))
    assert [(each.offset, each.ended) for each in alerts[:3]] == [
        (400, None),
        (1000, "accepted"),
        (1500, None),
    ]
    assert not any(each.prediction for each in answers[1001:1500])


def test_a_value_is_judged_by_its_time_of_day_and_week():
    def load(hour):
        return 50.0 * (8 <= hour % 24 < 18 and hour // 24 % 7 < 5) + NOISE[hour]

    rows = [{"t": 345_600 + 3600 * (n + 168 * 2000), "a": load(n)} for n in range(1900)]
    saturday = 168 * 10 + 24 * 5
    rows = spoiled(rows, "a", saturday, saturday + 24, lambda _, n: load(n - 48))
    _, alerts = run(watching(fields=["a"], tables={"input": {"time": "t"}}), rows)
    [opening] = [each for each in alerts if each.state == "open" and each.offset > 168 * 3]
    assert saturday + 8 <= opening.offset < saturday + 18
    assert opening.reasons[0].kind == "season"


def test_scores_do_not_depend_on_units_and_the_setting_is_their_threshold():
    rows = readings(1500)
    answers, alerts = run(watching(false_alerts=0.1), rows)
    scaled, _ = run(watching(false_alerts=0.1), spoiled(rows, "a", 0, 1500, lambda a, _: a * 1e4))
    assert [each.score for each in scaled] == pytest.approx([e.score for e in answers], abs=1e-3)
    assert 0 < len(alerts) / 2 < 0.1 * 1500
    assert all(
        each.alert == (each.score > 0.9) for each in answers if each.alert or not each.prediction
    )
    assert run(watching(), rows)[1] == []


def test_a_silent_key_is_found_by_the_times_of_the_others():
    rows = [r for r in readings(100, "xyz") if r["k"] != "y" or not 50 < (r["t"] - START) / 60 < 80]
    _, [opening, closing] = run(watching(), rows)
    assert (opening.key, opening.reasons[0].kind, closing.ended) == ("y", "silent", "recovered")
    assert opening.since.timestamp() == START + 50 * 60
    assert 3 * 60 < (opening.time - opening.since).total_seconds() < 10 * 60
    assert closing.time.timestamp() == START + 80 * 60


@pytest.mark.parametrize(
    "spoil",
    [
        lambda row, n: row | {"t": row["t"] + 86_400},
        lambda row, n: row | {"t": row["t"] + 1e8 * abs(NOISE[n]) * (n > 300)},
        lambda row, n: row | {"t": None},
        lambda row, n: row | {"a": 1e12 * (-1) ** n, "b": None if n % 2 else 1.0},
    ],
)
def test_one_devices_fault_changes_nothing_for_the_others(spoil):
    rows = readings(400, "xyz")
    sound, _ = run(watching(), rows)
    answers, alerts = run(
        watching(), [spoil(r, n) if r["k"] == "x" else r for n, r in enumerate(rows)]
    )
    assert (answers[1::3], answers[2::3]) == (sound[1::3], sound[2::3])
    assert all(0 <= each.score <= 1 for each in answers)
    assert {each.key for each in alerts} <= {"x"}


def test_a_break_in_the_stream_and_missing_values_raise_no_alert():
    rows = spoiled(readings(900, "xy"), "t", 900, 1800, lambda time, _: time + 30 * 86_400)
    rows = spoiled(rows, "b", 0, 1800, lambda value, n: None if n > 600 and NOISE[n] > 1 else value)
    assert run(watching(), rows)[1] == []


def test_what_the_other_fields_leave_unexplained_is_a_regression_residual():
    rng = np.random.default_rng(0)
    covariance, gaps, out = np.cov(rng.normal(size=(5, 9))), rng.normal(size=5), np.empty(5)
    gaps[1] = np.nan
    unexplained(covariance, gaps, np.empty((6, 5)), out)
    ridged = covariance + RIDGE * np.diag(np.diag(covariance))
    for field in (0, 2, 3, 4):
        rest = [each for each in (0, 2, 3, 4) if each != field]
        weights = np.linalg.solve(ridged[np.ix_(rest, rest)], ridged[rest, field])
        assert out[field] == pytest.approx(gaps[field] - weights @ gaps[rest])
    assert np.isnan(out[1])


def episodes(alerts):
    return [(a.offset, a.reasons[0].field, a.reasons[0].kind, a.ended) for a in alerts]


@pytest.mark.parametrize("tables", [None, {"input": {"key": "k"}}])
def test_a_field_that_stops_has_an_episode_that_hides_no_other_fault(tables):
    rows = spoiled(readings(700), "a", 400, 600, lambda *_: None)
    answers, alerts = run(watching(tables=tables), spoiled(rows, "c", 500, 501, lambda *_: 9.0))
    opening, spike, _, closing = episodes(alerts)
    assert (opening, closing) == ((403, "a", "silent", None), (600, "a", "silent", "recovered"))
    assert spike[:2] == (500, "c")
    assert [n for n, each in enumerate(answers) if each.alert] == [403, 500]
    assert [n for n, each in enumerate(answers) if each.prediction] == [*range(403, 600)]
    assert tables or alerts[0].since.timestamp() == rows[399]["t"]


def test_a_field_that_is_gone_for_good_is_accepted_once():
    _, alerts = run(
        watching(accept_after=50), spoiled(readings(400), "a", 100, 400, lambda *_: None)
    )
    assert episodes(alerts) == [(103, "a", "silent", None), (153, "a", "silent", "accepted")]


def test_a_pivots_sensor_is_silent_although_its_value_is_carried_forward():
    source = {"key": "k", "time": "t", "pivot": {"name": "n", "value": "v"}}
    task = {"y": {"kind": "regression", "target": "c"}}
    messages = [
        {"k": "x", "t": row["t"] + delay, "n": name, "v": row[name]}
        for n, row in enumerate(readings(600))
        for delay, name in enumerate("abc")
        if name != "a" or not 400 <= n < 500
    ]
    _, alerts = run(watching(task, {"input": source}), messages)
    assert [each[1:] for each in episodes(alerts)] == [
        ("a", "silent", None),
        ("a", "silent", "recovered"),
    ]
    assert alerts[0].time.timestamp() - START == 403 * 60 + 2


def test_the_step_across_a_gap_is_no_spike():
    rows, only = readings(700), watching(fields=["c"])
    after = rows[:416] + rows[432:]
    assert run(only, after)[1] == []
    without_gap = [row | {"t": START + 60 * n} for n, row in enumerate(after)]
    assert run(only, without_gap)[1][0].offset == 416


def test_a_later_fault_in_another_field_raises_an_alert_of_its_own():
    rows = spoiled(readings(800), "c", 400, 700, lambda c, _: c + 30)
    _, alerts = run(watching(), spoiled(rows, "a", 550, 700, lambda a, _: a + 10))
    assert [(each.offset, each.reasons[0].field, each.ended) for each in alerts[:3]] == [
        (400, "c", None),
        (550, "c", "superseded"),
        (550, "a", None),
    ]
    assert [each.ended for each in alerts[3:]] == ["recovered"]
