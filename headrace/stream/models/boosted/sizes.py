"""How large each key's labels are, so that keys of any size can share a model."""

from collections.abc import Container, Sequence

from headrace.stream.columns import Floats, floats
from headrace.stream.stateful import Stateful

MEMORY = 2000
# No label counts for more than this many of its key's usual ones.
WILD = 30.0
# After so many labels in a row that are this much smaller, a size was a glitch or has passed.
PATIENCE, SMALLER = 10, 100.0


class Sizes(Stateful):
    """A fading mean of each key's absolute labels. Zeros say nothing of size, and are left out."""

    kept = ("means",)

    def __init__(self) -> None:
        self.means: dict[str, tuple[float, int, int]] = {}

    def run(self, keys: Sequence[str], y: Floats) -> Floats:
        """Each row's size, from the labels before it. It is 0 until the key has shown one."""
        means, found = self.means, []
        for key, label in zip(keys, abs(y).tolist(), strict=True):
            size, count, small = means.get(key, (0.0, 0, 0))
            found.append(size)
            if label > 0:
                small = small + 1 if SMALLER * label < size else 0
                count = 1 if small == PATIENCE else min(count + 1, MEMORY)
                size = label if count == 1 else size + (min(label, WILD * size) - size) / count
                means[key] = size, count, small
        return floats(found)

    def retain(self, keys: Container[str]) -> None:
        self.means = {key: each for key, each in self.means.items() if key in keys}

    def absorb(self, other: "Sizes") -> None:
        self.means |= other.means
