"""The listening socket, and the thread that serves it."""

import errno
import logging
import select
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

from headrace.consumers.http.access import Access, host_of, is_loopback
from headrace.stream.errors import HeadraceError, UsageError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

log = logging.getLogger(__name__)

# Each system call of a request gives up the GIL, and waits this long to get it back from learning.
SWITCH_SECONDS = 0.0005
HEAD_START_TICKS, TICK_SECONDS = 80, 0.1


class Port:
    """Bound at once, so that a busy port fails before anything slow starts."""

    def __init__(
        self, host: str, port: int, token: str | None = None, advertise: str | None = None
    ) -> None:
        if advertise and not host_of(advertise):
            raise UsageError(f"--advertise is {advertise!r}; it must be HOST:PORT")
        self._socket = _listen(host, port)
        bound, port = self._socket.getsockname()[:2]
        everywhere = bound in ("0.0.0.0", "::")
        self.url = f"http://{_join('localhost' if everywhere else bound, port)}"
        address = advertise or _join(_own_address(self._socket) if everywhere else bound, port)
        self.access = Access(address, is_loopback(bound), token)

    def close(self) -> None:
        self._socket.close()

    @contextmanager
    def serving(self, build: Callable[[], "ASGIApp"], stop: threading.Event) -> Iterator[None]:
        """Serve what `build` makes while the block runs. If the server fails, it sets `stop`."""
        log.info("serving %s", self.url)
        if not (self.access.loopback or self.access.token):
            log.warning(
                "off loopback with no token, only /metrics, /healthz and /readyz answer; "
                "set HEADRACE_TOKEN or --token-file for the rest"
            )
        sys.setswitchinterval(SWITCH_SECONDS)
        done = threading.Event()
        with ThreadPoolExecutor(1, "http") as thread:
            server = thread.submit(self._serve, build, done)
            server.add_done_callback(lambda _: stop.set())
            try:
                yield
            finally:
                done.set()
        server.result()

    def _serve(self, build: Callable[[], "ASGIApp"], done: threading.Event) -> None:
        # Importing the web stack would hold up the first prediction. Until someone asks, it waits.
        for _ in range(HEAD_START_TICKS):
            if done.is_set():
                return
            if select.select([self._socket], [], [], TICK_SECONDS)[0]:
                break
        import uvicorn

        class Server(uvicorn.Server):
            async def on_tick(self, counter: int) -> bool:
                return done.is_set() or await super().on_tick(counter)

        config = uvicorn.Config(
            build(),
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        Server(config).run([self._socket])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        where = f"cannot listen on {_join(host, port)}"
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise HeadraceError(f"{where}: the port is in use; choose another --port") from error
        raise HeadraceError(f"{where}: {error}; check --host and --port") from error
    # Connections inherit this. Without it, a body waits 40 ms for its header's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _own_address(listener: socket.socket) -> str:
    name = socket.gethostname()
    try:
        return str(socket.getaddrinfo(name, None, listener.family)[0][4][0])
    except OSError:
        return name


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
