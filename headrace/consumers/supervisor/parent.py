"""A child as its parent sees it: started, asked the server's questions, watched and ended."""

import asyncio
import os
import pickle
import socket
import subprocess
import sys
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
from headrace.consumers.supervisor.watch import Watch, shared_file
from headrace.stream.calls import Call
from headrace.stream.errors import HeadraceError


class Child:
    """One process, from its start to its end."""

    def __init__(self, job: Job) -> None:
        self._lifeline, theirs = socket.socketpair()
        self._lifeline.setblocking(False)
        self._news = b""
        self.born = self._looked = time.monotonic()
        self._stopped = False
        with theirs, shared_file() as calls:
            self._watch, handles = Watch(calls.fileno()), [theirs.fileno(), calls.fileno()]
            # Its own process group keeps Ctrl-C from it: the parent stops it in good order.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", child.__name__, *map(str, handles)],
                stdin=subprocess.PIPE,
                pass_fds=handles,
                process_group=0,
            )
        # The job holds Kafka's passwords, which arguments would show to every user of the machine.
        assert self.process.stdin
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            pickle.dump(job, stdin)

    @property
    def end(self) -> str:
        code = self.process.returncode
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    def call(self) -> tuple[Call | None, float]:
        """The call into a user's model that it is in, or died in, and how long that has run."""
        before, self._looked = self._looked, time.monotonic()
        return self._watch.look(0 if self._is_stopped() else self._looked - before)

    def kill_if_hung(self, seconds: float) -> Call | None:
        """Returns the call that has lasted so long."""
        call, lasted = self.call()
        if lasted < seconds:
            return None
        self.kill()
        return call

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._lifeline.close()

    def _is_stopped(self) -> bool:
        """As by SIGSTOP, for which no model is to blame."""
        if self.process.returncode is None:
            changed, how = os.waitpid(self.process.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            if changed:
                self._stopped = os.WIFSTOPPED(how)
                if not self._stopped and not os.WIFCONTINUED(how):
                    self.process.returncode = os.waitstatus_to_exitcode(how)
        return self._stopped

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
