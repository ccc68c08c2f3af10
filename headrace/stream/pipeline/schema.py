"""The pipeline file as a whole."""

from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    model_validator,
)

from headrace.stream.errors import nearest
from headrace.stream.pipeline.anomalies import AnomalySpec, check_anomalies, tables_of
from headrace.stream.pipeline.base import Count, Duration, Table, TopicName, dotted, seconds
from headrace.stream.pipeline.features import Feature, Transform
from headrace.stream.pipeline.inputs import Input, Labels, Sources, inputs_of
from headrace.stream.pipeline.output import Output
from headrace.stream.pipeline.sources import features_ahead, fields_read
from headrace.stream.pipeline.tasks import TaskSpec, per_horizon, per_task


class Limits(Table):
    record_bytes: Count = 1_000_000
    nesting: Annotated[int, Field(ge=1, le=200)] = 32
    features: Count = 2000
    classes: Annotated[int, Field(ge=2, le=1000)] = 50
    categories: Count = 100
    keys: Count = 100_000
    model_keys: Count = 1000
    waiting: Count = 6_000_000
    source_rows: Count = 1_200_000
    series: Count = 50_000
    parked: Duration = seconds("7d")

    @property
    def unpacked(self) -> int:
        """The limit on early labels and on open forecasts, which take more memory each."""
        return self.waiting if "waiting" in self.model_fields_set else 250_000


class Schema(Table):
    name: TopicName
    shards: Annotated[int, Field(ge=1, le=1024)] | None = None
    input: Input = Input()
    output: Output = Output()
    sources: Sources = {}
    labels: Labels | None = None
    features: dict[str, Feature] = {}
    transform: Transform = Transform()
    tasks: Annotated[
        dict[str, TaskSpec],
        BeforeValidator(per_task),
        BeforeValidator(lambda tasks: tables_of(tasks, anomalous=False)),
        AfterValidator(per_horizon),
    ]
    # These have no target, no models and no scores, so they are held apart from the other tasks.
    anomalies: Annotated[
        dict[str, AnomalySpec],
        Field(alias="tasks"),
        BeforeValidator(lambda tasks: tables_of(tasks, anomalous=True)),
    ] = {}
    limits: Limits = Limits()
    trusted_modules: list[str] = []
    tune: Annotated[dict[str, list[Any]], BeforeValidator(dotted)] = {}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if not self.tasks and not self.anomalies:
            raise ValueError("tasks is empty; it must have at least 1 task")
        check_anomalies(self, fields_read(self))
        inputs_of(self.name, self.input, self.labels, self.sources)
        self.features.update(features_ahead(self))
        if self.labels and not self.input.id:
            raise ValueError("[labels] needs input.id, the field that joins a label to its event")
        if len(self.features) > self.limits.features:
            raise ValueError(
                f"there are {len(self.features)} features; limits.features is "
                f"{self.limits.features}"
            )
        targets = [task.target for task in self.tasks.values()]
        names = [task.name for task in self.tasks.values()]
        for name in self.labels.default.keys() - {*targets, *names} if self.labels else ():
            raise ValueError(
                f"labels.default names {name!r}, which is no target{nearest(name, targets)}"
            )
        for name, task in self.tasks.items():
            if task.target in self.features and not task.horizon:
                raise ValueError(
                    f"{task.target!r} is both a feature and the target of tasks.{name}, which "
                    "gives the answer away; remove the feature, or forecast with a horizon"
                )
        return self
