"""In format 4, no step or detector could be suspended."""

from typing import Any


def add_suspensions(state: dict[str, Any]) -> None:
    state["suspensions"] = {"reasons": {}}
