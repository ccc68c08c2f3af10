"""Recordings of version 1, when each partition was a shard."""

from typing import Any

import msgspec

_Entry = tuple[str, int, int, bytes | None, int | None, bytes | None]


def entries(block: bytes) -> list[Any]:
    """No shard was given another's labels, so each counts as the only one."""
    return [
        (*entry, entry[1], 1, None, None)
        for entry in msgspec.msgpack.decode(block, type=list[_Entry])
    ]
