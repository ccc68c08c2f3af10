"""Records that hold a list of events each, as Telegraf's batch format writes them."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from headrace.stream.errors import InputError
from headrace.stream.events.paths import ABSENT, find, leaves
from headrace.stream.events.payload import parse
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable

INSPECTED = 20


def refusing_batches(records: Iterable[Record], targets: Collection[str]) -> Iterator[Record]:
    """Read as one event, a batch would lose all of its items but one."""
    records, limits = iter(records), Limits()
    for record in islice(records, INSPECTED):
        with suppress(Unusable):
            row = parse(record.value, limits)
            names = "\n".join(name for name, _ in leaves(row, limits.nesting))
            for target in targets:
                if find(row, target) is ABSENT:
                    pattern = rf"^(.+)\.\d+\.{re.escape(target)}$"
                else:
                    # Items without a time of their own, such as a meter's phases, are one event.
                    parent = re.escape(re.split(r"\.\d+\.", target)[0])
                    pattern = rf"^({parent})\.1\.(?:time|timestamp|ts)$"
                if batch := re.search(pattern, names, re.MULTILINE):
                    raise InputError(
                        f"the record at offset {record.offset} is a batch: each item of "
                        f"{batch[1]!r} is an event, and a record must be one. Write one item to a "
                        f"record, as `jq -c '.{batch[1]}[]'` does, or Telegraf's "
                        "use_batch_format = false"
                    )
        yield record
    yield from records
