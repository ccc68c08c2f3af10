"""A fit in a thread of its own. The thread decides when it ends, and never what it gives."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from headrace.stream.models.boosted.forest import Forest
from headrace.stream.threads import in_daemon

# A fit spends its first while on the linear start, and grows no tree.
HEAD_START = 0.5

_running: set[Future[Forest]] = set()


class Refit:
    """`fit` is given what to call after each of its `trees`."""

    def __init__(self, fit: Callable[[Callable[[], None]], Forest], trees: int) -> None:
        self._trees, self._grown, self._progress = trees, 0, threading.Condition()

        def run() -> Forest:
            try:
                return fit(self._advance)
            finally:
                self._advance(trees)

        self._future = in_daemon(run)
        _running.add(self._future)
        self._future.add_done_callback(_running.discard)

    def keep_up(self, share: float) -> None:
        """This share of the labels up to its adoption has come. Wait if the trees are far behind.

        Labels that outrun the thread then wait a little at a time, and not all at the end.
        """
        due = int((share - HEAD_START) / (1 - HEAD_START) * self._trees)
        with self._progress:
            self._progress.wait_for(lambda: self._grown >= due)

    def result(self) -> Forest:
        return self._future.result()

    def _advance(self, trees: int = 1) -> None:
        with self._progress:
            self._grown += trees
            self._progress.notify()


def _finish() -> None:
    """A forked child has no threads, and would wait for ever for theirs, or for their locks."""
    wait(_running.copy())


os.register_at_fork(before=_finish)
atexit.register(_finish)
