"""The pipeline's other ports: found through the consumer group, and asked over HTTP."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Collection
from functools import partial

import httpx
import msgspec

from headrace.consumers.http.access import Access, host_of, is_loopback
from headrace.consumers.http.questions import (
    Ask,
    Question,
    Reply,
    pack,
    seconds_for,
    silence,
    unpack_replies,
)
from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.errors import KafkaError

log = logging.getLogger(__name__)

REFRESH_SECONDS, WAIT_SECONDS = 2.0, 1.0


class Peers:
    """`advertised` lists the group's addresses. While Kafka is away, its last list stands."""

    def __init__(self, name: str, access: Access, advertised: Callable[[], Collection[str]]):
        self._name, self._access, self._advertised = name, access, advertised
        self._addresses: list[str] = []
        self._refreshed = -math.inf
        self._refresh: asyncio.Task[None] | None = None
        # No proxy from the environment and no redirects: a question goes to its address only.
        self._client = httpx.AsyncClient(trust_env=False, timeout=None)

    async def others(self, fresh: bool) -> list[Ask]:
        """A way to ask each other port. Unless `fresh`, the list may be a few seconds old."""
        is_due = fresh or time.monotonic() > self._refreshed + REFRESH_SECONDS
        if is_due and (self._refresh is None or self._refresh.done()):
            self._refresh = asyncio.create_task(self._list())
        if fresh and self._refresh:
            await asyncio.wait([self._refresh], timeout=WAIT_SECONDS)
        return [partial(self._ask, address) for address in self._addresses]

    async def _list(self) -> None:
        try:
            addresses = await asyncio.wrap_future(in_daemon(self._advertised))
            self._addresses = sorted(set(addresses) - {self._access.address})
        except KafkaError as error:
            log.debug("cannot list the other workers: %s", error)
        self._refreshed = time.monotonic()

    async def _ask(self, address: str, question: Question) -> list[Reply]:
        if (host := host_of(address)) is None:
            return [silence(repr(address), "advertises something other than HOST:PORT")]
        if self._access.token is None and not is_loopback(host):
            return [silence(address, "is off loopback; give every worker the same token")]
        try:
            async with asyncio.timeout(seconds_for(question) + WAIT_SECONDS):
                response = await self._client.post(
                    f"http://{address}/peer/{self._name}",
                    content=pack(question),
                    headers={"authorization": f"Bearer {self._access.pass_for(address)}"},
                )
            if response.status_code in (401, 403):
                return [silence(address, "refuses this one; their tokens and clocks must agree")]
            return unpack_replies(response.raise_for_status().content)
        except TimeoutError:
            return [silence(address)]
        except (httpx.TransportError, httpx.InvalidURL):
            return [silence(address, "cannot be reached; if it runs, check its --advertise")]
        except (httpx.HTTPError, msgspec.DecodeError):
            return [silence(address, "does not answer as a worker of this pipeline and version")]
