"""A shard's time, which only its events move."""

from collections import deque
from collections.abc import Iterable

from headrace.stream.stateful import Stateful

SPAN = 5


class Clock(Stateful):
    """The median of the latest five event times: a wild time or two cannot move it."""

    kept = ("times",)

    def __init__(self) -> None:
        self.times: deque[float] = deque(maxlen=SPAN)

    def advance(self, times: Iterable[float | None]) -> None:
        self.times += [time for time in times if time is not None]

    @property
    def now(self) -> float | None:
        times = self.times
        return sorted([*times, *[times[0]] * (SPAN - len(times))])[SPAN // 2] if times else None
