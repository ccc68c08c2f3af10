"""The named streams that a pipeline reads."""

from typing import Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal["events", "labels", "commands", "source"]


class Input(NamedTuple):
    """A record's `source` is the name of its input, and the role says what the record means.

    It has one topic, or none if it is read only from files.
    """

    name: str
    role: Role
    topics: tuple[str, ...]


def is_events(name: str) -> bool:
    """Whether an input of this name holds events: "events", or "events.TOPIC" after the first."""
    return name.partition(".")[0] == "events"
