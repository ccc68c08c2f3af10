"""A child process: it does the job on its standard input, for as long as its parent lives.

Its lifeline is a socket. Down it comes a fresh socket for each question, and its end means stop.
Up it go `STARTED`, and then the message of a refusal. A second descriptor is for its `Watch`.
"""

import logging
import os
import pickle
import socket
import sys
import threading
import time
from contextlib import suppress

from headrace.consumers.host import Host
from headrace.consumers.http.questions import SWITCH_SECONDS, answer, pack, unpack_question
from headrace.consumers.supervisor.job import Job
from headrace.consumers.supervisor.signals import stop_on_signals
from headrace.consumers.supervisor.watch import LEARNING, REQUESTS, Watch
from headrace.stream import calls
from headrace.stream.errors import HeadraceError

STARTED = b"+"
STOP_SECONDS = 30


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s worker %(process)d: %(message)s")
    logging.getLogger("headrace").setLevel(logging.INFO)
    stop = stop_on_signals()
    lifeline = socket.socket(fileno=int(sys.argv[1]))
    lifeline.set_inheritable(False)
    job: Job = pickle.load(sys.stdin.buffer)
    sys.setswitchinterval(SWITCH_SECONDS)
    host, watch = Host(job.pipeline), Watch(int(sys.argv[2]))
    threading.Thread(target=_listen, args=(lifeline, host, watch, stop), daemon=True).start()
    _tell(lifeline, STARTED)
    try:
        with calls.observed_by(watch.observer(LEARNING)):
            job.work(host, stop)
    except HeadraceError as error:
        _tell(lifeline, str(error).encode(errors="replace"))
        sys.exit(error.exit_code)


def _tell(lifeline: socket.socket, news: bytes) -> None:
    with suppress(ConnectionError):
        lifeline.sendall(news)


def _listen(lifeline: socket.socket, host: Host, watch: Watch, stop: threading.Event) -> None:
    with suppress(ConnectionError):
        while handles := socket.recv_fds(lifeline, 1, 1)[1]:
            line = socket.socket(fileno=handles[0])
            threading.Thread(target=_reply, args=(line, host, watch), daemon=True).start()
    stop.set()
    time.sleep(STOP_SECONDS)
    os._exit(1)


def _reply(line: socket.socket, host: Host, watch: Watch) -> None:
    with suppress(ConnectionError), line, line.makefile("rb") as incoming:
        if question := incoming.read():
            with calls.observed_by(watch.observer(REQUESTS)), calls.during("request"):
                line.sendall(pack([answer(host, unpack_question(question))]))


if __name__ == "__main__":
    main()
