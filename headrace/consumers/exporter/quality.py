"""The metrics of how good the predictions are."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from headrace.consumers.exporter.scrape import (
    Family,
    Row,
    Scope,
    Scrape,
    each_model,
    each_score,
    each_shard,
    each_shard_task,
)
from headrace.stream.metrics import classification
from headrace.stream.metrics.classification import Counts
from headrace.stream.metrics.roc import RocCurve
from headrace.stream.metrics.scoreboard import FAMILIES, SERVED

# Every worker must count at the same thresholds. They crowd near 0 and 1, as probabilities do.
# 1e-300 parts one model's exact zeros from another's tiny probabilities.
_LOW = [
    *(0, 1e-300, 1e-15, 1e-12, 1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 2e-4, 5e-4),
    *(n / 10_000 for n in (*range(10, 60, 5), 60, 70, 80, 90, 100, 120, 140, 170, 200, 230, 260)),
    *(n / 1000 for n in (30, 35, 40, 45, 50, 60, 70, 80, 90, *range(100, 500, 25))),
]
THRESHOLDS = np.array([*_LOW, 0.5, *(round(1 - low, 15) for low in reversed(_LOW[1:]))])
NAMES = [f"{threshold:.15g}" for threshold in THRESHOLDS] + ["+Inf"]
MANY_CLASSES = 10


def _per_class(metric: str, counts: Counts) -> dict[str, float | None]:
    return {counts.classes[c]: classification.PER_CLASS[metric](counts, c) for c in counts.judged}


def _curves(scrape: Scrape) -> Iterator[tuple[Row, RocCurve]]:
    for task, scores in scrape.scores.items():
        for model, counts in scores.rolling.items():
            size = len(scores.classes)
            if isinstance(counts, Counts) and (size <= MANY_CLASSES or model == SERVED):
                # All classes, not only those in this window: another worker may have positives.
                for c in counts.judged if size <= 2 else range(size):
                    yield (task, model, counts.classes[c]), counts.curve(c)


def _score_bins(scrape: Scrape) -> Iterator[Row]:
    for labels, curve in _curves(scrape):
        for truth, counts in zip(("no", "yes"), curve.at_least(THRESHOLDS), strict=True):
            for bin_ in zip(NAMES, NAMES[1:], counts.tolist(), strict=False):
                yield *labels, truth, *bin_


def _last_drift(scrape: Scrape) -> Iterator[Row]:
    for name, shards in scrape.tasks.items():
        marks = [mark for task in shards.values() for mark in task.marks if mark.kind == "drift"]
        yield name, max((mark.time for mark in marks if mark.time is not None), default=None)


each_errors = each_score("rolling", "regression")
each_counts = each_score("rolling", "classification")
each_curve = Scope("task model class", _curves)

SCORES = [
    each_score(span, kind)(f"{span}_{name}", f"{metric.meaning}, {over}", metric.compute)
    for span, over in (("rolling", "in the window"), ("overall", "since the start"))
    for kind, family in FAMILIES.items()
    for name, metric in family.METRICS.items()
] + [
    each_counts(
        f"rolling_class_{name}",
        f"One class's {name}, in the window",
        partial(_per_class, name),
        by="class",
    )
    for name in classification.PER_CLASS
]

PARTS = [
    each_score("rolling")("rolling_scored", "Predictions scored in the window", lambda p: p.n),
    each_score("overall")("overall_scored", "Predictions scored since the start", lambda p: p.n),
    each_errors(
        "rolling_absolute_error", "Sum of absolute errors in the window", lambda e: e.absolute
    ),
    each_errors(
        "rolling_intervals",
        "Intervals in the window, by whether they held the label",
        lambda e: {"yes": e.covered, "no": e.intervals - e.covered} if e.intervals else {},
        by="covered",
    ),
    each_counts(
        "rolling_confusion",
        "Cells of the confusion matrix in the window",
        Counts.named_confusion,
        by="actual predicted",
    ),
    Family(
        "rolling_score_bins",
        "task model class is_class threshold next",
        "Labels in the window whose predicted probability of the class is at least the threshold",
        _score_bins,
    ),
    each_curve(
        "rolling_bin_correction",
        "Pairs of labels that are ranked rightly, less the number that the bins imply",
        lambda curve: curve.wins() - curve.binned(THRESHOLDS).wins(),
    ),
    each_shard_task("scored_total", "Served predictions scored", lambda t: t.scores.scored),
    each_shard_task(
        "loss_total",
        "Sum of the served absolute errors, or the number of wrong decisions",
        lambda t: t.scores.loss,
    ),
]

DECISIONS = [
    each_model(
        "champion", "Shards on which the model is the champion", lambda t, m: t.champion == m
    ),
    each_model(
        "pinned",
        "Shards on which an operator has made the model the champion",
        lambda t, m: t.pinned and t.champion == m,
    ),
    each_shard_task(
        "threshold", "Probability from which the positive class is predicted", lambda t: t.threshold
    ),
    each_shard_task("drifts_total", "Drifts in the task's error", lambda t: t.drifts),
    Family("last_drift_timestamp_seconds", "task", "Event time of the last drift", _last_drift),
    each_shard(
        "feature_drifts_total",
        "Drifts in the feature's values",
        lambda s: {name: feature.drifts for name, feature in s.features.items()},
        by="feature",
    ),
]
