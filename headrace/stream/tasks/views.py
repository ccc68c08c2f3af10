"""A task as the page, the metrics and the commands show it."""

from headrace.stream.pipeline.models import BLEND
from headrace.stream.tasks.contender import Status
from headrace.stream.tasks.task import Task
from headrace.stream.view import Explanation, Mark, ModelView, TaskView


def task_view(task: Task, detail: bool) -> TaskView:
    task.score()
    selector, models = task.selector, {}
    losses = dict(zip(selector.names, selector.ranking.losses.tolist(), strict=True))
    for name in task.spec.contenders:
        contender = task.ensemble.get(name)
        each = contender.status if contender else Status()
        models[name] = ModelView(
            losses.get(name) if selector.ranking.labels else None,
            *(each.errors, each.last_error and each.last_error[1], each.seconds, each.size),
            frozen=each.frozen or selector.frozen,
            shadow=name not in losses,
            outdated=bool(contender and contender.outdated),
        )
    return TaskView(
        kind=task.objective.family,
        champion=selector.champion,
        pinned=selector.pinned is not None,
        threshold=task.objective.threshold,
        unlabelled=task.unlabelled,
        drifts=selector.drifts,
        marks=[Mark(*mark) for mark in selector.marks],
        models=models,
        scores=task.scores.view(detail),
        forecasts=dict(task.latest.forecasts) if detail else {},
    )


def explanation(task: Task, model: str | None, key: str | None) -> Explanation:
    """What a model, or else the champion, has learned."""
    selector = task.selector
    if (name := model or selector.champion) in task.ensemble:
        return task.ensemble[name].model.explain(task.ensemble.context, key)
    if name != BLEND:
        return Explanation(note=f"Repeats the key's label at this time {name.replace('_', ' ')}.")
    shares = (selector.weights / selector.weights.sum()).round(6).tolist()
    weights = dict(zip(selector.names[:-1], shares, strict=True))
    return Explanation(weights=weights, note="A weighted mean of the other models.")
