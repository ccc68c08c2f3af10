"""The loop that learns and commits, for as long as one assignment holds."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from threading import Event

from headrace.consumers.host import Host
from headrace.consumers.worker.fetcher import Fetcher
from headrace.consumers.worker.live import SNAPSHOT_SHARE, LiveShard
from headrace.consumers.worker.reporter import Reporter, asking, count_latencies
from headrace.consumers.worker.transaction import Transaction
from headrace.consumers.worker.unsaveable import unsaveable
from headrace.consumers.worker.uploads import Upload
from headrace.stream import snapshot
from headrace.stream.errors import StateError
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Admin

log = logging.getLogger(__name__)

# Seconds between commits. A backlog makes them rarer, and so cheaper, by a share of its length.
PROMPT, RAREST = 0.04, 1.0
BACKLOG_SHARE = 0.5
# Learning waits when it is this far ahead of what Kafka has accepted.
MOST_SECONDS = 2.0
MOST_BYTES = 16 * 2**20
# Of inputs. They are kept until they are sealed, and a restore reads an entry's all at once.
MOST_TAKEN_BYTES = 64 * 2**20
# Runs in a journal entry's order, which must fit in one Kafka record.
MOST_RUNS = 50_000
LOOK_SECONDS = 1.0
# Seconds of learning at a stretch. A request must wait one out, but short ones cost a fifth more.
# So while requests come, a slice is a share of the backlog, within these bounds.
LONG_SLICE = 0.04
SHORTEST_SLICE, SHORT_SLICE, SLICE_SHARE = 0.006, 0.016, 0.1
SHORT_FOR_SECONDS = 2.0
# How long one transaction gathers snapshots.
GATHER_SECONDS = 0.5
UPLOAD_RATE = 50e6
# Between trials of whether plugins can still be saved.
TRIAL_SECONDS = 5.0


class Reload(Exception):
    """All is committed, and these shards need what only a restore does."""

    def __init__(self, shards: Sequence[LiveShard]) -> None:
        super().__init__()
        self.numbers = {live.partition for live in shards}


class Loop:
    """One transaction commits in the background, started by `commit`, while the next one fills.

    While `unsettled`, the shards are ahead of Kafka in a way that no later commit can make good.
    `notices` gives the problems that all the shards have, from their count of events and the time.
    """

    def __init__(
        self,
        host: Host,
        shards: Sequence[LiveShard],
        admin: Admin,
        reporter: Reporter,
        notices: Callable[[int, float], list[str]],
        uploads: Mapping[int, Upload],
        commit: Callable[[Transaction], Future[float]],
    ) -> None:
        self.unsettled = False
        self._host, self._shards, self._admin = host, shards, admin
        self._reporter, self._notices, self._commit = reporter, notices, commit
        self._uploads = uploads
        self._watched = deque(shards)
        self._started, self._reading = 0.0, False
        self._trials = {live: (time.monotonic() + TRIAL_SECONDS, live.number) for live in shards}
        self._under_way: tuple[Transaction, Future[float]] | None = None

    def work(self, fetcher: Fetcher, tick: Callable[[], None], stop: Event) -> None:
        """Learn until `stop`, then save.

        `tick` may raise to end the loop. A rebalance needs that call, and it is made only
        between transactions, so a rebalance never fails one.
        """
        busy: deque[LiveShard] = deque()
        began = filled = time.monotonic()
        looked, size, backlog = began - LOOK_SECONDS, 0, 0.0
        while not stop.is_set():
            if time.monotonic() - looked >= LOOK_SECONDS:
                self._look(fetcher)
                looked = time.monotonic()
            if self._under_way and self._under_way[1].done():
                self._settle()
            now = time.monotonic()
            period = min(max(PROMPT, BACKLOG_SHARE * backlog), RAREST)
            runs = max([len(live.order) for live in self._shards])
            full = now - began > MOST_SECONDS or size > MOST_BYTES or runs > MOST_RUNS
            full = full or fetcher.taken_size > MOST_TAKEN_BYTES
            # With nothing to learn, a commit that has Python to itself is over much sooner.
            if self._under_way and (full or not (busy or fetcher.behind)):
                self._await(*self._under_way)
            elif not self._under_way and (full or now - began >= period):
                tick()
                began, size = time.monotonic(), 0
                if offered := [live for live in self._shards if live.offered]:
                    # This snapshot is what a rollback goes back to.
                    self.save(lambda live: live.offered and live.unsaved)
                    raise Reload(offered)
                self._try_saving([live for live in self._shards if self._trial_is_due(live)])
                self._start(self._most_urgent())
            elif busy and (len(busy) == len(self._shards) or now - filled < period / 2):
                size += self._learn(busy, backlog)
            else:
                # Shards that have run dry do not wait for the others to finish a whole fetch.
                fetcher.fill(0 if busy else max(PROMPT / 8, began + PROMPT - now))
                busy += [live for live in self._shards if live not in busy and live.has_records]
                if busy and not self._reading:
                    self._reading, self._host.status.not_ready = True, None
                filled, backlog = time.monotonic(), sum([live.backlog for live in self._shards])
        self.save(lambda live: live.unsaved)

    def save(self, wanted: Callable[[LiveShard], bool]) -> None:
        """Commit snapshots until no shard is `wanted`."""
        self._settle()
        while shards := list(filter(wanted, self._shards)):
            self._start(shards)
            self._settle()

    def _learn(self, busy: deque[LiveShard], backlog: float) -> int:
        """Give the next shard a moment. Returns the bytes of its outputs."""
        live = busy.popleft()
        asked = time.monotonic() - self._host.asked < SHORT_FOR_SECONDS
        short = min(max(SHORTEST_SLICE, SLICE_SHARE * backlog), SHORT_SLICE)
        if not (records := live.take(short if asked else LONG_SLICE)):
            return 0
        began = time.perf_counter()
        batch = self._host.decoder.decode(records)
        with self._host.turn():
            outputs = live.shard.apply(batch)
            seconds = time.perf_counter() - began
        if live.has_records:
            busy.append(live)
        return live.applied(records, outputs, seconds)

    def _most_urgent(self) -> list[LiveShard]:
        urgencies = {
            live: live.urgency(len(self._shards), time.time())
            for live in self._shards
            if not self._uploads[live.partition].postponed(time.monotonic())
        }
        due = [live for live, urgency in urgencies.items() if urgency >= 1]
        return [max(due, key=urgencies.__getitem__)] if due else []

    def _start(self, to_save: Sequence[LiveShard]) -> None:
        # A shard with a cut has only just been restored, which tries that too.
        self._try_saving([live for live in to_save if not live.cut])
        blobs = self._dump(to_save)
        ends = self._admin.spans([log for live in blobs for log in live.logs]) if blobs else {}
        transaction = Transaction(saves=[live.partition for live in blobs])
        for live in self._shards:
            if live in blobs or live.moved:
                self.unsettled = True
                self._reporter.rejected(len(live.outbox.rejections), live.outbox.last_rejection)
                if live in blobs:
                    live.seal_with(transaction, blobs[live], ends)
                else:
                    live.seal(transaction)
        if self.unsettled:
            self._under_way = transaction, self._commit(transaction)
            self._started = time.monotonic()

    def _trial_is_due(self, live: LiveShard) -> bool:
        due, number = self._trials[live]
        return live.number > number and time.monotonic() >= due

    def _try_saving(self, shards: Sequence[LiveShard]) -> None:
        for live in shards:
            with self._host.turn():
                began, failures = time.monotonic(), unsaveable(live.shard)
            pause = max(TRIAL_SECONDS, SNAPSHOT_SHARE * (time.monotonic() - began))
            self._trials[live] = began + pause, live.number
            for each in failures:
                log.warning("shard %d: %s: %s", live.partition, each.model, each.reason)
            if failures:
                self._start([])
                self._settle()
                raise Reload([live])

    def _dump(self, shards: Sequence[LiveShard]) -> dict[LiveShard, snapshot.Split]:
        blobs, deadline = {}, time.monotonic() + GATHER_SECONDS
        for live in shards:
            with self._host.turn():
                began = time.perf_counter()
                try:
                    blobs[live] = blob, _ = snapshot.split(live.shard)
                except StateError as error:
                    # Going on would leave what it learns to the journal, until retention took it.
                    raise StateError(
                        f"shard {live.partition}: {error}. Kafka has all that was committed; mend "
                        "that, or take it out of the pipeline, and start again"
                    ) from error
                live.snapshot_seconds = time.perf_counter() - began + len(blob) / UPLOAD_RATE
            if time.monotonic() > deadline:
                break
        return blobs

    def _settle(self) -> None:
        while self._under_way:
            self._await(*self._under_way)

    def _await(self, transaction: Transaction, outcome: Future[float]) -> None:
        """Give the commit under way a moment to end."""
        done, seconds = wait([outcome], PROMPT).done, time.monotonic() - self._started
        uploads = [self._uploads[number] for number in transaction.saves]
        if done and not outcome.exception():
            count_latencies(self._host.status, transaction.timestamps, outcome.result())
            self._host.status.commits += 1
            self._under_way, self.unsettled = None, False
            for upload in uploads:
                upload.succeeded(seconds)
        elif done or (transaction.overdue(seconds) and all(seconds > u.patience for u in uploads)):
            for upload in uploads:
                upload.failed(transaction.size, seconds, time.monotonic())
            silence = StartOver(f"a commit has had no answer in {seconds:.0f} s")
            raise (done and outcome.exception()) or silence

    def _look(self, fetcher: Fetcher) -> None:
        with asking(self._host.status):
            fetcher.look_ahead(self._admin)
        self._host.status.partitions = {live.partition: live.status() for live in self._shards}
        # Records that cannot be read, as without their schemas, are an outage that goes on.
        self._reading = self._reading or not fetcher.behind
        if self._reading:
            self._host.status.not_ready = None
        now, events = time.monotonic(), sum([live.shard.events for live in self._shards])
        shared = self._notices(events, now)
        for live in self._shards:
            live.shard.notices = (
                live.problems(now) + self._uploads[live.partition].problems() + shared
            )
        self._watched.rotate()
        with self._host.turn():
            view = self._watched[0].shard.view()
        self._reporter.tell(view)
        self._reporter.tell_rejections(now)
