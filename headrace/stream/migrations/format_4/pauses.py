"""In format 4, the pauses of a source or a pivot's field were those of all keys together."""

import math
from typing import Any


def keep_pauses_by_key(state: dict[str, Any]) -> None:
    for name, part in state["assembly"].items():
        if name == "fill":
            part["pauses"] = {field: _by_key(each) for field, each in part["pauses"].items()}
        elif name.startswith("source "):
            part["coverage"]["pauses"] = _by_key(part["coverage"]["pauses"])


def _by_key(old: dict[str, Any]) -> dict[str, Any]:
    sender = [old["latest"], old["count"], old["longest"], old["longest"]]
    return {"senders": {"": sender}, "overdue": {}, "now": -math.inf}
