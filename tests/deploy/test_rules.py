"""The recording rules, on what real exporters give, against scikit-learn on the predictions."""

import json

import numpy as np
import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sklearn import metrics

from headrace.consumers.exporter.collector import Collector
from headrace.consumers.host import Status
from headrace.stream.pipeline.pipeline import Pipeline
from tests.consumers.shard_views import PIPELINE, airco, learned, served
from tests.deploy.promtool import expect
from tests.stream.metrics.scoring import filled


def exported(pipeline, views, models=("served",)):
    """The series of one worker for each view."""
    series = {}
    for worker, view in enumerate(views):
        text = generate_latest(Collector(pipeline, [(Status(), [view])])).decode()
        for metric in text_string_to_metric_families(text):
            for name, labels, value, *_ in metric.samples:
                pairs = [f"{k}={json.dumps(v)}" for k, v in labels.items()]
                if labels.get("model") in models:
                    series[f'{name}{{instance="{worker}",{",".join(pairs)}}}'] = repr(value)
    return series


def near(metric, task, value, within=1e-9, model="served"):
    rule = f'pipeline:headrace_rolling_{metric}{{task="{task}",model="{model}"}}'
    return {f"sum(abs({rule} - {float(value)}) < bool {within})": {"{}": 1}}


def classification_answers(pairs, task):
    labels, answers = served(pairs, task)
    decisions, classes = [answer.prediction for answer in answers], sorted(set(labels))
    chances = np.array([[a.probabilities.get(str(c).lower(), 0) for c in classes] for a in answers])
    is_class = np.array([[label == each for each in classes] for label in labels])
    # Of two classes the positive one counts. It has no probability until it has first been met.
    judged = slice(len(classes) == 2, None)
    auc = metrics.roc_auc_score(is_class[:, judged], chances[:, judged])
    return {
        **near("accuracy", task, metrics.accuracy_score(labels, decisions)),
        **near("balanced_accuracy", task, metrics.balanced_accuracy_score(labels, decisions)),
        **near("log_loss", task, metrics.log_loss(labels, chances)),
        **near("roc_auc", task, auc, within=0.005),
    }


def test_rules_give_the_figures_of_all_workers_rows_not_a_mean_of_means(tmp_path):
    views, pairs = airco()
    labels, answers = served(pairs, "beta")
    predictions = [answer.prediction for answer in answers]
    both = zip(labels, answers, strict=True)
    covered = [a.interval[0] <= label <= a.interval[1] for label, a in both if a.interval]
    expected = {
        **near("mae", "beta", metrics.mean_absolute_error(labels, predictions)),
        **near("rmse", "beta", metrics.root_mean_squared_error(labels, predictions)),
        **near("coverage", "beta", np.mean(covered)),
        **classification_answers(pairs, "override"),
        **classification_answers(pairs, "mode"),
    }
    expect(tmp_path, exported(PIPELINE, views), expected)


def test_rules_add_up_while_only_one_worker_has_an_added_model(tmp_path):
    views, pairs = [], []
    rows = [{"y": y} for y in np.random.default_rng(0).normal(size=200).tolist()]
    added = {"flat": {"type": "smoothing", "initial": 0.0, "rate": 1e-12}}
    for partition, (models, own) in enumerate([({}, rows[:150]), (added, rows[150:])]):
        task = {"kind": "regression", "models": models}
        pipeline = Pipeline.from_dict({"name": "p", "tasks": {"y": task}})
        view, outputs = learned(pipeline, own, partition)
        views.append(view)
        pairs += zip(own, outputs, strict=True)
    labels, answers = served(pairs, "y")
    mae = metrics.mean_absolute_error(labels, [answer.prediction for answer in answers])
    of_added = np.mean([abs(row["y"]) for row in rows[150:]])
    expected = near("mae", "y", mae) | near("mae", "y", of_added, 1e-6, "flat")
    expect(tmp_path, exported(pipeline, views, ("served", "flat")), expected)


def workers_with_classes(*class_lists):
    task = {"kind": "classification", "models": {"near": {"type": "knn"}}}
    pipeline = Pipeline.from_dict({"name": "p", "features": {"x": "number"}, "tasks": {"y": task}})
    random, views, pairs = np.random.default_rng(0), [], []
    for partition, classes in enumerate(class_lists):
        picks = random.integers(len(classes), size=200).tolist()
        rows = [{"x": random.normal(pick), "y": classes[pick]} for pick in picks]
        view, outputs = learned(pipeline, rows, partition)
        views.append(view)
        pairs += zip(rows, outputs, strict=True)
    return exported(pipeline, views), pairs


@pytest.mark.parametrize("classes", [([False, True], [False]), ("abcd", "cba")], ids=str)
def test_auc_counts_the_rows_of_a_worker_that_has_never_met_a_class(tmp_path, classes):
    series, pairs = workers_with_classes(*classes)
    expect(tmp_path, series, classification_answers(pairs, "y"))


def test_auc_is_exact_on_one_worker_even_if_its_probabilities_share_a_bin(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=150)
    chances = 0.0055 + 0.0001 * random.normal(labels)
    both = zip(labels, chances, strict=True)
    board = filled([("k", None, y, 0, [1 - p, p], [None, None]) for y, p in both], [0, 1], 1)
    view = airco()[0][0]
    view = replace(view, tasks={"y": replace(view.tasks["override"], scores=board.view())})
    auc = metrics.roc_auc_score(labels, chances)
    expect(tmp_path, exported(PIPELINE, [view]), near("roc_auc", "y", auc))


def test_auc_is_absent_with_one_class(tmp_path):
    series, _ = workers_with_classes([True], [True])
    expect(tmp_path, series, {"pipeline:headrace_rolling_roc_auc": {}} | near("accuracy", "y", 1))


def test_a_class_has_no_auc_while_some_of_its_labels_are_in_no_bins(tmp_path):
    series, _ = workers_with_classes("abc", "ab")
    query = "group by (class) (pipeline:headrace_rolling_class_roc_auc)"
    expect(tmp_path, series, {query: {'{class="b"}': 1, '{class="c"}': 1}})
