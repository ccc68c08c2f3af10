"""A survey as a commented pipeline file."""

import re
from typing import Any, TypeAlias

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.horizons import horizons
from headrace.stream.pipeline.infer import defaults
from headrace.stream.pipeline.infer.arrivals import label_delay, time_keys, wait
from headrace.stream.pipeline.infer.defaults import Evidence
from headrace.stream.pipeline.infer.events import event_features
from headrace.stream.pipeline.infer.lateness import Lateness
from headrace.stream.pipeline.infer.sample import LIMITS
from headrace.stream.pipeline.infer.survey import Survey
from headrace.stream.pipeline.infer.target import Target
from headrace.stream.pipeline.infer.watched import anomaly_task
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.write import Place, to_toml
from headrace.stream.records import Class, class_name

Horizon: TypeAlias = str | list[str] | dict[str, str]
COMMENTS: dict[Place, str] = {
    (): "Written by `headrace init`. Try it with `headrace replay`; serve it with `headrace run`.",
    ("input", "each"): "each item of this list is an event",
    ("input", "where"): "other records are skipped",
    ("input", "pivot"): "each message is one field of a row",
    ("sources",): "Each event takes a source's latest record at or before its own time.",
    ("input", "key"): "history, smoothing and the baseline are kept for each key",
    ("input", "timezone"): "of times that name no zone",
    ("input", "id"): "joins a late label to its event",
    ("input", "missing"): "read as no value",
    ("labels",): "Labels come after their events. `wait` says how long they may take.",
    ("labels", "default"): "the label of an event that has none when its wait ends",
    ("tasks", "anomaly", "fields"): "judged alone and together, for each key",
    ("features",): '"number", "bool", "category", "id", "text" or { order = [...] }. '
    "`changes`, `lags` and `means` add history.",
}
YES = (1, "yes", "on", "y", "t", "Y", "T")


def draft(survey: Survey, name: str, topic: str | None, labels_topic: str | None) -> str:
    """The text of a valid pipeline."""
    horizon, delay = _horizon(survey), label_delay(survey)
    evidence = {name: _evidence(survey, target, delay) for name, target in survey.tasks.items()}
    shown = list(evidence.values())
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("._-")[:100] or "pipeline"
    input_ = {
        "topic": topic,
        "each": survey.sample.each,
        "where": survey.sample.where,
        "pivot": survey.sample.pivot,
        "key": survey.key and survey.key.name,
        **time_keys(survey),
        "id": survey.id and survey.id.name,
        "missing": survey.missing,
        "columns": list(survey.choices.columns),
    }
    late = labels_topic or survey.sample.joined_by or (delay and survey.id)
    features = {name: defaults.feature(type_, shown) for name, type_ in survey.features.items()}
    features |= event_features(survey)
    tasks = {
        name: _task(name, survey.tasks[name], each, horizon) for name, each in evidence.items()
    }
    classes = max(len(each.shares) for each in shown)
    document: dict[str, Any] = {
        "name": name,
        "input": _filled(input_),
        "sources": survey.sample.sources,
        "labels": late
        and _filled({"topic": labels_topic, "wait": wait(survey), "default": survey.defaults}),
        "features": features,
        "transform": defaults.transform(shown),
        "tasks": tasks,
        "limits": classes > LIMITS.classes and {"classes": min(2 * classes, 1000)},
    }
    if not survey.choices.predicts:
        document = {part: document[part] for part in ("name", "input", "sources")} | {"tasks": {}}
    document["tasks"] |= anomaly_task(survey)
    document = {k: v for k, v in document.items() if v or (k == "labels" and late)}
    Pipeline.from_dict(document, origin="the pipeline for this sample")
    comments = dict(COMMENTS)
    for place in (("transform",), *(("tasks", name) for name in evidence)):
        comments |= {(*place, key): reason for key, reason in defaults.REASONS.items()}
    comments["tasks", next(iter(evidence)), "models"] = (
        "The model with the lowest recent loss is served. A list races each of its values."
    )
    return to_toml(document, comments)


def _horizon(survey: Survey) -> Horizon:
    written = list(dict.fromkeys(survey.choices.horizons))
    forms: list[Horizon] = []
    for each in written:
        every, dots, up_to = each.partition("..")
        if dots and len(written) > 1:
            raise UsageError(f"--horizon is {each!r}, a range, so there can be no other")
        span = {"every": every, "up_to": up_to}
        forms.append(span if dots else each)
        try:
            horizons(span if dots else [each])
        except ValueError as error:
            raise UsageError(f"--horizon is {each!r}; {error}") from None
    if written and np.isnan(survey.times).all():
        raise UsageError("--horizon needs each event's time, and none was found; see --time")
    return forms[0] if len(forms) == 1 else written


def _evidence(survey: Survey, target: Target, delay: Delay | None) -> Evidence:
    lateness = Lateness(target, survey.keys, survey.times)
    times = np.unique(survey.times[~np.isnan(survey.times)])
    counts = target.column.counts if target.kind == "classification" else {}
    return Evidence(
        kind=target.kind,
        persistence=lateness.persistence(delay) if delay else target.persistence(survey.keys),
        shares={class_: count / target.column.present for class_, count in counts.items()},
        features=survey.features,
        step=float(np.median(np.diff(times))) if len(times) > 1 else None,
        # One wild time must not stretch the span.
        span=float(np.ptp(np.quantile(times, [0.01, 0.99]))) if len(times) else 0.0,
        spread_grows=target.kind == "regression" and lateness.spread_grows(),
        sizes_differ=target.kind == "regression" and lateness.sizes_differ(),
        late=bool(delay or survey.choices.horizons),
    )


def _task(name: str, target: Target, evidence: Evidence, horizon: Horizon) -> dict[str, Any]:
    classes = sorted(evidence.shares, key=lambda each: (isinstance(each, str), each))
    declared: dict[str, Any] = {"kind": evidence.kind}
    if name != target.name:
        declared["target"] = target.name
    if horizon:
        declared["horizon"] = horizon
    if len(classes) > 2:
        declared["classes"] = classes
    elif len(classes) == 2 and classes != [0, 1]:
        declared["positive"] = _positive(evidence.shares)
    return declared | defaults.task(evidence)


def _positive(shares: dict[Class, float]) -> Class:
    """The one that says yes, or else the rarer."""
    return min(shares, key=lambda each: (each not in YES, shares[each], class_name(each)))


def _filled(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value}
