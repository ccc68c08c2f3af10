"""What recent labels are worth in a sample, when they come at once and when they come late."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from headrace.stream.pipeline.base import seconds
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.infer.column import Floats
from headrace.stream.pipeline.infer.defaults import RARE
from headrace.stream.pipeline.infer.target import Target

DELAYS = ("1m", "1h", "1d", "3d")
COUNTS = ("10", "100")


class Lateness:
    """Repeats the latest label that has arrived for each row's group, such as its key."""

    def __init__(self, target: Target, groups: Sequence[Hashable], times: Floats) -> None:
        self.target = target
        codes = pd.factorize(np.array(groups, object), use_na_sentinel=False)[0]
        table = pd.DataFrame({"group": codes, "time": times, "y": target.labels})
        table = table.sort_values("time", kind="stable").assign(row=np.arange(len(table)))
        self.table = table.dropna(subset="y")

    def pairs(self, delay: Delay | None, shuffled: bool = False) -> tuple[Floats, Floats]:
        """Each label that follows another of its group, and the latest that was known by then."""
        clock, wait = ("time", delay.seconds) if delay and delay.seconds else ("row", 0)
        table = self.table.dropna(subset=clock)
        if shuffled:
            table = table.assign(y=np.random.default_rng(0).permutation(table["y"]))
        arrived = table.assign(**{clock: table[clock] + (wait or (delay.events if delay else 0))})
        joined = pd.merge_asof(table, arrived, on=clock, by="group", allow_exact_matches=False)
        joined = joined.dropna(subset="y_y")
        return joined["y_x"].to_numpy(), joined["y_y"].to_numpy()

    def persistence(self, delay: Delay | None) -> float:
        """1 if a label tells those that come so much later, and about 0 if it says nothing."""
        loss, by_chance = (self._loss(*self.pairs(delay, each)) for each in (False, True))
        return 1 - loss / by_chance if by_chance else 0.0

    def worth(self, delay: Delay | None) -> str:
        """The score of repeating labels, if the sample can tell it."""
        y, last = self.pairs(delay)
        if not len(y):
            return ""
        shares = self.table["y"].value_counts(normalize=True)
        if self.target.kind == "classification" and len(shares) == 2 and shares.min() < RARE:
            rare = shares.idxmin()
            hits, named = np.sum((y == rare) & (last == rare)), np.sum([y == rare, last == rare])
            return f"an F1 of {2 * hits / max(named, 1):.2f}"
        if self.target.kind == "regression":
            return f"an MAE of {self._loss(y, last):.4g}"
        return f"an accuracy of {1 - self._loss(y, last):.3f}"

    def telling_delays(self) -> Sequence[str]:
        """The two longest usual delays that the sample can show."""
        times = self.table["time"].dropna()
        span = times.quantile(0.99) - times.quantile(0.01)
        step = times.diff().median()
        shown = [each for each in DELAYS if step < seconds(each) < span / 4]
        return shown[-2:] or COUNTS

    def spread_grows(self) -> bool:
        """Whether labels are counts, or other amounts that move further when they are high."""
        y, last = self.pairs(None)
        if len(y) < 30 or self.table["y"].min() < 0:
            return False
        if self.target.column.is_whole:
            return True
        groups = self.table["group"][self.table.duplicated("group")].to_numpy()
        moves = pd.DataFrame({"level": y + last, "step": abs(y - last)})
        ranks = moves.groupby(groups).rank(pct=True)
        return bool(ranks.nunique().min() > 1 and ranks["level"].corr(ranks["step"]) > 0.1)

    def sizes_differ(self) -> bool:
        """Whether the labels of one group move ten times as far as those of another."""
        steps = self.table.groupby("group")["y"].diff().abs()
        moves = steps[steps > 0].groupby(self.table["group"])
        sizes = moves.median()[moves.size() >= 10]
        return bool(sizes.max() > 10 * sizes.min())

    def _loss(self, y: Floats, last: Floats) -> float:
        losses = abs(y - last) if self.target.kind == "regression" else y != last
        return float(losses.mean()) if len(y) else 0.0
