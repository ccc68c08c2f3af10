import pytest
from playwright.sync_api import expect

from tests.consumers.page import long_names
from tests.consumers.page.checks import ILLEGIBLE, REDRAWN
from tests.consumers.page.servers import feed, refresh, serve, watch
from tests.consumers.page.streams import learn

SHORTEN = """async ([names, room]) => {
  const { shortened, widthOf } = await import("/static/ticks.js");
  return shortened(names, room).map((name) => [name, widthOf(name)]);
}"""


@pytest.fixture(scope="module")
def shards():
    return learn(long_names.readings(500), pipeline=long_names.PIPELINE)[0]


def test_long_names_and_percent_axes_can_be_read_at_any_width(page, stack, shards):
    watch(page, serve(stack, shards)[0])
    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".errors text.end", has_text="%").first).to_be_visible()
    for width in (390, 1280, 1920):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(f"() => {REDRAWN}")
        assert page.evaluate(ILLEGIBLE) == []
        ticks = page.locator(".trace").last.locator("text.end").all_text_contents()
        assert all(stage in tick for stage, tick in zip(("one", "six", "two"), ticks, strict=True))

    hard = [f"{a}_{'x' * 30}_{b}_{'y' * 30}_{c}" for a in "ab" for b in "cd" for c in "ef"]
    for names in (long_names.KEYS, ["ok", *long_names.CLASSES], hard, ["🙂" * 40, "🙂" * 41]):
        short = dict(page.evaluate(SHORTEN, [names, 100]))
        assert len(short) == len(names)
        assert max(short.values()) <= 100


def test_a_slow_click_chooses_a_horizon_and_the_address_holds_it(page, stack, shards):
    url, [host] = serve(stack, shards)
    watch(page, url)
    title = page.locator(".trace h3").first
    page.locator(".horizons").get_by_role("button", name="1h").hover()
    page.mouse.down()
    feed(host, list(long_names.readings(540))[500:])
    refresh(page)
    page.mouse.up()
    page.reload()
    expect(title).to_contain_text("1h ahead")
    page.go_back()
    expect(title).to_contain_text("10m ahead")
