"""Whether what was learned under some settings still holds under others."""

from typing import Any

import msgspec

REMOVED = "it was removed"


def change(then: dict[str, Any], now: dict[str, Any] | None) -> str | None:
    """What differs, as the end of a sentence. Both are compared as JSON would give them back.

    >>> change({"k": 5, "p": 2}, {"k": 7, "p": 2}), change({}, None), change({}, {})
    ('its k changed', 'it was removed', None)
    """
    if now is None:
        return REMOVED
    old, new = (msgspec.json.decode(msgspec.json.encode(each)) for each in (then, now))
    changed = [key for key in old | new if old.get(key) != new.get(key)]
    return f"its {', '.join(changed)} changed" if changed else None
