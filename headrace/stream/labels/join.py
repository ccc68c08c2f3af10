"""Joining labels to their events by id, and counting every way in which that goes wrong."""

from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from headrace.stream.labels.clock import SPAN
from headrace.stream.records import Target
from headrace.stream.stateful import Stateful

OUTCOMES = (
    *("matched", "early", "duplicate", "late", "unmatched", "wrong_partition"),
    *("expired", "overflow", "repeated_id"),
)
# Records after which a held label whose key has never come is taken to be on the wrong partition.
SUSPICION = 100


class Waiting(Struct, gc=False):
    """An event whose `tasks` lack their labels.

    The clock lags behind the events. So an entry notes in `tick` how many events had come before
    it, and gets the time from which it waits, its `stamp`, when the clock has caught up.
    """

    serial: int
    key: str
    time: float | None
    tasks: list[str]
    tick: int = 0
    stamp: float | None = None


class Label(Struct, gc=False):
    """Targets by task. It is a `stray` once it has been counted as on the wrong partition."""

    key: str | None
    time: float | None
    targets: dict[str, Target]
    tick: int = 0
    stamp: float | None = None
    stray: bool = False


class Join(Stateful):
    """Events wait for their labels, and labels that come first are held, for `wait` each.

    `settled` remembers the ids that have left, to tell a second or a late label from an early one.
    """

    kept = ("settled", "suspects", "records", "ticks", "counts")

    def __init__(self, wait: float, limit: int) -> None:
        self.wait, self.limit = wait, limit
        self.waiting: OrderedDict[str, Waiting] = OrderedDict()
        self.held: OrderedDict[str, Label] = OrderedDict()
        self.settled: OrderedDict[str, str] = OrderedDict()
        self.suspects: deque[tuple[int, str]] = deque()
        self.records = self.ticks = 0
        self.counts = dict.fromkeys(OUTCOMES, 0)

    def expect(self, id_: str, event: Waiting) -> tuple[Label | None, list[Waiting]]:
        """Gives the event's label if that came first, and the events that make way for it."""
        left = []
        if earlier := self.waiting.pop(id_, None):
            self.counts["repeated_id"] += 1
            left.append(earlier)
        self.settled.pop(id_, None)
        if event.tasks:
            event.tick, self.waiting[id_] = self.ticks, event
            while len(self.waiting) > self.limit:
                left.append(self._give_up("overflow"))
        else:
            self._settle(id_, "duplicate")
        if early := self.held.pop(id_, None):
            self.counts["early"] += 1
            early.time = None
        return early, left

    def match(self, id_: str, label: Label, known: Callable[[str], bool]) -> Waiting | None:
        """The label's event, with the tasks that this label is the first to answer."""
        self._count_record(known)
        event = self.waiting.get(id_)
        if event is None:
            if outcome := self.settled.get(id_):
                self.counts[outcome] += 1
            else:
                self._hold(id_, label, known)
            return None
        if event.time is not None and label.time is not None:  # noqa: SIM102
            if label.time - event.time > self.wait:
                self.counts["late"] += 1
                return None
        given = [task for task in event.tasks if task in label.targets]
        self.counts["matched" if given else "duplicate"] += 1
        event.tasks = [task for task in event.tasks if task not in given]
        if not event.tasks:
            del self.waiting[id_]
            self._settle(id_, "duplicate")
        return replace(event, tasks=given)

    def tick(self, now: float | None, known: Callable[[str], bool]) -> list[Waiting]:
        """After each event: let go of what has waited too long. Gives the events that expire."""
        self._count_record(known)
        caught_up = self.ticks - SPAN // 2
        self.ticks += 1
        expired = []
        both: tuple[OrderedDict[str, Any], ...] = self.waiting, self.held
        for entries in both:
            for entry in reversed(entries.values()):
                if entry.tick < caught_up:
                    break
                if entry.tick == caught_up:
                    entry.stamp = now
        while now is not None and self._overdue(self.waiting, now):
            expired.append(self._give_up("expired"))
        while now is not None and self._overdue(self.held, now):
            self._drop_held()
        return expired

    def retain(self, tasks: Collection[str]) -> None:
        """Forget every other task."""
        for event in self.waiting.values():
            event.tasks = [task for task in event.tasks if task in tasks]
        for label in self.held.values():
            label.targets = {task: y for task, y in label.targets.items() if task in tasks}

    def problems(self) -> list[str]:
        if self.counts["wrong_partition"] < max(10, self.counts["matched"] / 10):
            return []
        return [
            "labels are coming on another partition than their events; give each label its "
            "event's key, and both producers the same partitioner"
        ]

    def state(self) -> dict[str, Any]:
        waiting = {id_: astuple(event) for id_, event in self.waiting.items()}
        held = {id_: astuple(label) for id_, label in self.held.items()}
        return super().state() | {"waiting": waiting, "held": held}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.waiting = OrderedDict((id_, Waiting(*each)) for id_, each in state["waiting"].items())
        self.held = OrderedDict((id_, Label(*each)) for id_, each in state["held"].items())

    def _overdue(self, entries: Mapping[str, Waiting | Label], now: float) -> bool:
        for entry in entries.values():
            if entry.stamp is not None and entry.stamp - now > self.wait:
                # The clock has jumped back, and this entry would block all those behind it.
                entry.stamp = now
            return entry.stamp is not None and now - entry.stamp > self.wait
        return False

    def _hold(self, id_: str, label: Label, known: Callable[[str], bool]) -> None:
        if first := self.held.get(id_):
            self.counts["duplicate"] += label.targets.keys() <= first.targets.keys()
            first.targets = label.targets | first.targets
            return
        label.tick, self.held[id_] = self.ticks, label
        if label.key is not None and not known(label.key):
            self.suspects.append((self.records + SUSPICION, id_))
        while len(self.held) > self.limit:
            self._drop_held()

    def _count_record(self, known: Callable[[str], bool]) -> None:
        self.records += 1
        while self.suspects and self.suspects[0][0] <= self.records:
            label = self.held.get(self.suspects.popleft()[1])
            if label and not label.stray and label.key is not None and not known(label.key):
                label.stray = True
                self.counts["wrong_partition"] += 1

    def _drop_held(self) -> None:
        _, label = self.held.popitem(last=False)
        self.counts["unmatched"] += not label.stray

    def _give_up(self, outcome: str) -> Waiting:
        id_, event = self.waiting.popitem(last=False)
        self.counts[outcome] += 1
        self._settle(id_, "late")
        return event

    def _settle(self, id_: str, outcome_of_a_further_label: str) -> None:
        self.settled[id_] = outcome_of_a_further_label
        while len(self.settled) > self.limit:
            self.settled.popitem(last=False)
