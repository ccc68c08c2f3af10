"""The real server in front of shards that a test holds, and ways to read its page."""

import asyncio
import threading
from contextlib import closing, contextmanager

from headrace.consumers.host import Host, Status
from headrace.consumers.http.app import build_app
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.stream.records import Record
from tests.shards import apply


def serve(stack, shards, token=None, number=0, answering=None, **demo):
    """A worker for each shard. Gives the server's URL and the workers' hosts.

    While the event `answering` is clear, the server takes requests and does not answer them.
    """
    hosts = [Host(shard.pipeline) for shard in shards]
    for host, shard in zip(hosts, shards, strict=True):
        host.status = Status(not_ready=None, shard_count=len(shards))
        with host.turn() as held:
            held[shard.partition] = shard
    port = stack.enter_context(closing(Port("127.0.0.1", number, token)))
    workers = Workers([in_this_process(host) for host in hosts])
    app = build_app(hosts[0].pipeline, port.access, workers, **demo)

    async def gated(scope, receive, send):
        while answering and not answering.is_set():
            await asyncio.sleep(0.02)
        await app(scope, receive, send)

    stack.enter_context(port.serving(gated, threading.Event()))
    if answering:
        stack.callback(answering.set)
    return port.url, hosts


def feed(host, rows, source="events"):
    with host.turn() as held:
        for shard in held.values():
            apply(shard, (Record(row, source) for row in rows))


@contextmanager
def without_shards(host, reason):
    """As a worker is when it has lost Kafka."""
    with host.turn() as held:
        kept, host.status.not_ready = dict(held), reason
        held.clear()
    yield
    with host.turn() as held:
        held.update(kept)
        host.status.not_ready = None


def tile(page, title):
    return page.locator(".tile", has=page.get_by_text(title, exact=True)).locator("b")


def watch(page, url):
    """Open the page with a clock that `refresh` can put forward."""
    page.clock.install()
    page.goto(url)
    tile(page, "Events").wait_for()


def refresh(page):
    """Skip the wait for the next figures, and let the page take them."""
    with page.expect_response("**/overview*") as answer:
        page.clock.fast_forward(1000)
    answer.value.finished()
    page.wait_for_timeout(50)
