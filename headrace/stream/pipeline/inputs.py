"""The tables that say what a pipeline reads."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
)

from headrace.stream.events.zones import zone
from headrace.stream.pipeline.base import (
    Duration,
    Table,
    TopicName,
    dotted,
)
from headrace.stream.records import Class

if TYPE_CHECKING:
    pass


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
    default: Annotated[dict[str, Class | float], BeforeValidator(dotted)] = {}
