import numpy as np
import pytest
from sklearn import metrics

from tests.stream.metrics.scoring import MODELS, classification_rows, filled, opinions, scores


def assert_like_scikit_learn(result, rows, model, names, positive, ranking_error):
    actual, probabilities = opinions(rows, model)
    predicted, one_hot = probabilities.argmax(axis=1), np.eye(len(names))[actual]
    binary = positive is not None
    average = {"pos_label": positive} if binary else {"average": "macro"}
    ranked = (
        (one_hot[:, positive], probabilities[:, positive]) if binary else (one_hot, probabilities)
    )
    exact = {
        "n": len(actual),
        "accuracy": metrics.accuracy_score(actual, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted),
        "precision": metrics.precision_score(actual, predicted, **average),
        "recall": metrics.recall_score(actual, predicted, **average),
        "f1": metrics.f1_score(actual, predicted, **average),
        "log_loss": metrics.log_loss(actual, probabilities),
    }
    assert {name: result[name] for name in exact} == pytest.approx(exact, rel=1e-9)
    assert [result["roc_auc"], result["average_precision"]] == pytest.approx(
        [metrics.roc_auc_score(*ranked), metrics.average_precision_score(*ranked)],
        abs=ranking_error,
    )
    cells = [[result["confusion"][a][p] for p in names] for a in names]
    assert cells == metrics.confusion_matrix(actual, predicted).tolist()
    expected = metrics.precision_recall_fscore_support(actual, predicted)
    for metric, values in zip(("precision", "recall", "f1", "n"), expected, strict=True):
        assert [result["per_class"][name][metric] for name in names] == pytest.approx(values)


def served(labels, chances, classes=(False, True), positive=1):
    pairs = zip(labels, chances, strict=True)
    rows = [("k", None, y, int(p > 0.5), [1 - p, p], [None, None]) for y, p in pairs]
    return scores(filled(rows, classes, positive))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("names", "positive"), [(["no", "yes"], 1), (["yes", "no"], 0), (["heat", "cool", "fan"], None)]
)
def test_metrics_equal_scikit_learns_overall_and_in_the_window(model, names, positive):
    rows = classification_rows(2000, len(names))
    result = scores(filled(rows, names, positive))
    overall, rolling = result.overall[model].metrics(), result.rolling[model].metrics()
    assert_like_scikit_learn(overall, rows, model, names, positive, ranking_error=0.005)
    assert_like_scikit_learn(rolling, rows[-200:], model, names, positive, ranking_error=1e-12)


def test_shards_that_met_different_classes_merge_by_name():
    first, second = classification_rows(150, 3), classification_rows(120, 2, seed=1)
    result = scores(filled(first, ["a", "b", "c"]), filled(second, ["c", "a"], positive=0))
    as_abc = [
        (*row[:2], (2, 0)[row[2]], None, None, [[row[4][1], 0, row[4][0]], None]) for row in second
    ]
    for parts, error in ((result.overall, 0.005), (result.rolling, 1e-12)):
        merged = parts["served"].metrics()
        assert_like_scikit_learn(merged, first + as_abc, "good", "abc", None, error)
    assert result.balance() == {
        name: sum(row[2] == c for row in first + as_abc) for c, name in enumerate("abc")
    }


@pytest.mark.parametrize(
    ("centre", "spread"), [(-20, 3), (20, 3), (-3.5, 0.3), (0, 0.1), (0, 12)], ids=str
)
def test_overall_auc_stays_accurate_when_probabilities_crowd(centre, spread):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=4000)
    chances = 1 / (1 + np.exp(-centre - spread * random.normal(labels - 0.5)))
    result = served(labels.tolist(), chances.tolist()).overall["served"].metrics()
    assert result["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, chances), abs=0.003)


def test_the_curve_passes_through_scikit_learns_points():
    rows = classification_rows(200, 2)
    actual, probabilities = opinions(rows, "poor")
    false_rate, true_rate, thresholds = metrics.roc_curve(actual, probabilities[:, 1])
    false, true = scores(filled(rows, [0, 1], 1)).rolling["poor"].curve(1).at_least(thresholds)
    assert false / (actual == 0).sum() == pytest.approx(false_rate)
    assert true / (actual == 1).sum() == pytest.approx(true_rate)


def test_a_window_of_one_class_has_no_auc_precision_or_recall():
    result = served([0, 0, 0], [0.1, 0.2, 0.3]).rolling["served"].metrics()
    assert result["accuracy"] == 1
    undefined = ("roc_auc", "average_precision", "precision", "recall", "f1")
    assert {result[name] for name in undefined} == {None}


def test_a_class_that_is_never_predicted_lowers_the_macro_precision():
    rows = [("k", None, y, 0, [1.0], [None, None]) for y in (0, 0, 1, 2)]
    result = scores(filled(rows, ["a", "b", "c"])).overall["served"].metrics()
    expected = metrics.precision_score([0, 0, 1, 2], [0] * 4, average="macro", zero_division=0)
    assert result["precision"] == pytest.approx(expected)
    assert result["per_class"]["b"]["precision"] is None


def test_the_served_decision_is_the_one_emitted_and_a_models_is_its_likeliest_class():
    rows = [("k", None, 1, 1, [0.7, 0.3], [[0.7, 0.3], [0.5, 0.5]])]
    result = scores(filled(rows, [False, True], 1)).overall
    assert [parts.metrics()["accuracy"] for parts in result.values()] == [1, 0, 0]
