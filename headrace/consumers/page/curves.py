"""What each threshold would have decided, from which the page draws ROC, precision and profit."""

from typing import Any

import numpy as np

from headrace.stream.metrics.classification import Counts
from headrace.stream.metrics.roc import RocCurve
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.metrics.scores import Scores

# The slider's stops, and one above them all, at which nothing is called positive.
STOPS = np.append(np.arange(101) / 100, np.nextafter(1, 2))
LEVELS = 100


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
    # The scores of a rare class crowd near 0, between the stops, so some of them are added.
    levels = curve.scores[curve.positives + curve.negatives > 0]
    sample = np.quantile(levels, np.linspace(0, 1, LEVELS), method="nearest")
    thresholds = np.union1d(STOPS, sample)[::-1]
    false, true = curve.at_least(thresholds)
    return {
        "auc": curve.roc_auc(),
        "positives": int(curve.positives.sum()),
        "negatives": int(curve.negatives.sum()),
        "thresholds": thresholds.tolist(),
        "true_positives": true.tolist(),
        "false_positives": false.tolist(),
    }
