import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix

from headrace.stream.records import Record
from tests.consumers.page.servers import serve, tile
from tests.consumers.page.streams import (
    CLASS,
    FEATURE,
    KEY,
    TASK,
    answers,
    learn,
    readings,
)
from tests.shards import apply

TOKEN = "a-token-of-enough-length"


@pytest.fixture(scope="module")
def served():
    shards, pairs = learn([*readings(1000), {"time": 1.8e9, FEATURE: "<u>warm</u>"}], shards=2)
    with ExitStack() as stack:
        yield SimpleNamespace(url=serve(stack, shards)[0], pairs=pairs)


@pytest.fixture
def live(page, served):
    page.goto(served.url)
    expect(page.locator(".leaderboard")).to_have_count(3)
    return page


def test_the_first_screen_shows_the_whole_pipeline_and_the_best_model(live):
    expect(tile(live, "Events")).to_have_text("1,000")
    board = live.locator(".leaderboard").first
    expect(board).to_be_in_viewport(ratio=1)
    baselines = [f"{name}baseline" for name in ("running_mean", "running_median", "last_label")]
    expect(board.locator("tbody td:first-child")).to_have_text(
        ["served", "ridgechampion", "tree", *baselines]
    )
    expect(board.locator(".verdict .good")).to_contain_text("less")
    expect(live.get_by_role("button", name="Inject drift")).to_be_hidden()


def test_every_chart_has_data(live):
    for card, count in {"errors": 3, "trace": 3, "roc": 2, "precision": 2, "profit": 1}.items():
        longest = live.locator(f".{card}").evaluate_all(
            """cards => cards.map(card => Math.max(...[...card.querySelectorAll(".series")].map(
                path => path.getAttribute("d").split(/[MLV]/).length)))"""
        )
        assert len(longest) == count
        assert min(longest) > 40, card
    expect(live.locator(".trace .series.band")).to_have_count(1)


def test_the_slider_moves_the_matrix_to_what_that_threshold_decides(live, served):
    window = answers(served.pairs, "alarm")[-600:]
    labels = [row["alarm"] for row, _ in window]

    def shows(decisions):
        cells = confusion_matrix(labels, decisions).ravel()
        expect(card.locator(".matrix b")).to_have_text([str(cell) for cell in cells])

    card = live.locator(".confusion").first
    shows([answer.prediction for _, answer in window])
    card.get_by_role("slider").press("Home")
    shows([True] * len(window))
    card.get_by_role("slider").press("End")
    shows([answer.probabilities["true"] >= 1 for _, answer in window])
    card.get_by_role("button", name="Show as served").click()
    shows([answer.prediction for _, answer in window])


def test_markup_in_keys_classes_tasks_and_reasons_shows_as_text(live):
    card = live.locator(".confusion").last
    card.get_by_role("combobox").select_option(CLASS)
    card.get_by_role("slider").press("ArrowLeft")
    expect(card.locator("thead th")).to_have_text(["the rest", CLASS])
    expect(live.locator(".worst").first).to_contain_text(KEY)
    expect(live.locator("h2").last).to_have_text(TASK)
    expect(live.locator(".rejections")).to_contain_text("<u>warm</u>")
    expect(live.locator("main img, main u, main script")).to_have_count(0)


def test_the_keyboard_chooses_a_key_and_reads_its_values(live, served):
    key = "a&b=c#d"
    button = live.locator(".worst").first.get_by_role("button", name=key)
    button.press("Enter")
    expect(button).to_have_attribute("aria-pressed", "true")
    expect(button).to_be_focused()

    live.reload()
    row, answer = [pair for pair in answers(served.pairs, "level") if pair[0]["key"] == key][-1]
    trace = live.locator(".trace").first
    trace.locator(".frame").press("End")
    low, high = answer.interval
    expect(trace.locator(".tooltip b")).to_have_text(
        [f"{answer.prediction:#.4g}", f"{low:#.4g} to {high:#.4g}", f"{row['level']:#.4g}"]
    )


def test_hovering_reads_every_model_and_the_legend_hides_one(live):
    chart = live.locator(".errors").first
    chart.get_by_role("button", name="tree").click()
    chart.locator(".frame").hover()
    expect(chart.locator(".tooltip p:has(b) span")).to_have_text(
        ["served", "ridge", "last_label", "running_mean", "running_median"]
    )


def test_a_narrow_window_needs_no_sideways_scrolling(live):
    live.set_viewport_size({"width": 340, "height": 700})
    fits = """() => document.documentElement.scrollWidth <= innerWidth
        && [...document.querySelectorAll(".frame > div > svg")].every(
            chart => chart.clientWidth > 250 && chart.clientWidth < innerWidth)"""
    expect(live.locator(".errors svg").first).to_have_attribute("width", "290")
    assert live.evaluate(fits)


def test_the_page_follows_a_stream_from_empty_and_through_an_outage(page, console, stack):
    shards, drifted = learn([])[0], threading.Event()
    url, [host] = serve(stack, shards, drift=drifted.set)
    page.goto(url)
    expect(page.locator("#state")).to_have_text("Waiting for events")
    expect(page.locator(".errors").first).to_contain_text("Waiting for labels")
    expect(page.locator(".badge.champion")).to_have_count(0)

    with host.turn() as held:
        apply(held[0], (Record(row) for row in readings(100)))
    expect(page.locator("#state")).to_have_text("Running")
    expect(tile(page, "Throughput")).not_to_have_text("0")
    page.get_by_role("button", name="Inject drift").click()
    expect(page.locator("#toast")).to_contain_text("Drift injected")
    assert drifted.is_set()
    page.get_by_role("button", name="Undo drift").click()
    expect(page.locator("#toast")).to_contain_text("Drift undone")
    expect(page.get_by_role("button", name="Inject drift")).to_be_visible()
    assert console == []

    stack.close()
    expect(page.locator("#state")).to_have_text("Disconnected")
    expect(tile(page, "Events")).to_have_text("100")
    page.get_by_role("button", name="Inject drift").click()
    expect(page.locator("#toast")).to_have_text("The server does not answer.")
    _, [host] = serve(stack, shards, number=int(url.rpartition(":")[2]))
    host.status.not_ready = "restoring"
    expect(page.locator("#problems")).to_have_text("Not ready: restoring")
    console[:] = [line for line in console if "net::ERR_" not in line]


def test_the_page_asks_for_the_token_until_it_is_right(page, console, stack):
    url, _ = serve(stack, learn(readings(20))[0], token=TOKEN)
    page.goto(url)
    field = page.get_by_label("This server needs its token")
    expect(page.locator("#unlock")).to_contain_text("--token-file")
    field.fill("not the token")
    field.press("Enter")
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    field.fill(TOKEN)
    field.press("Enter")
    expect(tile(page, "Events")).to_have_text("20")
    expect(field).to_be_hidden()
    assert TOKEN not in page.url
    console[:] = [line for line in console if "401" not in line]
