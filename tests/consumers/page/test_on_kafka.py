"""The page of real worker processes on a broker of their own, while each of them fails."""

import re
import signal
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from headrace.stream.transport.kafka.connection import CLIENTS
from tests.consumers.http.served import command, spread
from tests.consumers.page.servers import tile
from tests.topics import eventually
from tools.broker import Broker

pytestmark = pytest.mark.long

PIPELINE = """
name = "rooms"
shards = 2
input = { key = "unit" }
features = { temp = "number" }
tasks.beta = { kind = "regression", models.ridge = { type = "ridge" } }
"""
EVENTS = [{"unit": f"unit-{n % 20}", "temp": n % 7, "beta": n % 7} for n in range(600)]


@contextmanager
def noticed(page, fault):
    """After the block's fault, the page stops saying that all is well. Prints how soon."""
    expect(page.locator("#state")).to_have_text(
        re.compile("Running|Idle|Connected"), timeout=90_000
    )
    expect(page.locator("#age")).to_be_empty()
    began = time.monotonic()
    yield
    page.wait_for_function("() => ['warning', 'bad'].includes(document.body.dataset.state)")
    print(f"{fault}: {time.monotonic() - began:.1f} s")


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.usefixtures("java")
def test_the_page_is_true_while_workers_and_the_broker_fail(page, console, stack, tmp_path, client):
    broker = stack.enter_context(Broker(tmp_path / "kafka"))
    (tmp_path / "rooms.toml").write_text(PIPELINE)
    options = "--broker", broker.address, "--client", client, "--session-timeout", "30"
    workers = []
    for name in ("first", "second"):
        (folder := tmp_path / name).mkdir()
        workers.append(
            stack.enter_context(command(folder, "run", tmp_path / "rooms.toml", *options))
        )
    (first, http), (second, _) = workers
    eventually(lambda: spread(http) == [1, 1], 120)
    http.post("/events", json=EVENTS).raise_for_status()
    page.goto(str(http.base_url))
    state, events = page.locator("#state"), tile(page, "Events")
    expect(events).to_have_text("600")

    with noticed(page, "a frozen worker"):
        second.send_signal(signal.SIGSTOP)
    expect(state).to_have_text("Partial")
    second.send_signal(signal.SIGCONT)

    with noticed(page, "a frozen server"):
        first.send_signal(signal.SIGSTOP)
    expect(state).to_have_text("Disconnected")
    first.send_signal(signal.SIGCONT)

    with noticed(page, "a killed worker"):
        second.kill()
    expect(page.locator("#age")).to_have_text("Figures of 1 of 2 shards")
    expect(state).to_have_text("Partial")

    with noticed(page, "a killed broker"):
        broker.kill()
    expect(page.locator("#problems")).to_contain_text("no worker answers", timeout=90_000)
    expect(page.locator("#age")).to_contain_text("s ago")
    expect(events).to_have_text("600")
    expect(page.locator(".leaderboard tr", has_text="ridge")).to_be_visible()
    expect(page.locator("#problems")).not_to_contain_text(
        re.compile(r"[a-z]Error|_[A-Z]{3}|in state")
    )
    print(page.locator("#problems").inner_text())

    broker.start()
    expect(page.locator("#age")).to_be_empty(timeout=120_000)
    expect(events).to_have_text("600")
    console[:] = [line for line in console if "net::ERR_" not in line]
