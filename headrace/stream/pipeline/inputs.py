"""The tables that say what a pipeline reads."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    model_validator,
)

from headrace.stream import inputs
from headrace.stream.events.zones import zone
from headrace.stream.pipeline.base import Duration, Table, TopicName, dotted
from headrace.stream.records import Class


def _fields(names: Any) -> Any:
    listed = names if isinstance(names, list) else [names]
    if not listed or not all(isinstance(name, str) for name in listed):
        raise ValueError("it must be a field's name, or a list of names")
    return names


def _zone(name: str) -> str:
    zone(name)
    return name


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _topics(value: Any) -> Any:
    return TypeAdapter(list[TopicName] if isinstance(value, list) else TopicName).validate_python(
        value
    )


def _choices(value: Any) -> Any:
    values = _listed(value)
    if not values or not all(isinstance(each, str | int | float) for each in values):
        raise ValueError("it must be a text, number or bool, or a list of them")
    return values


Choices = Annotated[list[Class | float], PlainValidator(_choices)]


class Reading(Table):
    """How the records of events, or of a source, are read."""

    time: Annotated[str | list[str], BeforeValidator(_fields)] | None = None
    time_format: str | None = None
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    missing: list[str | float] = []
    columns: list[str] = []
    each: str | None = None
    where: Annotated[dict[str, Choices], BeforeValidator(dotted)] = {}

    @property
    def time_fields(self) -> list[str]:
        return self.time if isinstance(self.time, list) else [self.time] if self.time else []


class Pivot(Table):
    name: str
    value: str


class Input(Reading):
    topic: Annotated[str | list[str], PlainValidator(_topics)] | None = None
    key: str | None = None
    id: str | None = None
    pivot: Pivot | None = None
    fill: Duration | None = None
    believe: list[str | int] = []

    @property
    def believed(self) -> frozenset[str]:
        """The keys whose wild values are never taken for a fault."""
        return frozenset(map(str, self.believe))

    @model_validator(mode="after")
    def _pivot_is_not_the_key(self) -> Self:
        if self.pivot and self.pivot.name == self.key:
            raise ValueError(
                f"{self.key!r} is both key and pivot.name, so no row would have two fields; "
                "remove key, or name the field that says whose readings these are"
            )
        return self


class Source(Reading):
    """`for_` is the field with the time that a record is about, where that is not its `time`."""

    topic: TopicName | None = None
    on: str | None = None
    max_age: Duration | None = None
    for_: str | None = Field(None, alias="for")


def _source_names(sources: dict[str, Source]) -> dict[str, Source]:
    for name in sources:
        if name in ("events", "labels", "commands") or not re.fullmatch(r"[\w-]+", name, re.ASCII):
            raise ValueError(f"a source cannot be named {name!r}; use one word of your own")
    return sources


Sources = Annotated[dict[str, Source], AfterValidator(_source_names)]


class Labels(Table):
    topic: TopicName | None = None
    wait: Duration = 86_400.0
    default: Annotated[dict[str, Class | float], BeforeValidator(dotted)] = {}

    @property
    def open_ended(self) -> bool:
        """Whether `wait` is only the least that a prediction waits, as no one has chosen it."""
        return "wait" not in self.model_fields_set

    @model_validator(mode="after")
    def _default_has_a_wait(self) -> Self:
        if self.default and self.open_ended:
            raise ValueError(
                "default needs wait, the time after which no label means the default; make it as "
                'long as the slowest labels take, as in wait = "30d"'
            )
        return self


def inputs_of(
    name: str, events: Input, labels: Labels | None, sources: Mapping[str, Source]
) -> dict[str, inputs.Input]:
    """What the pipeline `name` reads. Labels have no topic unless they have one to themselves."""
    first, *further = topics = _listed(events.topic or f"{name}.events")
    apart = (labels.topic,) if labels and labels.topic and labels.topic not in topics else ()
    found = [
        inputs.Input("events", "events", (first,)),
        *(inputs.Input(f"events.{topic}", "events", (topic,)) for topic in further),
        inputs.Input("labels", "labels", apart),
        inputs.Input("commands", "commands", (f"{name}.commands",)),
        *(inputs.Input(n, "source", (s.topic or f"{name}.{n}",)) for n, s in sources.items()),
    ]
    # That the commands' topic is no input is checked with the others that a pipeline writes to.
    read = [topic for each in found if each.role != "commands" for topic in each.topics]
    if twice := [topic for topic in read if read.count(topic) > 1]:
        raise ValueError(
            f"the topic {twice[0]} is named twice; each topic is read once, as events, labels or "
            "one source. For readings of several kinds in one topic, see input.pivot"
        )
    return {each.name: each for each in found}
