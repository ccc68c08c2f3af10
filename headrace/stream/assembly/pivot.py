"""Holding a pivot's event back until the readings of its own time have come."""

from collections import OrderedDict, deque
from collections.abc import Container
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from headrace.stream.assembly.held import Held
from headrace.stream.batch import Batch
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import own_fields
from headrace.stream.stateful import Stateful

# A field that has come after a target of the same time is awaited for so many events.
REMEMBERED = 1000
# During the first events, fields that share a time show that any of them may come late.
FIRST = 100
MOST_HELD = 10_000


class Moment(Struct, gc=False):
    """A key's latest time, the fields that have reported for it, and the number of its event.

    `since` is how many events had been made when the key came to this time.
    """

    time: float
    names: list[str]
    since: int
    event: int | None = None


class Pivot(Stateful):
    """Events leave in the order of their targets, each when its row is whole or its time is over.

    Events are numbered: `made` so far, of which those from `left` on are held. Those before `over`
    need wait no longer. `awaited` has for each field the number of events until which it is.
    """

    kept = ("made", "left", "over", "awaited", "held")

    def __init__(self, pipeline: Pipeline) -> None:
        self._limit = pipeline.limits.keys
        targets = pipeline.triggers
        own = own_fields(pipeline)
        self._names, self._targets = list(dict.fromkeys([*own, *targets])), set(targets)
        self.made = self.left = self.over = 0
        self.awaited = dict.fromkeys(self._names, 1)
        self.moments: OrderedDict[str, Moment] = OrderedDict()
        self.held = Held()

    def run(self, batch: Batch) -> Batch:
        """The rows, with each event where it leaves. Targets of one time make one event."""
        count = len(self.held)
        batch = self.held.before(batch)
        queue, order = deque(range(count)), []
        for row in range(count, len(batch)):
            role = batch.roles[row]
            if role in ("events", "reading") and self._makes_event(batch, row, queue):
                # Only the names are of further use, and unlike the values they are plain data.
                batch.fields[row] = dict.fromkeys(map(str, batch.fields[row]))
                queue.append(row)
            else:
                order.append(row)
            if role == "end":
                self.over = self.made
            elif (command := batch.commands[row]) and command.action == "flush":
                self.over = max(self.over, min(command.before, self.made))
            while queue and (len(queue) > MOST_HELD or self._may_leave(batch.keys[queue[0]])):
                order.append(queue.popleft())
                self.left += 1
        self.held.keep(batch.ordered(list(queue)))
        return batch.ordered(order)

    def retain(self, keys: Container[str]) -> None:
        self.moments = OrderedDict((k, each) for k, each in self.moments.items() if k in keys)
        self._renumber(self.held.retain(keys))

    def absorb(self, other: "Pivot") -> None:
        self.held.absorb(other.held)
        self.moments.update((k, Moment(m.time, m.names, 0)) for k, m in other.moments.items())
        self._renumber(len(self.held))

    def state(self) -> dict[str, Any]:
        return super().state() | {"moments": {k: astuple(m) for k, m in self.moments.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.awaited = {name: self.awaited.get(name, self.made + 1) for name in self._names}
        self.moments = OrderedDict((key, Moment(*m)) for key, m in state["moments"].items())

    def _renumber(self, held: int) -> None:
        """After a reshard, the events that are held leave with the next record."""
        self.left, self.over = self.made, self.made + held
        self.made += held

    def _makes_event(self, batch: Batch, row: int, queue: deque[int]) -> bool:
        is_event, time = batch.roles[row] == "events", batch.times[row]
        moment = None if time is None else self._moment(batch.keys[row], time)
        if moment is None:
            self.made += is_event
            return is_event
        names = [name for name in self._names if name in batch.fields[row]]
        fresh = [name for name in names if name not in moment.names]
        if moment.names and fresh and (is_event or moment.event is not None) and self.made < FIRST:
            self.awaited = {name: max(until, FIRST) for name, until in self.awaited.items()}
        moment.names += fresh
        if moment.event is not None:
            self.awaited |= dict.fromkeys(fresh, self.made + REMEMBERED)
            if is_event and moment.event >= self.left and not self._targets.isdisjoint(fresh):
                _give_targets(batch, row, queue[moment.event - self.left])
                return False
        if is_event:
            moment.event, self.made = self.made, self.made + 1
        return is_event

    def _moment(self, key: str, time: float) -> Moment:
        moment = self.moments.get(key)
        if not moment or moment.time != time:
            # A whole step of any key's clock has passed since those events, whatever it shows.
            self.over = max(self.over, moment.since if moment else 0)
            moment = self.moments[key] = Moment(time, [], self.made)
            self.moments.move_to_end(key)
            if len(self.moments) > self._limit:
                self.moments.popitem(last=False)
        return moment

    def _may_leave(self, key: str) -> bool:
        moment = self.moments.get(key)
        if self.left < self.over or not moment or moment.event != self.left:
            return True
        return all(until <= self.left or n in moment.names for n, until in self.awaited.items())


def _give_targets(batch: Batch, row: int, event: int) -> None:
    """The row's targets go to the event, and it stays as a reading."""
    batch.roles[row] = "reading"
    for column in batch.targets.values():
        if column[event] is None:
            column[event] = column[row]
