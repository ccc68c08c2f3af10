"""The tables under `[tasks]` whose kind is "anomaly"."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from headrace.stream.errors import nearest
from headrace.stream.pipeline.base import Count, Table
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.models import Plugin, is_plugin

if TYPE_CHECKING:
    from headrace.stream.pipeline.schema import Schema

MOST_FIELDS = 64


class AnomalySpec(Table):
    kind: Literal["anomaly"]
    fields: Annotated[list[str], Field(max_length=MOST_FIELDS)] = []
    residual_of: str | None = None
    false_alerts: Annotated[float, Field(gt=0, le=0.1)] = 0.0001
    accept_after: Count = 600
    label: str | None = None
    detector: Plugin | None = None

    @model_validator(mode="after")
    def _watches_something(self) -> Self:
        if bool(self.fields) == bool(self.residual_of):
            raise ValueError('an anomaly task needs either fields = ["a"] or residual_of = "task"')
        if len(set(self.fields)) < len(self.fields):
            raise ValueError("fields names a field twice")
        if self.label in self.fields:
            raise ValueError(f"{self.label!r} is the label, so it cannot be among the fields")
        if self.detector and not is_plugin(self.detector.type):
            raise ValueError('detector.type must be "river.anomaly.Class" or "file.py:function"')
        return self


def is_anomaly(table: Any) -> bool:
    return isinstance(table, dict) and table.get("kind") == "anomaly"


def tables_of(tasks: Any, anomalous: bool) -> Any:
    """The anomaly tasks' tables, or the others."""
    if not isinstance(tasks, Mapping):
        return {} if anomalous else tasks
    return {name: table for name, table in tasks.items() if is_anomaly(table) == anomalous}


def watched_fields(pipeline: "Schema") -> dict[str, Feature]:
    """What anomaly tasks read from an event, other than another task's target."""
    specs, targets = pipeline.anomalies.values(), {task.target for task in pipeline.tasks.values()}
    fields = {spec.label: Feature(type="bool") for spec in specs if spec.label}
    fields |= {name: Feature() for spec in specs for name in spec.fields}
    return {name: each for name, each in fields.items() if name not in targets}


def check_anomalies(pipeline: "Schema", read: Mapping[str, Feature]) -> None:
    """`read` has the type that each of an event's fields is read as."""
    numeric = [name for name, task in pipeline.tasks.items() if task.family == "regression"]
    classes = {task.target for task in pipeline.tasks.values() if task.family != "regression"}
    for name, spec in pipeline.anomalies.items():
        if spec.residual_of and spec.residual_of not in numeric:
            raise ValueError(
                f"tasks.{name}.residual_of is {spec.residual_of!r}, which is no regression task"
                f"{nearest(spec.residual_of, numeric)}"
            )
        for field in [*spec.fields, *filter(None, [spec.label])]:
            if field in pipeline.features and pipeline.features[field].aggregate:
                raise ValueError(
                    f"tasks.{name} reads {field!r}, an aggregate; name an event's field"
                )
            if (field in read and not read[field].is_numeric) or field in classes & {*spec.fields}:
                raise ValueError(f"tasks.{name} reads {field!r}, which is not read as a number")
