"""What a snapshot of format 4 lacks."""

from typing import Any


def from_format_4(state: dict[str, Any]) -> None:
    """Bring a shard's state up to date, in place."""
