"""Each model's rolling error along the stream, and the moments to mark on it."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from headrace.stream.metrics.scores import Losses, Scores
from headrace.stream.metrics.timeline import BUCKETS
from headrace.stream.view import ShardView

# Of each kind, so that the commonest kind does not crowd the drifts out.
MARKS = 60
# A rolling mean spans at most this share of its chart, so that a drift keeps its shape.
REACH = 0.05
# A pause in the stream that took more of a time axis would squeeze the lines into slivers.
LONGEST_GAP = 0.9


def error_lines(
    task: str, window: int, scores: Scores, views: Sequence[ShardView]
) -> dict[str, dict[str, Any]]:
    """The rolling error and the marks, over the stream's end and over all of it."""
    whole, end = scores.timeline(), scores.timeline(recent=True)
    spans = {"rolling": end if len(end.labels) > BUCKETS // 2 else whole, "overall": whole}
    charts = {}
    for span, losses in spans.items():
        reach, (times, labels, means) = _rolled(losses, window * len(views))
        timed = in_order(times) and not _mostly_gap(times)
        charts[span] = {
            "timed": timed,
            "x": times if timed else labels,
            "reach": reach,
            "lines": [{"name": name, "y": y} for name, y in means.items()],
            "marks": _marks(task, views, timed, max(labels, default=0)),
        }
    return charts


def in_order(times: Sequence[float | None]) -> bool:
    """Whether the times can be an axis. If not, a chart counts labels."""
    known = [time for time in times if time is not None]
    rising = all(a <= b for a, b in pairwise(known))
    return len(known) == len(times) > 1 and rising and known[0] < known[-1]


def _mostly_gap(times: Sequence[float | None]) -> bool:
    steps = np.diff(np.array(times, float))
    return len(steps) > 1 and bool(steps.max() > LONGEST_GAP * steps.sum())


@np.errstate(all="ignore")
def _rolled(losses: Losses, window: int) -> tuple[int, Losses]:
    """About how many labels a mean spans, and the means, from the first that spans that many."""
    if len(losses.labels) < 2:
        return sum(losses.labels), losses
    # The first point may follow labels that are no longer kept, so its size is the second's.
    sizes = np.diff(losses.labels)
    sizes = np.append(sizes[0], sizes)
    points = max(round(min(window, REACH * sizes.sum()) / sizes.mean()), 1)

    def means(values: list[float | None]) -> list[float | None]:
        loss = np.array(values, float)
        terms = np.nan_to_num(loss) * sizes, np.isfinite(loss) * sizes
        total, count = (np.convolve(each, np.ones(points), "valid") for each in terms)
        return [float(f"{mean:.5g}") if mean < np.inf else None for mean in total / count]

    rolled = {name: means(values) for name, values in losses.losses.items()}
    times, labels = losses.times[points - 1 :], losses.labels[points - 1 :]
    return int(points * np.median(sizes)), Losses(times, labels, rolled)


def _marks(task: str, views: Sequence[ShardView], timed: bool, labels: int) -> list[dict[str, Any]]:
    labelled = sum(view.events - view.tasks[task].unlabelled for view in views)
    marks: list[dict[str, Any]] = []
    for view in views:
        for mark in (*view.marks, *view.tasks[task].marks):
            # Without times, a mark is placed by the share of its shard's events that followed it.
            since = labelled * (1 - mark.event / max(view.events, 1))
            if (x := mark.time if timed else labels - since) is not None:
                marks.append({"x": x, "kind": mark.kind, "subject": mark.subject})
    marks.sort(key=itemgetter("kind", "x"))
    return [mark for _, kind in groupby(marks, itemgetter("kind")) for mark in [*kind][-MARKS:]]
