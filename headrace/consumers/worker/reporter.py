"""What a worker tells its operator: log lines that are new, and latencies."""

import logging
import math
import re
import threading
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from headrace.consumers.host import Status
from headrace.consumers.worker.recovered import Recovered
from headrace.stream.records import Rejection
from headrace.stream.view import Mark, ShardView

log = logging.getLogger(__name__)

REJECTION_SECONDS = 10.0
TROUBLE_SECONDS = 30.0
SILENT_SECONDS = 2.0
LATENCY_BOUNDS = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, math.inf)
WORDING = {
    "feature_drift": "the feature {subject} has drifted",
    "drift": "the error of {task} has drifted",
    "champion": "{subject} is now the champion of {task}",
    "replaced": "a fresh {subject} has replaced the old one in {task}",
}


class Reporter:
    def __init__(self) -> None:
        self._problems: dict[int, set[str]] = {}
        self._marks: dict[int, set[str]] = {}
        self._trouble = "", 0.0
        self._rejected = 0
        self._rejection: Rejection | None = None
        self._quiet_until = -math.inf

    def trouble(self, error: Exception, now: float) -> None:
        """Log a failure that will be retried, unless it was logged a moment ago."""
        log.debug("where it failed", exc_info=error)
        message = str(error)
        if message != self._trouble[0] or now >= self._trouble[1] + TROUBLE_SECONDS:
            log.warning("%s; retrying", message)
            self._trouble = message, now

    def restored(self, found: Recovered) -> None:
        view = found.shard.view()
        # These marks were logged when they happened.
        self._marks[view.partition] = set(_marks(view))
        if found.number:
            log.info(
                "shard %d: restored at %d events, after relearning %d records in %.1f s",
                *(view.partition, view.events, found.relearned, found.seconds),
            )
        if found.cut == "relearn":
            log.info("shard %d: took the models of `headrace state relearn`", view.partition)
        if found.mismatches:
            log.warning(
                "shard %d: relearning gave other predictions than were committed, so a model is "
                "not deterministic (has it a seed?) or a library has changed; going on",
                view.partition,
            )

    def tell(self, view: ShardView) -> None:
        shard = view.partition
        marks = _marks(view)
        for line in marks:
            if line not in self._marks.get(shard, ()):
                log.info("shard %d: %s", shard, line)
        self._marks[shard] = set(marks)
        # A problem is the same one while only its figures, or the keys that it lists, change.
        problems = {re.sub(r"\d[\d,.]*|: '.*", "", problem): problem for problem in view.problems}
        for gist, problem in problems.items():
            if gist not in self._problems.get(shard, ()):
                log.warning("shard %d: %s", shard, problem)
        if not problems and self._problems.get(shard):
            log.info("shard %d: its problems have cleared", shard)
        self._problems[shard] = set(problems)

    def rejected(self, count: int, last: Rejection | None) -> None:
        self._rejected += count
        self._rejection = last or self._rejection

    def tell_rejections(self, now: float) -> None:
        if self._rejection and now >= self._quiet_until:
            record = self._rejection.record
            log.warning(
                "rejected %d, the last at offset %d of partition %d of %s: %s",
                *(self._rejected, record.offset, record.partition, record.source),
                self._rejection.reason,
            )
            self._rejected, self._rejection = 0, None
            self._quiet_until = now + REJECTION_SECONDS


@contextmanager
def asking(status: Status) -> Iterator[None]:
    """Around a call to Kafka, so that an outage shows before the client has given up."""
    reason = f"Kafka has not answered for {SILENT_SECONDS:g} s"
    timer = threading.Timer(SILENT_SECONDS, setattr, (status, "not_ready", reason))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def count_latencies(status: Status, timestamps: list[int], committed: float) -> None:
    now, stamps = committed * 1000, sorted(timestamps)
    # Where each bucket starts among the stamps, from the newest back.
    starts = [len(stamps), *(bisect_left(stamps, now - 1000 * bound) for bound in LATENCY_BOUNDS)]
    status.latencies = {
        bound: status.latencies.get(bound, 0) + starts[n] - starts[n + 1]
        for n, bound in enumerate(LATENCY_BOUNDS)
    }
    past = bisect_left(stamps, now)
    status.latency_sum += (past * now - sum(stamps[:past])) / 1000


def _marks(view: ShardView) -> list[str]:
    of_tasks = [(name, mark) for name, task in view.tasks.items() for mark in task.marks]
    return [_line(task, mark) for task, mark in [("", m) for m in view.marks] + of_tasks]


def _line(task: str, mark: Mark) -> str:
    when = "" if mark.time is None else f", {datetime.fromtimestamp(mark.time, UTC):%FT%TZ}"
    what = WORDING[mark.kind].format(task=task, subject=mark.subject)
    return f"{what} (event {mark.event}{when})"
