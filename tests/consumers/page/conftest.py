from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import need

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Playwright runs an event loop in this thread, which must be gone before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium", "apt-get install chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def console():
    """What the page logged or threw. The test fails unless this ends empty."""
    lines = []
    yield lines
    assert lines == []


@pytest.fixture
def page(browser, console, stack):
    """Closes before the servers on the `stack`, so that it never finds them gone."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("console", lambda message: console.append(message.text))
        page.on("pageerror", lambda error: console.append(error.stack))
        yield page


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack
