"""The tables `[features]` and `[transform]`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    field_validator,
    model_validator,
)

from headrace.stream import catalogue
from headrace.stream.pipeline.base import (
    Duration,
    Table,
    UnknownKey,
    seconds,
)
from headrace.stream.pipeline.holidays import region
from headrace.stream.pipeline.models import (
    Plugin,
)
from headrace.stream.records import Class

NUMERIC = ("number", "bool", "ordinal")
AGGREGATE = {"aggregate", "of", "by", "over"}
OF_NUMBERS = ("sum", "mean", "least", "greatest")


def _step(step: Any) -> Any:
    if not (1 <= step <= 1000 if type(step) is int else isinstance(step, str) and seconds(step)):
        raise ValueError('it must be a count from 1 to 1000, or a duration such as "7d"')
    return step


Steps = list[Annotated[int | str, PlainValidator(_step)]]


def counts(steps: Steps) -> list[int]:
    return [step for step in steps if isinstance(step, int)]


def durations(steps: Steps) -> dict[str, float]:
    """In seconds, by how they were written."""
    return {step: seconds(step) for step in steps if isinstance(step, str)}


class Past(Table):
    """How far to look back: by a count of a key's values, or by a duration."""

    lags: Steps = []
    changes: Steps = []
    means: Steps = []

    @property
    def depth(self) -> int:
        return max(counts(self.lags + self.changes + self.means), default=0)

    @property
    def reach(self) -> float:
        return max(durations(self.lags + self.changes + self.means).values(), default=0.0)


class History(Past):
    seasons: list[Literal["day", "week"]] = []


class Feature(Past):
    type: Literal["number", "bool", "category", "ordinal", "id", "text"] = "number"
    order: list[Class] = []
    recent_labels: bool = False
    aggregate: (
        Literal["count", "sum", "mean", "least", "greatest", "distinct", "since_last"] | None
    ) = None
    of: str | None = None
    by: str | None = None
    over: Duration | None = None

    @property
    def is_numeric(self) -> bool:
        return self.type in NUMERIC

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, table: Any) -> Any:
        if isinstance(table, dict) and "order" in table:
            return {"type": "ordinal"} | table
        return {"type": table} if isinstance(table, str) else table

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "ordinal" and not len(set(self.order)) == len(self.order) > 1:
            raise ValueError(
                'an ordinal needs its values, each once and lowest first: order = ["low", "high"]'
            )
        if self.type != "ordinal" and self.order:
            raise ValueError('only an ordinal has an order; write type = "ordinal", or drop it')
        if not self.is_numeric and (self.depth or self.reach):
            raise ValueError("a category, an id or a text has no lags, changes or means")
        if "recent_labels" in self.model_fields_set and self.type != "category":
            raise ValueError("recent_labels is for a category; an id or a text always has them")
        return self

    @model_validator(mode="after")
    def _is_a_whole_aggregate(self) -> Self:
        if not self.model_fields_set & AGGREGATE:
            return self
        if not (self.aggregate and self.over):
            raise ValueError(
                'an aggregate needs both its kind and its window: aggregate = "count", over = "1h"'
            )
        if not self.of and self.aggregate not in ("count", "since_last"):
            raise ValueError(
                f'the aggregate {self.aggregate!r} needs a field to be of, as in of = "amount"'
            )
        if self.model_fields_set - AGGREGATE:
            raise ValueError("an aggregate has only the keys aggregate, of, by and over")
        return self


class StepSpec(Plugin):
    fields: list[str] = []
    outputs: list[str] = []

    @field_validator("type")
    @classmethod
    def _names_code(cls, type_: str) -> str:
        if "." not in type_.strip("."):
            raise ValueError(
                "it must be a river class with its module, such as "
                '"river.preprocessing.FeatureHasher", or "file.py:name"'
            )
        return type_


class Transform(Table):
    """Any further key is that of an operator in the catalogue, and has its `Settings`."""

    model_config = ConfigDict(extra="allow")
    scaling: Literal["standard", "minmax"] = "standard"
    cycles: list[Literal["day", "week", "year"]] = []
    calendar: list[Literal["hour", "weekday"]] = []
    holidays: Annotated[str, AfterValidator(region)] | None = None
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


def fields_of(features: Mapping[str, Feature]) -> dict[str, Feature]:
    """What must be read from an event to make these features, each with its type."""
    fields, aggregates = declared(features), [each for each in features.values() if each.aggregate]
    for each in aggregates:
        if each.of and each.aggregate in OF_NUMBERS:
            fields.setdefault(each.of, Feature())
    for name in [name for each in aggregates for name in (each.of, each.by) if name]:
        fields.setdefault(name, Feature(type="id"))
    return fields


def declared(features: Mapping[str, Feature], *types: str) -> dict[str, Feature]:
    """The features that are an event's own fields: all, or those of these types."""
    own = {name: each for name, each in features.items() if not each.aggregate}
    return {name: each for name, each in own.items() if not types or each.type in types}
