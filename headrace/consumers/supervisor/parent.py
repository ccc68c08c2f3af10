"""Keeping N children alive, and putting the server's questions to them."""

import asyncio
import logging
import pickle
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import msgspec

from headrace.consumers.http.questions import (
    Question,
    Reply,
    pack,
    seconds_for,
    silence,
    unpack_replies,
    worker_name,
)
from headrace.consumers.supervisor import child
from headrace.consumers.supervisor.job import Job
from headrace.stream.errors import HeadraceError

log = logging.getLogger(__name__)

# A child that keeps dying young is replaced ever more slowly.
YOUNG_SECONDS, MAX_PAUSE = 60, 30


class Child:
    """One process, from its start to its end."""

    def __init__(self, job: Job) -> None:
        self._lifeline, theirs = socket.socketpair()
        self._lifeline.setblocking(False)
        self._news = b""
        self.born = time.monotonic()
        with theirs:
            # Its own process group keeps Ctrl-C from it: the parent stops it in good order.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", child.__name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        # The job holds Kafka's passwords, which arguments would show to every user of the machine.
        assert self.process.stdin
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            pickle.dump(job, stdin)

    def has_ended(self) -> bool:
        """Raises the child's own error if it refused to go on."""
        code = self.process.poll()
        with suppress(OSError):
            while news := self._lifeline.recv(65_536):
                self._news += news
        if code is None:
            return False
        self._lifeline.close()
        if message := self._news.removeprefix(child.STARTED):
            refusal = HeadraceError(message.decode())
            refusal.exit_code = max(code, 1)
            raise refusal
        return True

    def dismiss(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    async def ask(self, question: Question) -> list[Reply]:
        name = worker_name(self.process.pid)
        if not self._news:
            return [silence(name, "is starting")]
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(seconds_for(question)):
                with theirs:
                    socket.send_fds(self._lifeline, [b"?"], [theirs.fileno()])
                await loop.sock_sendall(ours, pack(question))
                ours.shutdown(socket.SHUT_WR)
                reply = bytearray()
                while chunk := await loop.sock_recv(ours, 2**20):
                    reply += chunk
            return unpack_replies(reply)
        except (OSError, msgspec.DecodeError):
            ended = self.process.returncode is not None
            return [silence(name, "has ended and is being replaced") if ended else silence(name)]
        finally:
            ours.close()


class Slot:
    """A place that always gets a new child."""

    def __init__(self, job: Job) -> None:
        self._job, self._pause, self._due = job, 0.0, 0.0
        self.child = Child(job)

    async def ask(self, question: Question) -> list[Reply]:
        return await self.child.ask(question)

    def tend(self) -> None:
        now = time.monotonic()
        if not self._due and self.child.has_ended():
            pid, code = self.child.process.pid, self.child.process.returncode
            pause = self._pause if now < self.child.born + YOUNG_SECONDS else 0
            how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            log.warning("worker %d %s; another starts in %.0f s", pid, how, pause)
            self._due, self._pause = now + pause, min(2 * pause + 1, MAX_PAUSE)
        if self._due and now >= self._due:
            self.child, self._due = Child(self._job), 0.0


def supervise(slots: list[Slot], stop: threading.Event) -> None:
    """Replace the dead until `stop`, or until one refuses to go on. No child is left running."""
    try:
        while not stop.wait(0.1):
            for slot in slots:
                slot.tend()
    finally:
        deadline = time.monotonic() + child.STOP_SECONDS
        for slot in slots:
            slot.child.dismiss()
        for process in (slot.child.process for slot in slots):
            try:
                process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                log.warning("worker %d did not stop in time, and is killed", process.pid)
                process.kill()
                process.wait()
    for slot in slots:
        slot.child.has_ended()
