import numpy as np
import pytest

from tests.shards import answers, pinned, predictions, scores, shard

RNG = np.random.default_rng(0)
LABELS = {
    "normal": RNG.normal(50, 3, 3000),
    "skewed": RNG.lognormal(0, 1.5, 3000),
    "mostly zero": RNG.exponential(9, 3000) * (RNG.random(3000) < 0.3),
    "one wild": np.where(np.arange(3000) == 100, 1e9, RNG.normal(size=3000)),
}


@pytest.mark.parametrize("name", LABELS)
def test_the_running_median_is_about_as_good_as_the_median_in_hindsight(name):
    y = LABELS[name]
    said = predictions(pinned(shard(features={}), "running_median"), [{"y": n} for n in y.tolist()])
    assert abs(y - np.array(said, float))[200:].mean() < 1.01 * abs(y - np.median(y))[200:].mean()


def test_no_model_beats_the_baselines_on_skewed_noise():
    learner = shard({"m": {"type": "ridge", "huber": 0.3}}, features={"x": "number"})
    answers(learner, [{"x": i % 7, "y": y} for i, y in enumerate(LABELS["skewed"].tolist())])
    mae = {name: scores(learner, name)["mae"] for name in ("m", "running_mean", "running_median")}
    assert mae["m"] < 0.9 * mae["running_mean"]
    assert mae["m"] > 0.99 * mae["running_median"]
