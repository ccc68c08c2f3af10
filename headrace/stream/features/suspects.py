"""Telling one device's fault from a change in the stream."""

import copy
import math
from collections.abc import Collection, Container
from typing import Self

from headrace.stream.health import LATELY
from headrace.stream.stateful import Stateful

# In place of a count of changes: the key's wild values are believed as soon as they change again.
EXCUSED = -1
# So many faulty values make a problem.
REPORTED = 5
ADVICE = (
    "mend the device, or list the value in input.missing; if it is true, list the key in "
    "input.believe"
)


class Suspects(Stateful):
    """The keys whose wild values of one field are taken for a fault, since few others have any.

    A `number` counts the field's values or the events, and `keys` is how many have come before.
    `faulty` has for each key that is faulty now its latest number and value, and how many faulty
    values it has had in a row; the idlest key is first. `changes` has how often each key's faulty
    values changed. `recent` has the last few faulty values, each after its number and its key.
    """

    kept = ("changes", "faulty", "recent")

    def __init__(self, believed: Container[str]) -> None:
        self._believed = believed
        self.changes: dict[str, int] = {}
        self.faulty: dict[str, tuple[int, float, int]] = {}
        self.recent: list[tuple[int, str, float]] = []

    def blames(self, key: str, value: float, number: int, keys: int, new: bool) -> bool:
        """Whether this wild value is the key's own fault.

        A `new` key may just be larger than the rest, so it is doubted only while its value stays
        the same, and only if no other key is, or another has lately given that very value.
        """
        while self.faulty:
            idlest = next(iter(self.faulty))
            if _is_recent(self.faulty[idlest][0], number, keys):
                break
            del self.faulty[idlest]
        others = len(self.faulty) - (key in self.faulty)
        alike = {each for _, each, given in self.recent if given == value}
        stuck = key in alike or (key in self.faulty and self.faulty[key][1] == value)
        few = others < (min(keys, 1) if new and not alike else keys // 2)
        doubted = stuck or self.changes.get(key) != EXCUSED
        return few and doubted and key not in self._believed

    def add(self, key: str, value: float, number: int, keys: int, untried: bool) -> int:
        """Note a faulty value. Gives how many of them the key has had in a row.

        An `untried` key has no record of sound values to go by, so it is believed once they change.
        """
        _, last, streak = self.faulty.pop(key, (0, math.nan, 0))
        if untried:
            self.changes[key] = EXCUSED
        elif value != last and (changes := self.changes.get(key, 0)) != EXCUSED:
            self.changes[key] = changes + 1
            if (changes + 1) % REPORTED == 0 and self._are_many(keys):
                self.changes[key] = EXCUSED
        self.faulty[key] = number, value, streak + 1
        self.recent = [*self.recent[1 - REPORTED :], (number, key, value)]
        return streak + 1

    def clear(self, key: str) -> None:
        self.faulty.pop(key, None)

    def watches(self, key: str, number: int, keys: int) -> bool:
        """Whether the key's values widen no range, lest garbage that lands near lead it away."""
        erratic = self.changes.get(key, 0) > 1 and key not in self._believed
        return erratic and key in self._lately(number, keys)

    def concern(self, present: Collection[str], number: int, keys: int) -> bool:
        """Whether any of these keys is faulty, or has lately been."""
        doubted = self.faulty.keys(), self._lately(number, keys)
        return any(each and not each.isdisjoint(present) for each in doubted)

    def example(self, number: int, keys: int) -> tuple[str, float] | None:
        """The latest key and value, if faulty values have lately been many enough to report."""
        many = len(self.recent) == REPORTED and _is_recent(self.recent[0][0], number, keys)
        return self.recent[-1][1:] if many and self.recent[-1][1] not in self._believed else None

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork.changes, fork.faulty = dict(self.changes), dict(self.faulty)
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.changes = {key: count for key, count in self.changes.items() if key in keys}
        self.faulty = {key: each for key, each in self.faulty.items() if key in keys}

    def _lately(self, number: int, keys: int) -> set[str]:
        return {key for then, key, _ in self.recent if _is_recent(then, number, keys)}

    def _are_many(self, keys: int) -> bool:
        """Whether wild values that change are common among the keys, as when heaters switch on."""
        changing = sum(each >= REPORTED for each in self.changes.values())
        return changing > min(keys // 2, max(keys // 10, 2))


def _is_recent(then: int, now: int, keys: int) -> bool:
    return 0 <= now - then < LATELY + 10 * keys
