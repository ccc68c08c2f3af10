import json
import random
import tomllib

import pytest

from tests.cli.calling import headrace


@pytest.mark.parametrize(
    ("label", "default"), [(True, {"fraud": False}), (1, {"fraud": 0}), ("stolen", None)]
)
def test_labels_that_all_say_yes_get_a_default(tmp_path, label, default):
    rng = random.Random(0)
    events = [{"id": f"p{n}", "amount": rng.random()} for n in range(400)]
    labels = [{"id": each["id"], "fraud": label} for each in rng.sample(events, 20)]
    for name, rows in {"events": events, "labels": labels}.items():
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    called = headrace(
        "init", str(tmp_path / "events"), "--labels", str(tmp_path / "labels"), "--target", "fraud"
    )
    drafted = tomllib.loads(called.out)
    assert drafted["labels"].get("default") == default
    assert drafted["tasks"]["fraud"].get("threshold") == ("f1" if default else None)
    assert "labels.default" in called.err
