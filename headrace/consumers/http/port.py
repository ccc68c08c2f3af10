"""The listening socket, and the thread that serves it."""

import errno
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from headrace.consumers.http.access import Access, host_of, is_loopback
from headrace.consumers.http.questions import SWITCH_SECONDS
from headrace.stream.errors import HeadraceError, UsageError

log = logging.getLogger(__name__)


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
    def serving(self, app: ASGIApp, stop: threading.Event) -> Iterator[None]:
        """Serve `app` while the block runs. If the server fails, it sets `stop`."""
        log.info("serving %s", self.url)
        if not (self.access.loopback or self.access.token):
            log.warning(
                "off loopback with no token, only /metrics, /healthz and /readyz answer; "
                "set HEADRACE_TOKEN or --token-file for the rest"
            )
        sys.setswitchinterval(SWITCH_SECONDS)
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        with ThreadPoolExecutor(1, "http") as thread:
            running = thread.submit(server.run, [self._socket])
            running.add_done_callback(lambda _: stop.set())
            try:
                yield
            finally:
                server.should_exit = True
        running.result()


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
