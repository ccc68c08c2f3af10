"""The tables `[features]` and `[transform]`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from headrace.stream import catalogue
from headrace.stream.pipeline.base import (
    Table,
    UnknownKey,
    seconds,
)
from headrace.stream.pipeline.holidays import region
from headrace.stream.pipeline.models import (
    Plugin,
)
from headrace.stream.records import Class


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
    type: Literal["number", "bool", "category", "ordinal"] = "number"
    order: list[Class] = []

    @property
    def is_numeric(self) -> bool:
        return self.type in ("number", "bool", "ordinal")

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
        if self.type == "category" and (self.depth or self.reach):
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
    return dict(features)
