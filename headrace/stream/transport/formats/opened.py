"""What a format's reader is given."""

import os
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from io import BufferedReader


@dataclass
class Opened:
    """`stream` is `raw` decompressed. `expected` names the fields that the caller looks for.

    `texts` are those that it reads as text, and `columns` names a table that has no header.
    """

    name: str
    stream: BufferedReader
    raw: BufferedReader
    expected: Set[str]
    texts: Set[str] = frozenset()
    columns: Sequence[str] = ()
    # Set by a reader: what it skipped or changed, and the text around a table's header.
    notes: list[str] = field(default_factory=list)
    remarks: str = ""
    # Set by a reader that does not go through its file from start to end.
    share_read: float | None = None

    def progress(self) -> float | None:
        if self.share_read is not None:
            return self.share_read
        try:
            return min(1.0, self.raw.tell() / os.fstat(self.raw.fileno()).st_size)
        except (OSError, ValueError, ZeroDivisionError):
            return None

    def as_expected(self, names: Sequence[str]) -> list[str]:
        """Column names, respelled where only letter case sets one apart from an expected name."""
        absent = {name.casefold(): name for name in sorted(self.expected - set(names))}
        return [
            name if name in self.expected else absent.pop(name.casefold(), name) for name in names
        ]
