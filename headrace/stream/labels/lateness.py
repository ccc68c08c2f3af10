"""Which labels come too late to be learned, and the wait that would do for them."""

import math
from collections import OrderedDict
from typing import Any, TypeAlias

from headrace.stream.labels.outcomes import RECENT
from headrace.stream.pipeline.base import SECONDS
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Target
from headrace.stream.stateful import Stateful

# The delay that is noted for a label that was not late, and for one whose event is not known.
IN_TIME, UNKNOWN = -math.inf, math.inf
# So many late labels are a problem if they are this share. A wrong label does more harm than none.
FEWEST, SHARE, SHARE_OF_DEFAULTED = 3, 0.1, 0.01
# The wait that is advised would do for this share of the late labels, with a margin.
COVERED, MARGIN = 0.95, 1.1

Group: TypeAlias = tuple[str, Target | None]


class Lateness(Stateful):
    """`delays` has those of the latest labels, by task and class, and then by the label's number.

    Each class is judged apart, since the few labels that come late may be all of a rare class.
    """

    kept = ("delays", "wait")

    def __init__(self, pipeline: Pipeline, wait: float) -> None:
        self._defaults, self.wait = pipeline.default_labels, wait
        self._classified = {n for n, t in pipeline.tasks.items() if t.family == "classification"}
        self.delays: dict[Group, OrderedDict[int, float]] = {}

    def note(self, number: int, targets: dict[str, Target], delay: float) -> None:
        """A label that only confirms the default is no loss, however late."""
        for task, target in targets.items():
            if target != self._defaults.get(task):
                group = task, target if task in self._classified else None
                delays = self.delays.get(group) or self.delays.setdefault(group, OrderedDict())
                delays[number] = delay
                if len(delays) > RECENT:
                    delays.popitem(last=False)

    def problems(self) -> list[str]:
        """One sentence, for the group that is worst off."""
        found = []
        for (task, class_), delays in self.delays.items():
            late = sorted(delay for delay in delays.values() if delay != IN_TIME)
            least = SHARE_OF_DEFAULTED if task in self._defaults else SHARE
            if len(late) >= max(FEWEST, least * len(delays)):
                which = f"labels of {task!r}" + f" that are {class_!r}" * (class_ is not None)
                counted = f"{len(late):,} of the last {len(delays):,} {which}"
                found.append((len(late) / len(delays) / least, counted + self._cause(task, late)))
        return [max(found)[1]] if found else []

    def resume(self, state: dict[str, Any], tasks: list[str]) -> None:
        """What was late under another wait says nothing of this one."""
        if state["wait"] == self.wait:
            self.delays = {group: d for group, d in state["delays"].items() if group[0] in tasks}

    def _cause(self, task: str, late: list[float]) -> str:
        default = self._defaults.get(task)
        harm = f", so {default!r} was learned in their place" * (default is not None)
        if (delay := late[int(COVERED * len(late))]) == UNKNOWN:
            return (
                " have found no prediction. If their ids and keys are right, they came long after "
                f"it had expired{harm}; raise labels.wait"
            )
        wait = _rounded_up(MARGIN * max(delay, self.wait))
        return f' came after their predictions had expired{harm}; raise labels.wait to "{wait}"'


def _rounded_up(seconds: float) -> str:
    """
    >>> [_rounded_up(each) for each in (0.2, 5000, 86_400, 800_000)]
    ['1s', '84m', '25h', '10d']
    """
    unit = next((unit for unit in "dhm" if seconds >= 2 * SECONDS[unit]), "s")
    return f"{seconds // SECONDS[unit] + 1:.0f}{unit}"
