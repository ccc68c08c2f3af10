"""The tables of the pipeline file."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from headrace.stream import catalogue
from headrace.stream.errors import nearest
from headrace.stream.events.zones import zone
from headrace.stream.pipeline.base import Count, Duration, Share, Table, UnknownKey
from headrace.stream.pipeline.models import (
    BASELINE,
    BLEND,
    ModelSpec,
    Plugin,
    expand,
    model_spec,
)
from headrace.stream.records import Class

if TYPE_CHECKING:
    from headrace.stream.tasks.objective import Objective

ONLY_FOR = {
    "regression": {"learn", "interval", "huber"},
    "classification": {"classes", "positive", "balance", "threshold", "costs"},
}


def _topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", name):
        raise ValueError("it must be 1 to 200 letters, digits, dots, dashes and underscores")
    return name


TopicName = Annotated[str, AfterValidator(_topic_name)]
Steps = list[Annotated[int, Field(ge=1, le=1000)]]


def _fields(names: Any) -> Any:
    listed = names if isinstance(names, list) else [names]
    if not listed or not all(isinstance(name, str) for name in listed):
        raise ValueError("it must be a field's name, or a list of names")
    return names


def _zone(name: str) -> str:
    zone(name)
    return name


class Input(Table):
    topic: TopicName | None = None
    key: str | None = None
    time: Annotated[str | list[str], BeforeValidator(_fields)] | None = None
    id: str | None = None
    time_format: str | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    missing: list[str | float] = []
    columns: list[str] = []
    each: str | None = None

    @property
    def time_fields(self) -> list[str]:
        return self.time if isinstance(self.time, list) else [self.time] if self.time else []


class Labels(Table):
    topic: TopicName | None = None
    wait: Duration = 86_400.0
    default: Annotated[dict[str, Class | float], BeforeValidator(lambda table: _dotted(table))] = {}


class History(Table):
    lags: Steps = []
    changes: Steps = []
    means: Steps = []

    @property
    def depth(self) -> int:
        return max([*self.lags, *self.changes, *self.means], default=0)


class Feature(History):
    type: Literal["number", "bool", "category", "ordinal"] = "number"
    order: list[Class] = []

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, table: Any) -> Any:
        if isinstance(table, dict) and "order" in table:
            return {"type": "ordinal"} | table
        return {"type": table} if isinstance(table, str) else table

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if (self.type == "ordinal") != (len(set(self.order)) == len(self.order) > 1):
            raise ValueError("an ordinal, and nothing else, has an order of distinct values")
        if self.type == "category" and self.depth:
            raise ValueError("a category has no lags, changes or means")
        return self


class StepSpec(Plugin):
    fields: list[str] = []
    outputs: list[str] = []


class Transform(Table):
    """Any further key is that of an operator in the catalogue, and has its `Settings`."""

    model_config = ConfigDict(extra="allow")
    scaling: Literal["standard", "minmax"] = "standard"
    cycles: list[Literal["day", "week", "year"]] = []
    degree: Annotated[int, Field(ge=1, le=4)] = 1
    interactions: bool = False
    steps: list[StepSpec] = []

    @model_validator(mode="before")
    @classmethod
    def _operators_settings(cls, table: Any) -> Any:
        for key in table.keys() - cls.model_fields.keys() if isinstance(table, dict) else ():
            entry = catalogue.OPERATORS.get(key)
            if not entry or not (settings := catalogue.load(entry).Settings):
                raise UnknownKey(key, list(cls.model_fields))
            table = table | TypeAdapter(dict[str, settings]).validate_python({key: table[key]})  # type: ignore[valid-type]
        return table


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
        kinds = " or ".join(map(repr, catalogue.OBJECTIVES))
        raise ValueError(f"it must be {kinds}{nearest(kind, catalogue.OBJECTIVES)}")
    return kind


class TaskSpec(Table):
    kind: Annotated[str, AfterValidator(_kind)]
    target: str
    window: Annotated[int, Field(ge=1, le=100_000)] = 1000
    horizon: Duration | None = None
    history: History = History()
    blend: bool = False
    drift: Literal["respond", "watch", "off"] = "respond"
    learn: Literal["value", "change"] = "value"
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
    def objective(self) -> "type[Objective]":
        found: type[Objective] = catalogue.load(catalogue.OBJECTIVES[self.kind])
        return found

    @property
    def family(self) -> Literal["regression", "classification"]:
        return self.objective.family

    @property
    def contenders(self) -> list[str]:
        """Every name that can be served."""
        return [*self.models, BASELINE, *([BLEND] if self.blend else [])]

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        models = self.models.values()
        used = self.model_fields_set | {"huber" for model in models if model.huber}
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


class Limits(Table):
    record_bytes: Count = 1_000_000
    nesting: Annotated[int, Field(ge=1, le=200)] = 32
    features: Count = 2000
    classes: Annotated[int, Field(ge=2, le=1000)] = 50
    categories: Count = 100
    keys: Count = 100_000
    model_keys: Count = 1000
    waiting: Count = 6_000_000
    series: Count = 50_000

    @property
    def unpacked(self) -> int:
        """The limit on early labels and on open forecasts, which take more memory each."""
        return self.waiting if "waiting" in self.model_fields_set else 250_000


def _dotted(table: Any) -> Any:
    """TOML reads an unquoted dotted key as nested tables."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _dotted(value).items() if isinstance(value, dict) else None
        flat |= {key: value} if inner is None else {f"{key}.{k}": v for k, v in inner}
    return flat


class Schema(Table):
    name: TopicName
    input: Input = Input()
    labels: Labels | None = None
    features: dict[str, Feature] = {}
    transform: Transform = Transform()
    tasks: Annotated[dict[str, TaskSpec], Field(min_length=1)]
    limits: Limits = Limits()
    trusted_modules: list[str] = []
    tune: Annotated[dict[str, list[Any]], BeforeValidator(_dotted)] = {}

    @model_validator(mode="before")
    @classmethod
    def _targets_default_to_names(cls, table: Any) -> Any:
        if not isinstance(table, dict) or not isinstance(table.get("tasks"), dict):
            return table
        tasks = table["tasks"].items()
        return table | {
            "tasks": {n: {"target": n} | t if isinstance(t, dict) else t for n, t in tasks}
        }

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.labels and not self.input.id:
            raise ValueError("[labels] needs input.id, the field that joins a label to its event")
        if len(self.features) > self.limits.features:
            raise ValueError(
                f"there are {len(self.features)} features; limits.features is "
                f"{self.limits.features}"
            )
        targets = [task.target for task in self.tasks.values()]
        for name in self.labels.default.keys() - {*targets, *self.tasks} if self.labels else ():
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
