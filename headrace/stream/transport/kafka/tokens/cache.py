"""One token at a time for all of a connection's clients."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from headrace.stream.transport.kafka.errors import KafkaError


@dataclass(frozen=True)
class Token:
    """`expires` is in epoch seconds."""

    value: str = field(repr=False)
    expires: float


class TokenCache:
    """Renews a token halfway through its life, which is before any client asks for the next."""

    def __init__(self, issue: Callable[[], Token], extensions: Mapping[str, str] = {}) -> None:
        self.extensions = dict(extensions)
        self._issue, self._lock = issue, threading.Lock()
        self._token, self._due = Token("", 0.0), 0.0

    def get(self) -> Token:
        """Raises `TryAgain` or `GiveUp` if the last token has expired and no other can be had."""
        with self._lock:
            if time.time() >= self._due:
                try:
                    self._token = self._issue()
                except KafkaError:
                    if time.time() >= self._token.expires:
                        raise
                self._due = (time.time() + self._token.expires) / 2
            return self._token
