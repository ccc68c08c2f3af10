"""`limits.nesting`, for values that are decoded already."""

from typing import Any

from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Unusable


def deeper(value: Any, levels: int) -> bool:
    """
    >>> deeper({"a": [1]}, 2), deeper({"a": [[]]}, 2)
    (False, True)
    """
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(deeper(each, levels - 1) for each in inner)


def too_deep(limits: Limits) -> Unusable:
    return Unusable("nesting", f"the record nests deeper than limits.nesting, {limits.nesting}")
