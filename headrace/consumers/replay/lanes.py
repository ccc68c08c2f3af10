"""Shards spread over child processes. A lane is one process, which keeps its shards throughout."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack
from typing import TypeAlias

from headrace.consumers.processes import processes
from headrace.consumers.replay.batches import in_order_of
from headrace.consumers.replay.shards import Shards
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Prediction, Record
from headrace.stream.shard import Output

Folded: TypeAlias = tuple[list[Record], list[Output]]

# Batches that are read ahead, so that no lane waits while another has a long run of records.
AHEAD = 16

_shards: Shards | None = None  # in a lane's own process


def spread(
    shards: Shards, batches: Iterable[list[Record]], jobs: int, predictions: bool
) -> Iterator[Folded]:
    """Each batch with its outputs, in order. `shards` has the lanes' state when this ends.

    Sending `predictions` back takes time, so they are left out unless asked for.
    """
    snapshots, settings = shards.dump(), (shards.pipeline, shards.delay)
    lanes: list[ProcessPoolExecutor] = []
    lane_of: dict[int, ProcessPoolExecutor] = {}
    pending: deque[tuple[list[Record], list[Future[list[Output]]]]] = deque()

    with ExitStack() as stack:
        for batch in batches:
            futures = []
            for number in sorted({record.shard for record in batch} - lane_of.keys()):
                if len(lanes) < jobs:
                    lanes.append(stack.enter_context(processes(1)))
                lane = lane_of[number] = lanes[len(lane_of) % jobs]
                snapshot = snapshots.pop(number, None)
                futures.append(lane.submit(_take, *settings, number, snapshot))
            runs: defaultdict[ProcessPoolExecutor, list[Record]] = defaultdict(list)
            for record in batch:
                runs[lane_of[record.shard]].append(record)
            futures += [lane.submit(_apply, run, predictions) for lane, run in runs.items()]
            pending.append((batch, futures))
            if len(pending) > AHEAD:
                yield _folded(*pending.popleft())

        dumps = [lane.submit(_dump) for lane in lanes]
        while pending:
            yield _folded(*pending.popleft())
        for dump in dumps:
            shards.load(dump.result())


def _folded(batch: list[Record], futures: list[Future[list[Output]]]) -> Folded:
    return batch, in_order_of(batch, [output for future in futures for output in future.result()])


def _take(
    pipeline: Pipeline, delay: Delay | None, number: int, snapshot: bytes | None
) -> list[Output]:
    global _shards
    _shards = _shards or Shards(pipeline, delay)
    if snapshot:
        _shards.load({number: snapshot})
    return []


def _apply(records: list[Record], predictions: bool) -> list[Output]:
    assert _shards
    return [
        each for each in _shards.apply(records) if predictions or not isinstance(each, Prediction)
    ]


def _dump() -> dict[int, bytes]:
    assert _shards
    return _shards.dump()
