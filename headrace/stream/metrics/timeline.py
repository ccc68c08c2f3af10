"""Each model's loss along the stream, in bounded size."""

from collections.abc import Sequence

import numpy as np

from headrace.stream.metrics.arrays import Array, Arrays, add_at, join
from headrace.stream.stateful import Stateful

BUCKETS = 256
SLIDE = 32


class Timeline(Stateful):
    """Buckets of `stride` rows. When they run out, pairs merge, or with `slides` the oldest go."""

    kept = ("stride", "dropped", "rows", "times", "sums")

    def __init__(self, models: int, stride: int, slides: bool) -> None:
        self.stride = stride
        self.slides = slides
        self.dropped = 0
        self.rows = 0
        self.times = np.full(BUCKETS, np.nan)
        self.sums = np.zeros((models, 2, BUCKETS))

    def extend(self, times: Array, losses: Array) -> None:
        """Add rows; a loss is NaN where a model abstained."""
        terms = np.array([np.fmax(losses, 0), losses == losses])
        starts = np.arange(0, self.sums.size, BUCKETS).reshape(-1, 2, 1).swapaxes(0, 1).copy()
        while len(times):
            if self.rows == BUCKETS * self.stride:
                self._make_room()
            count = min(len(times), BUCKETS * self.stride - self.rows)
            buckets = np.arange(self.rows, self.rows + count) // self.stride
            add_at(self.sums, (starts + buckets).ravel(), terms[..., :count].ravel())
            self.times[buckets] = times[:count]
            self.rows += count
            times, terms = times[count:], terms[..., count:]

    def _make_room(self) -> None:
        if self.slides:
            times, sums = self.times[SLIDE:], self.sums[..., SLIDE:]
            self.rows -= SLIDE * self.stride
            self.dropped += SLIDE * self.stride
        else:
            times, sums = self.times[1::2], self.sums[..., ::2] + self.sums[..., 1::2]
            self.stride *= 2
        self.times = np.append(times, np.full(BUCKETS - len(times), np.nan))
        self.sums = np.concatenate([sums, np.zeros_like(self.sums[..., len(times) :])], axis=-1)

    def buckets(self) -> Arrays:
        """The used buckets: the time and number of each one's last row, its size and its sums."""
        starts = np.arange(0, self.rows, self.stride)
        ends = np.minimum(starts + self.stride, self.rows)
        return {
            "times": self.times[: len(ends)],
            "ends": ends + self.dropped,
            "sizes": ends - starts,
            "sums": self.sums[..., : len(ends)],
        }


def pool(shards: Sequence[Arrays]) -> tuple[Array, Array, Array]:
    """Times, row numbers and each model's mean loss, for the buckets of several shards as one.

    They merge by time. If times do not follow the order of arrival, they are left out, and buckets
    merge by how far through its shard each is, so that every shard's newest come last.
    """
    shards = [shard for shard in shards if len(shard["ends"])] or shards[:1]
    buckets = join(shards)
    if len(shards) == 1:
        order = np.arange(len(buckets["ends"]))
    elif all((np.diff(shard["times"], prepend=-np.inf) >= 0).all() for shard in shards):
        order = np.lexsort((_progress(shards), buckets["times"]))
    else:
        order = np.argsort(_progress(shards), kind="stable")
        buckets["times"][:] = np.nan
    starts = np.arange(0, len(order), len(shards))
    lasts = np.minimum(starts + len(shards), len(order)) - 1
    dropped = sum(shard["ends"][:1].sum() - shard["sizes"][:1].sum() for shard in shards)
    sums = np.add.reduceat(buckets["sums"][..., order], starts, axis=-1)
    with np.errstate(invalid="ignore"):
        losses = sums[:, 0] / sums[:, 1]
    return buckets["times"][order][lasts], buckets["sizes"][order].cumsum()[lasts] + dropped, losses


def _progress(shards: Sequence[Arrays]) -> Array:
    """For each bucket, the share of its shard's rows that had come by its end."""
    return np.concatenate([shard["ends"] / shard["ends"][-1] for shard in shards])
