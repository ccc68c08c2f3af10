"""The named streams that a pipeline reads."""

from typing import Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal["events", "labels", "commands"]


class Input(NamedTuple):
    """A record's `source` is the name of its input, and the role says what the record means."""

    name: str
    role: Role
    topics: tuple[str, ...]
