"""The keys that a shard remembers."""

from collections import OrderedDict
from collections.abc import Sequence

from headrace.stream.batch import Batch
from headrace.stream.health import LATELY
from headrace.stream.stateful import Stateful


class Keys(Stateful):
    """`known` has the serial of each key's first event, the idlest key first.

    `partitions` has the partition of each key's latest event.
    `crowded` counts events down from the last eviction, for as long as the next may take to come.
    """

    kept = ("known", "partitions", "evicted", "crowded")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.known: OrderedDict[str, int] = OrderedDict()
        self.partitions: dict[str, int] = {}
        self.evicted = self.crowded = 0

    def __contains__(self, key: object) -> bool:
        return key in self.known

    def knew(self, key: str, serial: int) -> bool:
        """Whether the key had come before the event with this serial."""
        return self.known.get(key, serial) < serial

    def crowds(self, keys: Sequence[str], first: int) -> list[int]:
        """For each event, how many keys had come before it.

        The events are the latest, or the next, and their serials count up from `first`.
        """
        count, crowds = len(self.known) - sum(self.known.get(k, -1) >= first for k in {*keys}), []
        for serial, key in enumerate(keys, first):
            crowds.append(count)
            count += not self.knew(key, serial)
        return crowds

    def room(self, batch: Batch) -> int:
        """How many rows there are up to the event whose key is one too many, or else in all."""
        free, new = self.limit - len(self.known), set()
        for row, key in enumerate(batch.keys if len(batch) > free else ()):
            if key not in self.known and batch.roles[row] == "events":
                new.add(key)
                if len(new) > free:
                    return row + 1
        return len(batch)

    def touch(self, keys: Sequence[str], partitions: Sequence[int], first: int) -> None:
        """Note the keys of events whose serials count up from `first`."""
        self.crowded = max(self.crowded - len(keys), 0)
        self.partitions.update(zip(keys, partitions))  # noqa: B905
        known, renew = self.known, self.known.move_to_end
        for serial, key in enumerate(keys, first):
            if key in known:
                renew(key)
            else:
                known[key] = serial

    def evict(self) -> bool:
        """Past the limit, the idlest hundredth leaves at once, since leaving takes a search."""
        if len(self.known) <= self.limit:
            return False
        while len(self.known) > self.limit - self.limit // 100:
            del self.partitions[self.known.popitem(last=False)[0]]
            self.evicted += 1
        self.crowded = LATELY + self.limit // 10
        return True

    def problems(self) -> list[str]:
        advice = "the idlest lose their history and last labels; raise limits.keys"
        return [f"there are more than {self.limit:,} keys, so {advice}"] if self.crowded else []

    def adopt(self, other: "Keys") -> None:
        self.known = OrderedDict.fromkeys(other.known, -1)
        self.partitions = other.partitions | {
            key: partition for key, partition in self.partitions.items() if key in other
        }

    def keep(self, keys: Sequence[str]) -> None:
        self.known = OrderedDict((key, self.known[key]) for key in keys)
        self.partitions = {key: self.partitions[key] for key in keys}

    def absorb(self, other: "Keys") -> None:
        self.known.update(dict.fromkeys(other.known, -1))
        self.partitions |= other.partitions
