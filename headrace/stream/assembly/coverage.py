"""Whether events find values in a source, and if not, why."""

from collections import Counter, deque
from collections.abc import Mapping
from itertools import islice
from typing import Any

import msgspec

from headrace.stream.assembly.pauses import ALL, Pauses, for_keys
from headrace.stream.assembly.versions import ALWAYS, Version, Versions
from headrace.stream.batch import Update
from headrace.stream.errors import nearest
from headrace.stream.events.paths import leaves
from headrace.stream.health import LATELY
from headrace.stream.pipeline.inputs import Source
from headrace.stream.stateful import Stateful

RECENT, FEWEST = 200, 20
MATCHED, UNKNOWN, STALE, EARLY, THINNED = range(5)


class Coverage(Stateful):
    """`outcomes` are those of the latest events, and `example` the last key that found nothing.

    `filled` has the fields that some record has had a value for, and `names` the first record's.
    """

    kept = ("records", "matched", "outcomes", "example", "filled", "names", "pauses")

    def __init__(self, name: str, spec: Source, fields: list[str], keys: int) -> None:
        self._name, self._spec, self._fields = name, spec, fields
        self.records = self.matched = 0
        self.outcomes: deque[int] = deque(maxlen=LATELY)
        self.example: str | None = None
        self.filled: set[str] = set()
        self.names: list[str] = []
        self.pauses = Pauses(keys)

    def record(self, update: Update, fields: Mapping[str, Any]) -> None:
        self.records += 1
        if not self.names:
            self.names = [name for name, _ in leaves(fields, 4)][:100]
        if update.values and not self.filled.issuperset(self._fields):
            values = zip(self._fields, msgspec.msgpack.decode(update.values), strict=True)
            self.filled.update(n for n, value in values if value is not None and value == value)
        if update.values is None:
            self.pauses.forget(update.key)
        self.pauses.record(update.key, update.known)

    def event(
        self,
        key: str | None,
        time: float | None,
        found: Version | None,
        ahead: float,
        versions: Versions,
    ) -> None:
        self.pauses.event(key, time)
        if found:
            self.matched += 1
            if self._spec.max_age:
                self.pauses.overdue.pop(key or ALL, None)
            stale = ALL in self.pauses.overdue and not self._spec.max_age
            # The limit may have taken a later record, unless this is the key's last.
            thinned = versions.lost and versions.needed > ALWAYS
            doubtful = thinned and found is not versions.series[key or ""][-1]
            self.outcomes.append(STALE if stale else THINNED if doubtful else MATCHED)
        elif key is None or key not in versions.series:
            self.outcomes.append(UNKNOWN)
            self.example = key
        else:
            older = time is not None and versions.find(key, time + ahead, time)
            self.outcomes.append(STALE if older else EARLY)

    def forget(self, fields: list[str]) -> None:
        """No stored record has these fields."""
        self.filled.difference_update(fields)

    def is_missing(self) -> bool:
        """Whether any event has lately found nothing, or perhaps not the right record."""
        return self.outcomes.count(MATCHED) < len(self.outcomes)

    def lacks_keys(self) -> bool:
        """Whether many recent events have found no record of their key at all."""
        return self._recent()[UNKNOWN] >= FEWEST

    def absent(self, patience: int = 1) -> list[str]:
        """What shows that the pipeline does not fit the source, after so many events."""
        name = self._name
        if len(self.outcomes) < patience or not self._fields:
            return []
        if not self.records:
            return [f"the source {name!r} has had no usable record; check its topic, or --source"]
        if not self.matched:
            return [f"no event has found a record of the source {name!r}: {self._cause()}"]
        return [
            f"the feature '{name}.{field}' is in none of the source's records so far"
            + nearest(field, set(self.names) - set(self._fields))
            for field in self._fields
            if field not in self.filled
        ]

    def problems(self) -> list[str]:
        recent = self._recent()
        if found := self.absent(FEWEST):
            return found
        if recent[UNKNOWN] + recent[EARLY] == RECENT:
            return [
                f"events no longer find the records of the source {self._name!r}: {self._cause()}"
            ]
        stopped = self.pauses.stopped()
        if recent[STALE] < FEWEST and not {*stopped} - {ALL}:
            return []
        whose = for_keys(stopped) if stopped else ""
        effect = "no record within max_age" if self._spec.max_age else "only records from long ago"
        return [
            f"the source {self._name!r} is stale{whose}: recent events have found {effect}; check "
            "what writes it"
        ]

    def _recent(self) -> Counter[int]:
        return Counter(islice(reversed(self.outcomes), RECENT))

    def _cause(self) -> str:
        [(outcome, _)] = self._recent().most_common(1)
        if outcome == STALE:
            return "its records are older than max_age; check what writes it, and its time"
        if outcome == EARLY:
            return "its records are later than the events; check its time and timezone"
        if not self._spec.on:
            return "its records were deleted"
        if self.example is None:
            return f"events have no {self._spec.on!r}"
        return f"it has none whose {self._spec.on!r} is like theirs, such as {self.example!r}"
