"""What each threshold would have decided, from which the page draws ROC, precision and profit."""

from typing import Any

import numpy as np

from headrace.stream.metrics.classification import Counts
from headrace.stream.metrics.roc import RocCurve
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.metrics.scores import Scores

# At this threshold nothing is called positive.
ABOVE_ALL = np.nextafter(1, 2)
QUANTILES = np.linspace(0, 1, 101)


def curves(scores: Scores) -> dict[str, list[dict[str, Any]]]:
    """For each span, the served curve of the positive class, or of each class against the rest."""
    spans = {"rolling": scores.rolling[SERVED], "overall": scores.overall[SERVED]}
    return {
        span: [
            {"name": served.classes[each], **_points(served.curve(each))}
            for each in served.judged
            if served.curve(each).roc_auc() is not None
        ]
        for span, served in spans.items()
        if isinstance(served, Counts)
    }


def _points(curve: RocCurve) -> dict[str, Any]:
    # The thresholds are scores that occur, taken apart for each side, so that a rare class has as
    # many as a common one, however closely its scores crowd.
    sides = (curve.scores[counts > 0] for counts in (curve.positives, curve.negatives))
    samples = [np.quantile(levels, QUANTILES, method="nearest") for levels in sides]
    thresholds = np.union1d(samples, ABOVE_ALL)[::-1]
    false, true = curve.at_least(thresholds)
    return {
        "auc": curve.roc_auc(),
        "positives": int(curve.positives.sum()),
        "negatives": int(curve.negatives.sum()),
        "thresholds": thresholds.tolist(),
        "true_positives": true.tolist(),
        "false_positives": false.tolist(),
    }
