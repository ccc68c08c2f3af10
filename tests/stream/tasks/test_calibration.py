import numpy as np
import pytest
from sklearn.metrics import log_loss

from headrace.stream.tasks.calibration import Calibration
from tests.shards import answers, pinned, rows, shard


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("power", [0.3, 1, 4])
def test_probabilities_come_near_the_true_ones_however_sure_a_model_is(classes, power):
    rng = np.random.default_rng(0)
    true = rng.dirichlet([0.5] * classes, 8000)
    labels = (true.cumsum(axis=1) < rng.random((8000, 1))).sum(axis=1)
    said = true**power / (true**power).sum(axis=1, keepdims=True)
    calibration = Calibration(["m"], 5000)
    calibration.add(said[None, :4000], labels[:4000].astype(float))
    served = calibration.apply("m", said[4000:], keep_choice=True)
    assert log_loss(labels[4000:], served) < 1.03 * log_loss(labels[4000:], true[4000:])
    assert (served.argmax(axis=1) == said[4000:].argmax(axis=1)).all()
    assert served.sum(axis=1) == pytest.approx(1)


def test_the_last_label_is_served_as_surely_as_labels_repeat():
    flips = np.random.default_rng(0).random(4000) < 0.1
    data = [{"y": bool(each)} for each in flips.cumsum() % 2]
    said = answers(shard(kind="classification", features={}), data)[1000:]
    assert {each.model for each in said} == {"last_label"}
    sure = [max(each.probabilities.values()) for each in said]
    assert np.mean(sure) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("task", [{}, {"balance": "oversample"}, {"threshold": 0.3}])
@pytest.mark.parametrize("classes", [2, 3])
def test_no_probability_is_0_or_1_from_the_first_answer_on(classes, task):
    model = pinned(shard({"m": {"type": "knn", "k": 1}}, "classification", task=task))
    for answer in answers(model, rows(300, classes))[1:]:
        chances = answer.probabilities
        assert all(0 < each < 1 for each in chances.values())
        if "threshold" not in task:
            assert answer.prediction == max(chances, key=chances.get)


@pytest.mark.parametrize(("span", "chosen"), [(1, 0), (200, 1)])
def test_one_spell_of_overlapping_mistakes_does_not_overrule_a_model(span, chosen):
    calibration, said = Calibration(["m"], 5000), np.tile([0.2, 0.8], (200, 1))
    calibration.add(said[None], np.zeros(200), span)
    assert calibration.apply("m", said[:1], keep_choice=True).argmax() == chosen
