"""A snapshot of format 4 has not noted late labels, or ids that came round again."""

from typing import Any


def add_lateness(state: dict[str, Any]) -> None:
    state["pending"]["join"] |= {"lateness": {"delays": {}, "wait": 0.0}, "reused": 0}
