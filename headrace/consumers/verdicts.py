"""Whether learning pays: what was served, against the best of a task's baselines."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from headrace.stream.pipeline.tasks import Costs, TaskSpec

LEVEL = 0.005
# A baseline that began later than the task has been scored on other labels.
LEAST_SCORED = 0.5


class Verdict(Struct):
    """A sentence that starts with its `figure`."""

    figure: str
    words: str
    tone: Literal["good", "bad"] | None = None
    baseline: str | None = None


def ranked_by(task: TaskSpec) -> str:
    """The metric that orders a leaderboard. A threshold of one's own gives up accuracy."""
    if task.family == "regression":
        return "mae"
    return "accuracy" if task.threshold == 0.5 else "roc_auc"


def verdict(task: Mapping[str, Any], spec: TaskSpec, span: str) -> Verdict:
    """Of a task in a summary, over its "overall" or its "rolling" scores."""
    metric, own = ranked_by(spec), task["served"][span]
    if spec.costs and task["positive"] is not None and own["n"]:
        return _by_cost(own["confusion"], task["positive"], spec.costs)
    rivals = {name: task["models"][name][span] for name in spec.baselines if name in task["models"]}
    losses = {
        name: _loss(scores, metric)
        for name, scores in rivals.items()
        if scores[metric] is not None and scores["n"] >= LEAST_SCORED * own["n"]
    }
    if own[metric] is None or not losses:
        return Verdict("No verdict", "without labels" + " of two classes" * (metric == "roc_auc"))
    name = min(losses, key=losses.__getitem__)
    served, best, rival = _loss(own, metric), losses[name], f"the best baseline, {name}"
    if abs(served - best) <= LEVEL * best:
        return Verdict("Level", f"with {rival}", None, name)
    if metric == "roc_auc":
        figure, words = f"AUC {1 - served:.3f}", f"against {1 - best:.3f} for {rival}"
    elif not best:
        figure, words = "Worse", f"than {rival}, which is never wrong"
    else:
        less, what = ("less", "error") if metric == "mae" else ("fewer", "mistakes")
        change = abs(served / best - 1)
        size = f"{change:.0%}" if change < 10 else f"{change:.3g} times"
        figure, words = f"{size} {less if served < best else 'more'}", f"{what} than {rival}"
    return Verdict(figure, words, "good" if served < best else "bad", name)


def _by_cost(confusion: Mapping[str, Mapping[str, int]], positive: str, costs: Costs) -> Verdict:
    """Against the cheaper of the two decisions that need no model."""
    prices = [
        [costs.true_negative, costs.false_positive],
        [costs.false_negative, costs.true_positive],
    ]
    cells = [
        (prices[label == positive], decision == positive, count)
        for label, row in confusion.items()
        for decision, count in row.items()
    ]
    total = sum(count for *_, count in cells)
    served = sum(price[flagged] * count for price, flagged, count in cells) / total
    best, what = min(
        (sum(price[flagged] * count for price, _, count in cells) / total, what)
        for flagged, what in enumerate(["nothing", "everything"])
    )
    words = f"an event, against {best:,.4g} for flagging {what}"
    if abs(served - best) <= LEVEL * abs(best):
        return Verdict(f"Cost {served:,.4g}", words)
    return Verdict(f"Cost {served:,.4g}", words, "good" if served < best else "bad")


def _loss(scores: Mapping[str, Any], metric: str) -> float:
    return float(scores[metric] if metric == "mae" else 1 - scores[metric])
