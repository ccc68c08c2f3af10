"""Keeping children alive, and suspending a user's code that hangs or kills one."""

import logging
import threading
import time
from concurrent.futures import Future

from headrace.consumers.http.questions import Question, Reply
from headrace.consumers.supervisor.child import STOP_SECONDS
from headrace.consumers.supervisor.job import Job
from headrace.consumers.supervisor.parent import Child
from headrace.consumers.supervisor.watch import Strikes
from headrace.consumers.worker.operations import Operations
from headrace.stream.calls import Call
from headrace.stream.errors import PipelineError
from headrace.stream.records import Command
from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.errors import TryAgain

log = logging.getLogger(__name__)

# A child that keeps dying young is replaced ever more slowly.
YOUNG_SECONDS, MAX_PAUSE = 60, 30
LOOK_SECONDS = 0.1
# How long one call into a model may hold up a stop.
LAST_CALL_SECONDS = 10.0


class Slot:
    """A place that always gets a new child."""

    def __init__(self, job: Job, strikes: Strikes) -> None:
        self._job, self._strikes, self._pause, self._due = job, strikes, 0.0, 0.0
        self._suspending: Future[None] | None = None
        self.child = Child(job)

    async def ask(self, question: Question) -> list[Reply]:
        return await self.child.ask(question)

    def tend(self) -> None:
        now = time.monotonic()
        if not self._due:
            if call := self.child.kill_if_hung(limit := self._job.model_timeout):
                self._suspend(call, f"it hung for {limit:g} s")
            elif self.child.has_ended():
                self._inquire()
            else:
                return
            pause = self._pause if now < self.child.born + YOUNG_SECONDS else 0
            pid, end = self.child.process.pid, self.child.end
            log.warning("worker %d %s; another starts in %.0f s", pid, end, pause)
            self._due, self._pause = now + pause, min(2 * pause + 1, MAX_PAUSE)
        if self._suspending and self._suspending.done():
            self._suspending = self._suspending.result()
        if now >= self._due and not self._suspending:
            self.child, self._due = Child(self._job), 0.0

    def _inquire(self) -> None:
        if call := self.child.call()[0]:
            if self._strikes.convict(call, self.child.process.returncode):
                self._suspend(call, f"its worker {self.child.end}")
            else:
                log.warning("%s was busy with %s when its worker died", call.callee, call.subject)

    def _suspend(self, call: Call, failure: str) -> None:
        """Whoever takes the shard next obeys this before it applies any other record."""
        reason = f"{failure} {'on' if call.key is not None else 'while'} {call.subject}"
        if call.phase == "trial":
            raise PipelineError(f"{call.callee} cannot be used: {reason}")
        log.error("suspending %s, since %s", call.callee, reason)
        # What it learned after its last snapshot is what cannot be relearned, or saved.
        restoring = call.phase == "restore" or call.key is None
        command = Command("suspend", call.task, call.model, reason, restoring)
        self._suspending = in_daemon(lambda: self._send(command))

    def _send(self, command: Command) -> None:
        while True:
            try:
                Operations(self._job.pipeline, self._job.connection).order(command)
            except TryAgain as error:
                log.warning("%s; retrying", error)
                time.sleep(1)
            else:
                return


def supervise(slots: list[Slot], stop: threading.Event) -> None:
    """Replace the dead until `stop`, or until one refuses to go on. No child is left running."""
    try:
        while not stop.wait(LOOK_SECONDS):
            for slot in slots:
                slot.tend()
    finally:
        _dismiss([slot.child for slot in slots])
    for slot in slots:
        slot.child.has_ended()


def _dismiss(children: list[Child]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.dismiss()
    while children := [child for child in children if child.process.poll() is None]:
        for child in children:
            if call := child.kill_if_hung(LAST_CALL_SECONDS):
                log.warning("%s hangs (%s), so its worker is killed", call.callee, call.subject)
            elif time.monotonic() > deadline:
                log.warning("worker %d did not stop in time, and is killed", child.process.pid)
                child.kill()
        time.sleep(LOOK_SECONDS / 5)
