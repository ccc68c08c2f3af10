"""Options that take a time or an age."""

import time
from datetime import datetime

from headrace.stream.errors import UsageError


def moment_of(option: str, text: str) -> float:
    """In epoch seconds."""
    from headrace.stream.pipeline.base import seconds

    try:
        if not text[:4].isdecimal() or text[4:5] != "-":
            return max(0.0, time.time() - seconds(text))
        when = datetime.fromisoformat(text)
    except ValueError:
        when = None
    if when is None or when.tzinfo is None:
        raise UsageError(
            f"{option} is {text!r}; it must be an age such as 26h, or a time with its zone such as "
            "2024-05-01T06:00:00Z"
        )
    if not 0 <= when.timestamp() <= time.time():
        raise UsageError(f"{option} is {text}; it must lie between 1970 and now")
    return when.timestamp()
