from headrace.examples import AIRCO
from tests.cli.calling import headrace


def test_alerts_of_a_pipeline_without_an_anomaly_task_are_refused(tmp_path):
    called = headrace("replay", AIRCO, tmp_path / "readings", "--alerts", tmp_path / "alerts")
    assert called.code and "--alerts needs an anomaly task" in called.err
