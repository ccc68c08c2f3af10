"""Each feature's part in one prediction: Shapley values, estimated from random orders."""

from datetime import timedelta

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Columns, Floats, length, take
from headrace.stream.errors import UsageError
from headrace.stream.explain.columns import about_classes
from headrace.stream.explain.groups import Groups
from headrace.stream.explain.probe import Probe
from headrace.stream.explain.sample import LAST, table
from headrace.stream.explain.views import Contribution, Contributions, Value
from headrace.stream.features.frame import RAW, Frame
from headrace.stream.records import Answer, class_name
from headrace.stream.tasks.horizons import EPOCH
from headrace.stream.tasks.task import Task

# The model is asked about so many made-up events, or fewer if that would be more `VALUES`.
ROWS, VALUES = 1500, 300_000
FEWEST, MOST_VALUES = 4, 2_000_000


def contributions(task: Task, event: Batch, frame: Frame, answer: Answer) -> Contributions | None:
    """For the `answer` to one event. None if its model can predict no recent event."""
    if answer.model is None or not (sample := task.sample.events()):
        return None
    probe, objective = Probe(task, answer.model), task.objective
    own = table(*task.preview(frame, event.targets[task.name]))
    column, class_ = 0, None
    if objective.classes:
        column = objective.classes.index(answer.prediction)  # type: ignore[arg-type]
        column = column if objective.positive is None else objective.positive
        class_ = class_name(objective.classes[column])
    starts, gains = _walks(probe, own, sample, column)
    if not len(starts):
        return None
    values, derived = _values(task, probe.groups, event, own), _derived(task, probe.groups, own)
    features = [
        Contribution(name, values.get(name), amount, derived.get(name, {}))
        for name, amount in probe.groups.shown(gains.mean(axis=0).tolist()).items()
    ]
    prediction = (answer.probabilities or {}).get(class_ or "", answer.prediction)
    return Contributions(
        float(prediction or 0), float(starts.mean()), len(starts), features, class_
    )


def _walks(probe: Probe, event: Columns, sample: Columns, column: int) -> tuple[Floats, Floats]:
    """Turn recent events into this one, a group at a time, each in another order.

    Gives the prediction at the start of each walk, and what each group added to it.
    """
    groups, steps = probe.groups, len(probe.groups.names) + 1
    if FEWEST * steps * groups.width > MOST_VALUES:
        raise UsageError(
            f"the task {probe.task.name!r} has too many features to explain one prediction; "
            "`headrace model explain` ranks them"
        )
    count = min(max(min(ROWS, VALUES // groups.width) // steps, FEWEST), length(sample))
    starts = np.linspace(0, length(sample) - 1, count).round().astype(int).repeat(steps)
    turns = np.random.default_rng(0).random((count, steps - 1)).argsort(axis=1)
    swapped = (turns[:, None] < np.arange(steps)[:, None]).reshape(count * steps, -1)
    said = probe.predict(groups.mixed(take(sample, starts), event, swapped))[:, column]
    known = np.isfinite(said := said.reshape(count, steps)).all(axis=1)
    return said[known, 0], np.take_along_axis(np.diff(said[known]), turns[known], axis=1)


def _values(task: Task, groups: Groups, event: Batch, own: Columns) -> dict[str, Value]:
    """As the user spells them. A feature that is missing has the value that was imputed."""
    layout, features = task.labels.layout, task.ensemble.context.pipeline.features
    time, last, classes = event.times[0], float(own[LAST][0]), task.objective.classes
    values: dict[str, Value] = {groups.key: event.keys[0]}
    if time is not None:
        values[groups.time] = (EPOCH + timedelta(seconds=time)).isoformat().replace("+00:00", "Z")
    if last == last:
        values[groups.labels] = class_name(classes[int(last)]) if classes else last
    values |= {name: texts[0] for name, texts in event.categories.items()}
    values |= zip(layout.categories, own["categories"][0].tolist(), strict=True)
    for name, number in zip(layout.names, own["numbers"][0, RAW].tolist(), strict=True):
        values[name] = number
        if name in features and name in event.names and event.number(name)[0] == number:
            if order := features[name].order:
                values[name] = str(order[int(number)])
            elif features[name].type == "bool":
                values[name] = bool(number)
    return values


def _derived(task: Task, groups: Groups, own: Columns) -> dict[str, dict[str, float]]:
    derived: dict[str, dict[str, float]] = {}
    numbers = own["numbers"][0, RAW].tolist()
    for name, group, number in zip(task.labels.layout.names, groups.numbers, numbers, strict=True):
        if name != group:
            shown = about_classes(name, task.objective)
            derived.setdefault(group, {})[shown.name] = shown.origin + shown.sign * number
    return derived
