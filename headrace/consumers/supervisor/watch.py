"""Seeing from outside a worker which user's model it is in, and judging whether that one failed.

Code that hangs may hold the interpreter's lock, and code that crashes takes every thread with it.
So a child writes each call to memory that it shares with its parent.
"""

import mmap
import os
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import BinaryIO

import msgspec

from headrace.stream.calls import Call

# One place is for the thread that learns. Requests take turns, so they can share the other.
LEARNING, REQUESTS = PLACES = 0, 4096
ROOM, LENGTH = 4096, 2
# Anyone may send these, but so does the kernel when a model takes all memory.
FROM_OUTSIDE = {signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT}
STRIKES = 3
# Longer between two looks, and the parent stood still itself, as in a paused container.
LONGEST_LOOK = 1.0


def shared_file() -> BinaryIO:
    """On Linux it needs no folder that can be written to."""
    if sys.platform == "linux":
        file: BinaryIO = os.fdopen(os.memfd_create("calls"), "r+b")
    else:
        file = tempfile.TemporaryFile()  # noqa: SIM115
    file.truncate(ROOM * len(PLACES))
    return file


class Watch:
    """The calls under way in one child, which has a `Watch` on the same file."""

    def __init__(self, descriptor: int) -> None:
        self._memory, self._counter = mmap.mmap(descriptor, 0), count()
        self._seen = dict.fromkeys(PLACES, (b"", 0.0))

    def observer(self, place: int) -> Callable[[Call | None], None]:
        """The length is written last, so a child that dies in between has no call."""
        memory, start = self._memory, place + LENGTH

        def observe(call: Call | None) -> None:
            memory[place:start] = bytes(LENGTH)
            if call:
                data = msgspec.msgpack.encode((next(self._counter), call))[: ROOM - LENGTH]
                memory[start : start + len(data)] = data
                memory[place:start] = len(data).to_bytes(LENGTH)

        return observe

    def look(self, seconds: float) -> tuple[Call | None, float]:
        """The longest call under way, and for how long. `seconds` have run since the last look."""
        for place, (before, lasted) in self._seen.items():
            start = place + LENGTH
            data = self._memory[start : start + int.from_bytes(self._memory[place:start])]
            same = data and data == before
            self._seen[place] = data, lasted + min(seconds, LONGEST_LOOK) if same else 0.0
        data, lasted = max(self._seen.values(), key=lambda each: (each[1], bool(each[0])))
        with suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(data, type=tuple[int, Call])[1], lasted
        return None, 0.0


class Strikes:
    """The calls during which children were killed."""

    def __init__(self) -> None:
        self._counts = Counter[Call]()

    def convict(self, call: Call, code: int) -> bool:
        """Whether the call, and not chance, ended a child with this exit code."""
        if -code not in FROM_OUTSIDE:
            return True
        # A request is not made again by a restart, and one saving is like any other.
        self._counts[call] += call.phase != "request" and call.key is not None
        if self._counts[call] < STRIKES:
            return False
        del self._counts[call]
        return True
