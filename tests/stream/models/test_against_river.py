"""Each built-in model predicts what plain river, or a closed form, does from pandas' features."""

import functools

import numpy as np
import pandas as pd
import pytest
from river import forest, linear_model, neighbors, optim, tree, utils
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.shards import NUMBERS, answers, judged, pinned, predictions, rows, shard

OFF = {"drift": "off"}


def stream(count, classes=0, category=False):
    made = rows(count, classes)
    rooms = [{"room": "xyz"[i * i % 7 % 3]} if category else {} for i in range(count)]
    return [row | room for row, room in zip(made, rooms, strict=True)]


def features_of(data, form):
    """What docs/pipeline.md and docs/models.md say that models see, by pandas alone."""
    table = pd.DataFrame(data).drop(columns="y")
    numbers, before = table[list(NUMBERS)], table[list(NUMBERS)].expanding()
    mean, deviation = before.mean().shift(), before.std(ddof=0).shift()
    varied = deviation > 0
    if form == "scaled":
        numbers = ((numbers - mean) / deviation).clip(-4, 4).where(varied, 0.0)
    elif form == "rounded":
        grid = 2 ** np.floor(np.log2(deviation.where(varied) / 8))
        numbers = ((numbers / grid).round() * grid).where(varied, numbers)
    inputs = numbers.to_dict("records")
    for x, room in zip(inputs, table.get("room", []), strict=False):
        x |= {f"room={room}": 1.0} if form == "scaled" else {"room": room}
    return inputs


def compare(table, reference, form, count=700, classes=0, category=False):
    kind = "classification" if classes else "regression"
    features = NUMBERS | ({"room": "category"} if category else {})
    data = stream(count, classes, category)
    inputs = features_of(data, form)
    # What is served is calibrated, so the model's own probabilities are taken on their way there.
    model = pinned(shard({"m": table}, kind, features, OFF))
    with judged(model) as said:
        ours = answers(model, data)
    own = said["m"]
    order = list(dict.fromkeys(row["y"] for row in data))
    for i, (x, row, answer) in enumerate(zip(inputs, data, ours, strict=True)):
        if i > 20 and classes:
            expected = reference.predict_proba_one(x)
            assert own[i] == pytest.approx([expected.get(n, 0) for n in range(len(own[i]))])
        elif i > 20:
            assert answer.prediction == pytest.approx(reference.predict_one(x), rel=1e-9)
        assert i == 0 or answer.model == "m"
        reference.learn_one(x, order.index(row["y"]) if classes else row["y"])


def lazy(p):
    if p == 2:
        return neighbors.LazySearch(window_size=100)
    distance = functools.partial(utils.math.minkowski_distance, p=p)
    return neighbors.LazySearch(window_size=100, dist_func=distance)


@pytest.mark.parametrize("category", [False, True])
@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_knn_predicts_what_lazy_search_predicts(p, weights, category):
    table = {"type": "knn", "k": 7, "window": 100, "p": p, "weights": weights}
    mean = "mean" if weights == "uniform" else "weighted_mean"
    compare(table, neighbors.KNNRegressor(7, lazy(p), mean), "scaled", 250, 0, category)
    classifier = neighbors.KNNClassifier(7, lazy(p), weighted=weights == "distance")
    compare(table, classifier, "scaled", 250, 3, category)


@pytest.mark.parametrize("k", [1, 10, 70])
def test_knn_over_a_long_window_predicts_what_lazy_search_predicts(k):
    reference = neighbors.KNNRegressor(k, neighbors.LazySearch(300), "weighted_mean")
    compare({"type": "knn", "k": k, "window": 300}, reference, "scaled", 900)


@pytest.mark.parametrize("window", [9, 150])
def test_knn_breaks_ties_for_the_older_event_as_lazy_search_does(window):
    data = [{"on": i % 3 == 0, "hot": i % 5 == 0, "y": float(i)} for i in range(200)]
    features = {"on": "bool", "hot": "bool"}
    ours = predictions(
        pinned(shard({"m": {"type": "knn", "k": 3, "window": window}}, features=features)), data
    )
    reference = neighbors.KNNRegressor(3, neighbors.LazySearch(window), "weighted_mean")
    for i, row in enumerate(data):
        x = {name: float(row[name]) for name in features}
        assert i == 0 or ours[i] == pytest.approx(reference.predict_one(x))
        reference.learn_one(x, row["y"])


@pytest.mark.parametrize("category", [False, True])
def test_trees_predict_what_rivers_predict(category):
    table = {"type": "hoeffding_tree", "grace_period": 30, "delta": 0.01}
    settings = {"grace_period": 30, "delta": 0.01, "max_depth": 10, "binary_split": True}
    settings["nominal_attributes"] = ["room"] if category else None
    splitter = tree.splitter.EBSTSplitter()
    regressor = tree.HoeffdingTreeRegressor(leaf_prediction="mean", splitter=splitter, **settings)
    classifier = tree.HoeffdingTreeClassifier(**settings)
    compare(table, regressor, "rounded", category=category)
    compare(table, classifier, "raw", classes=3, category=category)
    assert regressor.n_leaves > 1 and classifier.n_leaves > 1


def test_sgd_ridge_is_rivers_linear_regression_from_the_first_label():
    first = rows(1)[0]["y"]
    reference = linear_model.LinearRegression(
        optim.SGD(0.005), l2=0.1, intercept_init=first, intercept_lr=0.005
    )
    compare({"type": "ridge", "l2": 0.1, "rate": 0.005}, reference, "scaled")


def test_logistic_is_rivers_logistic_regression():
    compare(
        {"type": "logistic", "l2": 0.01},
        linear_model.LogisticRegression(l2=0.01),
        "scaled",
        classes=2,
    )


def test_a_river_estimator_by_name_takes_its_arguments():
    table = {"type": "river.forest.ARFRegressor", "n_models": 2, "seed": 1}
    compare(table, forest.ARFRegressor(n_models=2, seed=1, max_depth=12), "scaled", 200)
    table = {
        "type": "river.linear_model.LinearRegression",
        "optimizer": {"type": "river.optim.Adam"},
    }
    compare(table, linear_model.LinearRegression(optim.Adam()), "scaled", 100)


def test_exact_ridge_equals_scikit_learns_on_all_earlier_events():
    data = [row | {"b": row["b"] + 1e6 + i} for i, row in enumerate(stream(300, category=True))]
    x = pd.get_dummies(pd.DataFrame(data).drop(columns="y"), dtype=float)
    table = {"type": "ridge", "solver": "exact", "l2": 20}
    ours = predictions(pinned(shard({"m": table}, features=NUMBERS | {"room": "category"})), data)
    for n in (10, 100, 299):
        fitted = make_pipeline(StandardScaler(), Ridge(alpha=20))
        fitted.fit(x[:n], [row["y"] for row in data[:n]])
        assert ours[n] == pytest.approx(fitted.predict(x[n : n + 1])[0], rel=1e-7)
