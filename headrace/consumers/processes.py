"""Child processes for work on files. None outlives its parent, and Ctrl-C is the parent's."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from headrace.stream.errors import HeadraceError

T = TypeVar("T")
R = TypeVar("R")

# A forked child has river imported and the search compiled, which saves seconds.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


def cores() -> int:
    """How many cores this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def processes(count: int) -> Iterator[ProcessPoolExecutor]:
    """A pool whose unfinished work is dropped when the block ends."""
    context = multiprocessing.get_context(START_METHOD)
    stopped, stop = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _follow_parent, (stopped,))
    with stopped, stop, pool:
        try:
            yield pool
        except BaseException as error:
            stop.send_bytes(b"")
            if isinstance(error, BrokenProcessPool):
                raise HeadraceError(
                    "a child process died, perhaps for lack of memory; try --jobs 1"
                ) from None
            raise


def results(pool: Executor, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `pool.map`, whose cancelled futures make Python 3.11 print a traceback on Ctrl-C."""
    futures = deque(pool.submit(work, item) for item in items)
    while futures:
        yield futures.popleft().result()


def calm_collector() -> None:
    """For a process of our own that is about to learn, once it has imported what it needs.

    Walking the imports would stall requests, and in a forked child copy every page. A run of
    events holds thousands of short-lived objects, which must not each be taken for survivors.
    """
    gc.freeze()
    gc.set_threshold(50_000)


@contextmanager
def starting_up() -> Iterator[None]:
    """For the imports of a process of our own, which make many objects and little garbage."""
    gc.disable()
    try:
        yield
    finally:
        calm_collector()
        gc.enable()


def _follow_parent(stopped: Connection) -> None:
    parent = multiprocessing.parent_process()
    assert parent

    def exit_when_told() -> None:
        wait([stopped, parent.sentinel])
        os._exit(1)

    calm_collector()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=exit_when_told, daemon=True).start()
