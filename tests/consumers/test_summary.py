import json

import pytest
from msgspec.structs import replace
from sklearn import metrics

from headrace.consumers.summary import summarise
from tests.consumers.shard_views import airco, learned, served, tiny


def test_served_scores_are_those_of_the_predictions_emitted_on_all_shards():
    views, pairs = airco()
    summary = json.loads(json.dumps(summarise(views), allow_nan=False))
    assert (summary["events"], summary["rejected"]) == (1000, 2)
    for task, metric, oracle in [
        ("beta", "r2", metrics.r2_score),
        ("override", "f1", metrics.f1_score),
        ("mode", "accuracy", metrics.accuracy_score),
    ]:
        labels, answers = served(pairs, task)
        overall = summary["tasks"][task]["served"]["overall"]
        assert overall["n"] == len(labels)
        assert overall[metric] == pytest.approx(oracle(labels, [a.prediction for a in answers]))
    assert summary["tasks"]["mode"]["models"].keys() == {
        "knn",
        "tree",
        "logistic",
        "last_label",
        "commonest_class",
    }


def test_the_order_of_the_shards_does_not_matter():
    views, _ = airco()
    assert summarise(views[::-1]) == summarise(views)


def test_the_champion_is_that_of_most_shards():
    view = airco()[0][0]
    views = [
        replace(view, partition=n, tasks={"beta": replace(view.tasks["beta"], champion=name)})
        for n, name in enumerate(["knn", "tree", "tree"])
    ]
    task = summarise(views)["tasks"]["beta"]
    assert (task["champion"], task["champions"]) == ("tree", {"knn": 1, "tree": 2})


def test_an_undefined_metric_is_null():
    view, _ = learned(tiny("regression"), [{"y": 1}])
    rolling = summarise([view])["tasks"]["y"]["served"]["rolling"]
    assert (rolling["n"], rolling["mae"]) == (0, None)


def test_no_shards_make_an_empty_summary():
    assert summarise([]).items() >= {"events": 0, "rejected": 0, "tasks": {}}.items()
