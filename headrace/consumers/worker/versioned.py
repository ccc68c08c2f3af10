"""The version of journal entries and manifests, and reading one of any version."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from headrace.stream.errors import StateError
from headrace.stream.records import Record
from headrace.stream.transport.kafka.interface import Partition

log = logging.getLogger(__name__)

T = TypeVar("T")
FORMAT = 2


def parse(
    record: Record, where: Partition, kind: type[T], migrate: Callable[[Any, int], Any]
) -> T | None:
    """What the record holds, or None if it is damaged. Callers notice what that leaves out."""
    try:
        data = msgspec.json.decode(record.value if isinstance(record.value, bytes) else b"")
        if data["format"] > FORMAT:
            raise StateError(
                f"offset {record.offset} of {where} has format {data['format']}, and this headrace "
                f"reads up to {FORMAT}; upgrade it"
            )
        return msgspec.convert(migrate(data, where.number), kind)
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, RecursionError) as error:
        log.warning("passing over offset %d of %s: %r", record.offset, where, error)
        return None
