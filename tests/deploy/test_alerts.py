import pytest

from tests.deploy.promtool import DEPLOY, expect, promtool, rules


def series(metric, /, **labels):
    pairs = {"instance": "a", "pipeline": "p"} | labels
    return f"headrace_{metric}{{{','.join(f'{name}={value!r}' for name, value in pairs.items())}}}"


def steady(value):
    return f"{value}+0x40"


def rising(by):
    return f"0+{by}x40"


def regressor(model, mae, scored=1000):
    return {
        series("rolling_scored", task="beta", model=model): steady(scored),
        series("rolling_absolute_error", task="beta", model=model): steady(mae * scored),
    }


def classifier(model, false_alarms, misses):
    """Of 900 negatives and 100 positives."""
    labels = {"task": "override", "model": model}
    cells = {"nn": 900 - false_alarms, "ny": false_alarms, "yn": misses, "yy": 100 - misses}
    return {
        series("rolling_scored", **labels): steady(1000),
        series("rolling_accuracy", **labels): steady(1 - (false_alarms + misses) / 1000),
    } | {
        series("rolling_confusion", **labels, actual=actual, predicted=predicted): steady(count)
        for (actual, predicted), count in cells.items()
    }


UP = 'up{job="headrace",instance="a"}'
EVENTS = series("events_total", partition="0")
DRIFTS = series("drifts_total", task="beta", partition="0")
LAG = series("lag_records", partition="0", source="events")
REJECTED = series("rejected_total", partition="0", kind="json")
ERRORS = series("model_errors_total", task="beta", partition="0", model="tree")
AGE = series("snapshot_age_seconds", partition="0")
OPEN = series("anomaly_open_episodes", task="odd", partition="0")
OPENED = series("anomaly_alerts_total", task="odd", partition="0", kind="spike")
MATCHED, UNMATCHED = (series("labels_total", outcome=each) for each in ("matched", "unmatched"))

# A little of every trouble, as a sound service has.
HEALTHY = {
    UP: steady(1),
    EVENTS: rising(6000),
    DRIFTS: steady(3),
    LAG: " ".join(["20", "1500", "300"] * 14),
    REJECTED: rising(30),
    ERRORS: rising(1),
    AGE: " ".join(["0+60x4"] * 9),
    MATCHED: rising(5000),
    UNMATCHED: rising(50),
    series("held_labels"): steady(40),
    series("shards"): steady(2),
    series("shards", instance="b"): steady(2),
    series("pipeline_shards", worker="0"): steady(4),
    series("pipeline_shards", worker="0", instance="b"): steady(4),
    series("ready", worker="0"): "0 0 1+0x38",
    series("problems"): steady(0),
    OPEN: steady(0),
    OPENED: steady(4),
    **regressor("served", 1.05),
    **regressor("last_label", 1),
    **classifier("served", 20, 40),
    **classifier("last_label", 50, 50),
}
TROUBLES = [
    ("WorseThanBaseline", regressor("served", 1.3)),
    ("WorseThanBaseline", classifier("served", 80, 70)),
    ("WorseThanBaseline", regressor("yesterday", 0.8)),
    ("Drift", {DRIFTS: "3+0x34 4+0x5"}),
    ("LagGrowing", {LAG: rising(500)}),
    ("NoEvents", {EVENTS: steady(9000), REJECTED: steady(1), ERRORS: steady(1)}),
    ("LabelsNotMatching", {UNMATCHED: rising(2000)}),
    (
        "LabelsNotMatching",
        {MATCHED: steady(0), UNMATCHED: "0+0x40", series("held_labels"): rising(99)},
    ),
    ("ManyRejections", {REJECTED: rising(600)}),
    ("ModelFailing", {ERRORS: rising(3000)}),
    ("SnapshotStale", {AGE: rising(60)}),
    ("WorkerDown", {UP: "1+0x30 0+0x9"}),
    ("WorkerDown", {UP: "1+0x30 stale"}),
    ("ShardsUnowned", {series("shards", instance="b"): "2+0x30 stale"}),
    ("NotReady", {series("ready", worker="0"): steady(0)}),
    ("NeedsAttention", {series("problems"): steady(1)}),
    ("Anomaly", {OPEN: "0+0x30 1+0x9"}),
    ("Anomaly", {OPENED: "4+0x30 5+0x9"}),
    ("MetricLeftOut", {series("left_out", metric="headrace_rolling_score_bins"): steady(1)}),
]
EVER_FIRED = 'group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))'


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({}, id="healthy"),
        pytest.param(classifier("served", 150, 10), id="accuracy traded for recall"),
        pytest.param(regressor("served", 5, scored=20), id="too few labels to judge"),
        pytest.param({LAG: "900000-20000x40"}, id="catching up"),
    ],
)
def test_no_alert_fires_on_a_sound_service(tmp_path, change):
    expect(tmp_path, HEALTHY | change, {EVER_FIRED: {}}, at="40m")


@pytest.mark.parametrize(("alert", "change"), TROUBLES, ids=[name for name, _ in TROUBLES])
def test_each_trouble_fires_its_alert_and_no_other(tmp_path, alert, change):
    fired = {f'{{alertname="Headrace{alert}"}}': 1}
    expect(tmp_path, HEALTHY | change, {EVER_FIRED: fired}, at="40m")


def test_every_alert_is_tested_and_says_what_to_do():
    alerts = rules("alert")
    assert alerts.keys() == {f"Headrace{name}" for name, _ in TROUBLES}
    assert all(alert["annotations"]["action"] for alert in alerts.values())


def test_promtool_accepts_the_configuration():
    promtool("check", "config", DEPLOY / "prometheus" / "prometheus.yml")
