"""Asking a service on loopback."""

import http.client
import time
from collections.abc import Callable
from contextlib import closing, suppress

PATIENCE = 180.0


def request(port: int, path: str, body: bytes | None = None) -> bytes:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(
            "POST" if body else "GET", path, body, {"content-type": "application/json"}
        )
        response = connection.getresponse()
        answer = response.read()
    if response.status != 200:
        raise ConnectionError(f"{path}: {response.status} {answer.decode()}")
    return answer


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(ConnectionError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError(f"still waiting after {PATIENCE:.0f} s")
