"""Keeping a poll of kafka-python small, however much a fetch unpacks to."""

from typing import Any, Final

from kafka import Deserializer

from headrace.stream.transport.kafka.reader import POLL_BYTES

DROPPED: Final = object()
# More than an ordinary fetch has: if a poll leaves part of one behind, the next asks for less.
MOST_RECORDS = 100_000
MOST_BYTES = 4 * POLL_BYTES


class Allowance(Deserializer):  # type: ignore[misc]
    """Sees each key and value as it is unpacked, and gives `DROPPED` for those past `MOST_BYTES`.

    The client can only be told how many `records` to unpack, so that follows their size.
    """

    def __init__(self) -> None:
        self.records = MOST_RECORDS
        self._bytes, self._most_bytes = 0, float(MOST_BYTES)

    @property
    def exceeded(self) -> bool:
        return self._bytes > self._most_bytes

    def deserialize(self, topic: str, headers: list[Any], data: bytes | None) -> object:
        if headers:
            headers.clear()
        if data:
            self._bytes += len(data)
        return DROPPED if self._bytes > self._most_bytes else data

    def renew(self, kept: int) -> None:
        """End a poll, which kept so many records."""
        if kept:
            fitting = kept * POLL_BYTES // max(1, min(self._bytes, MOST_BYTES))
            self.records = max(1, min(fitting, 2 * self.records, MOST_RECORDS))
        elif self.exceeded:
            self.records = 1
        # A single record is always kept. Those before it in its batch are counted too.
        self._bytes, self._most_bytes = 0, MOST_BYTES if self.records > 1 else float("inf")
