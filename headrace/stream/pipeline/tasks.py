"""The tables under `[tasks]`."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from headrace.stream import catalogue
from headrace.stream.errors import nearest
from headrace.stream.pipeline.base import (
    Duration,
    Share,
    Table,
)
from headrace.stream.pipeline.features import History
from headrace.stream.pipeline.horizons import horizons, spelled
from headrace.stream.pipeline.models import (
    BASELINE,
    BLEND,
    ModelSpec,
    expand,
    model_spec,
)
from headrace.stream.records import Class

if TYPE_CHECKING:
    from headrace.stream.tasks.objective import Objective

ONLY_FOR = {
    "regression": {"learn", "interval", "huber", "scale_by_key"},
    "classification": {"classes", "positive", "balance", "threshold", "costs"},
}
AVERAGES = {
    "regression": ("running_mean", "running_median"),
    "classification": ("commonest_class",),
}
SEASONAL = ("yesterday", "last_week")


class Costs(Table):
    """The cost of each outcome of a binary decision. A gain is a negative cost."""

    false_positive: float = 0.0
    false_negative: float = 0.0
    true_positive: float = 0.0
    true_negative: float = 0.0

    @property
    def regrets(self) -> tuple[float, float]:
        """What a false alarm and a miss cost beyond the right decision."""
        return self.false_positive - self.true_negative, self.false_negative - self.true_positive

    @model_validator(mode="after")
    def _mistakes_cost_more(self) -> Self:
        if min(self.regrets) <= 0:
            raise ValueError(
                "a false_positive must cost more than a true_negative, "
                "and a false_negative more than a true_positive"
            )
        return self


def _threshold(value: Any) -> Any:
    if value not in ("f1", "profit") and not (isinstance(value, float) and 0 < value < 1):
        raise ValueError('it must be between 0 and 1, or "f1", or "profit"')
    return value


def _expand_grids(models: Any) -> Any:
    if not isinstance(models, dict):
        return models
    for name in models:
        if name in (BASELINE, BLEND, "served") or not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"a model cannot be named {name!r}; use a word of your own")
    return {n: t for name, table in models.items() for n, t in expand(name, table).items()}


def _kind(kind: str) -> str:
    if kind not in catalogue.OBJECTIVES:
        kinds = [*catalogue.OBJECTIVES, "anomaly"]
        raise ValueError(f"it must be {' or '.join(map(repr, kinds))}{nearest(kind, kinds)}")
    return kind


class TaskSpec(Table):
    """A table with several horizons makes one task for each; see `per_horizon`."""

    _name: str = PrivateAttr("")
    _horizons: list[float] = PrivateAttr([])

    kind: Annotated[str, AfterValidator(_kind)]
    target: str
    window: Annotated[int, Field(ge=1, le=100_000)] = 1000
    horizon: Duration | None = None
    history: History = History()
    blend: bool = False
    drift: Literal["respond", "watch", "off"] = "respond"
    learn: Literal["value", "change", "root_change"] = "value"
    interval: Share | None = None
    classes: list[Class] = []
    positive: Class | None = None
    balance: Literal["weights", "oversample", "undersample"] | None = None
    threshold: Annotated[float | Literal["f1", "profit"], PlainValidator(_threshold)] = 0.5
    costs: Costs | None = None
    models: Annotated[
        dict[str, Annotated[ModelSpec, PlainValidator(model_spec)]], BeforeValidator(_expand_grids)
    ] = {}

    @property
    def name(self) -> str:
        """That of the task's table in the pipeline file."""
        return self._name

    @property
    def horizons(self) -> list[float]:
        """All those of the task's table, unless it has one plain duration, or none."""
        return self._horizons

    @property
    def objective(self) -> "type[Objective]":
        found: type[Objective] = catalogue.load(catalogue.OBJECTIVES[self.kind])
        return found

    @property
    def family(self) -> Literal["regression", "classification"]:
        return self.objective.family

    @property
    def baselines(self) -> list[str]:
        """What the models have to beat. A model of one of these names takes its place."""
        names = [BASELINE, *AVERAGES[self.family], *(SEASONAL if self.horizon else ())]
        return [name for name in names if name not in self.models]

    @property
    def contenders(self) -> list[str]:
        """Every name that is scored."""
        return [*self.models, *self.baselines, *([BLEND] if self.blend else [])]

    @property
    def shadows(self) -> list[str]:
        return [name for name, model in self.models.items() if model.shadow]

    @model_validator(mode="wrap")
    @classmethod
    def _with_horizons(cls, table: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(table, dict) or not isinstance(table.get("horizon"), list | dict):
            return validate(table)
        several = horizons(table["horizon"])
        spec = validate(table | {"horizon": spelled(several[0])})
        spec._horizons = several  # noqa: SLF001
        return spec

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        models = self.models.values()
        used = self.model_fields_set | {"huber" for model in models if model.huber}
        used |= {"scale_by_key" for model in models if model.scale_by_key}
        needs = {key: family for family, keys in ONLY_FOR.items() for key in keys & used}
        needs |= {model.type: model.family for model in models if model.family}
        for name, family in sorted(needs.items()):
            if family != self.family:
                raise ValueError(f"{name} is for {family}, and this task is {self.kind}")
        if self.threshold != 0.5 and len(self.classes) > 2 and self.positive is None:
            raise ValueError("with more than two classes, a threshold needs a positive class")
        if self.threshold == "profit" and not self.costs:
            raise ValueError('threshold = "profit" needs costs')
        return self


def per_task(tables: Any) -> Any:
    """Each task's table, whose target defaults to the task's name."""
    if not isinstance(tables, dict):
        return tables
    return {n: {"target": n} | t if isinstance(t, dict) else t for n, t in tables.items()}


def per_horizon(tables: dict[str, TaskSpec]) -> dict[str, TaskSpec]:
    """A task for each horizon. The nearest has the table's name, and another one `name@24h`."""
    tasks = {}
    for name, spec in tables.items():
        spec._name, tasks[name] = name, spec  # noqa: SLF001
        for horizon in spec.horizons[1:]:
            if (own := f"{name}@{spelled(horizon)}") in tables:
                raise ValueError(f"{own!r} names both a task and a horizon of {name!r}; rename one")
            tasks[own] = spec.model_copy(update={"horizon": horizon})
    return tasks
