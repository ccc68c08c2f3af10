"""The tables `[features]` and `[transform]`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    TypeAdapter,
    model_validator,
)

from headrace.stream import catalogue
from headrace.stream.pipeline.base import (
    Table,
    UnknownKey,
)
from headrace.stream.pipeline.models import (
    Plugin,
)
from headrace.stream.records import Class

if TYPE_CHECKING:
    pass

Steps = list[Annotated[int, Field(ge=1, le=1000)]]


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


def fields_of(features: Mapping[str, Feature]) -> dict[str, Feature]:
    """What must be read from an event to make these features, each with its type."""
    return dict(features)
