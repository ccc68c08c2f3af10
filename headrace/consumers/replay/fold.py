"""A replay: folding records into shards."""

import itertools
import logging
import re
from collections.abc import Generator, Iterable

from headrace.consumers.processes import START_METHOD
from headrace.consumers.replay.batches import batches, ended, in_order_of
from headrace.consumers.replay.delay import Postponer
from headrace.consumers.replay.lanes import Folded, spread
from headrace.consumers.replay.shards import Shards
from headrace.stream.records import Record

log = logging.getLogger(__name__)

# With fewer batches left, a file is done before child processes would have paid for their start.
BATCHES_FOR_LANES = 6 if START_METHOD == "fork" else 63


def fold(
    shards: Shards, records: Iterable[Record], jobs: int = 1, predictions: bool = True
) -> Generator[Folded, None, None]:
    """Apply the records, and yield each batch of them with its outputs, in the same order.

    Up to `jobs` processes share the shards, with the same results. `predictions=False` says
    that only the rejections and alerts will be looked at.
    """
    records = ended(shards.routed(records), shards.pipeline)
    if shards.delay:
        records = Postponer(shards.pipeline, shards.delay).all(records)
    remaining, warned = batches(records), set[str]()
    while batch := next(remaining, None):
        warn_of_problems(shards, warned)
        if jobs > 1 and len(shards.by_partition) > 1:
            ahead = list(itertools.islice(remaining, BATCHES_FOR_LANES))
            if len(ahead) == BATCHES_FOR_LANES:
                rest = itertools.chain([batch], ahead, remaining)
                yield from spread(shards, rest, jobs, predictions)
                return
            remaining, jobs = iter(ahead), 1
        yield batch, in_order_of(batch, shards.apply(batch))


def warn_of_problems(shards: Shards, warned: set[str]) -> None:
    """Log those that are not yet among the `warned`, whatever figures they give now."""
    for problem in (each for shard in shards.in_order() for each in shard.problems()):
        if (kind := re.sub(r"[-+]?\d[\d.,e+-]*", "", problem)) not in warned:
            warned.add(kind)
            log.warning("%s", problem)
