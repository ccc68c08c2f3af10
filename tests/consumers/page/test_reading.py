"""What the reader chooses stays chosen, and what the reader points at stays put."""

import random
import time

import pytest
from msgspec import to_builtins
from playwright.sync_api import expect

from headrace.stream import snapshot
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command
from tests.consumers.page.servers import feed, refresh, serve, tile, watch
from tests.consumers.page.streams import FEATURE, NOISY, PIPELINE, learn, readings

ROWS = list(readings(500))


@pytest.fixture
def host(page, stack):
    url, [host] = serve(stack, learn(ROWS[:300])[0])
    watch(page, url)
    return host


def spoiled(key):
    return [
        row | {"key": key, "level": row["level"] + 90 * (n % 2)}
        for n, row in enumerate(ROWS[300:320])
    ]


def test_the_address_holds_the_view_and_back_undoes_each_choice(page, host):
    def shows(page, overall, key, hidden):
        expect(page.get_by_label("Overall")).to_be_checked(checked=overall)
        expect(page.get_by_role("combobox", name="Key").nth(1)).to_have_value(key)
        tree = page.locator(".errors").first.get_by_role("button", name="tree")
        expect(tree).to_have_attribute("aria-pressed", str(not hidden).lower())

    page.get_by_label("Overall").check()
    page.locator(".errors").first.get_by_role("button", name="tree").click()
    page.locator(".worst").nth(1).get_by_role("button", name="a&b=c#d").click()
    with page.context.new_page() as elsewhere:
        elsewhere.goto(page.url)
        shows(elsewhere, True, "a&b=c#d", True)
        expect(elsewhere.locator("#task-alarm")).to_be_in_viewport()
        expect(elsewhere.locator("#tiles")).not_to_be_in_viewport()
    for view in ((True, "", True), (True, "", False), (False, "", False)):
        page.go_back()
        shows(page, *view)


def test_a_key_can_be_pasted_with_spaces_and_cleared(page, host):
    card = page.locator(".trace").first
    pressed = page.locator(".worst").first.locator("[aria-pressed=true]")
    first = pressed.text_content()
    card.get_by_role("combobox", name="Key").fill(f"  {NOISY} ")
    card.get_by_role("combobox", name="Key").press("Enter")
    expect(pressed).to_have_text(NOISY)
    expect(card.locator(".series.dots")).to_be_attached()
    card.get_by_role("button", name="Clear").click()
    expect(pressed).to_have_text(first)
    assert "key=" not in page.url


def test_rows_stay_under_the_pointer(page, host):
    rows = page.locator(".worst").first.get_by_role("button")
    before = rows.all_text_contents()
    rows.first.hover()
    feed(host, spoiled("newcomer"))
    expect(tile(page, "Events")).to_have_text("320")
    assert rows.all_text_contents() == before

    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("combobox", name="Key").first).to_have_value(before[0])
    page.mouse.move(0, 0)
    expect(rows.first).to_have_text("newcomer")


def test_pause_holds_every_figure_while_another_key_is_chosen(page, host):
    page.get_by_role("button", name="Pause").click()
    figures = page.locator("#tiles, .leaderboard, .worst table, .matrix")
    before = figures.all_text_contents()
    feed(host, ROWS[300:])
    page.clock.fast_forward(30_000)
    page.locator(".worst").first.get_by_role("button", name=NOISY).click()
    expect(page.locator(".trace .series.dots").first).to_be_attached()
    expect(page.locator(".trace").first).not_to_contain_text("Asking")
    assert figures.all_text_contents() == before
    expect(page.locator("#state")).to_have_text("Paused")
    expect(page.locator("#age")).to_contain_text("s ago")
    page.get_by_role("button", name="Resume").click()
    expect(tile(page, "Events")).to_have_text("500")


def test_the_list_of_rejections_keeps_its_place(page, host):
    feed(host, [ROWS[300] | {FEATURE: f"bad {n}"} for n in range(20)])
    refresh(page)
    box = page.locator(".rejections .scroll")
    expect(box).to_contain_text("bad 19")
    box.evaluate("box => box.scrollTop = 100")
    feed(host, [ROWS[300] | {FEATURE: "the latest"}])
    refresh(page)
    expect(box).to_contain_text("the latest")
    assert box.evaluate("box => box.scrollTop") == 100


def test_the_leaderboard_says_why_its_first_model_is_not_served(page, host):
    board = page.locator(".leaderboard").first
    expect(board).not_to_contain_text("is first here")
    feed(host, [to_builtins(Command("promote", "level", "tree"))], "commands")
    refresh(page)
    expect(board).to_contain_text("ridge is first here, but the champion is pinned.")


def test_shadows_and_models_from_before_an_edit_are_marked(page, stack):
    tables = PIPELINE.to_dict()
    tables["tasks"]["level"]["models"]["ridge"]["shadow"] = True
    [shard], _ = learn(ROWS[:200], pipeline=Pipeline.from_dict(tables))
    tables["features"]["added"] = "number"
    edited = snapshot.load(snapshot.dump(shard), Pipeline.from_dict(tables))
    watch(page, serve(stack, [edited])[0])
    board = page.locator(".leaderboard").first
    expect(board.locator("tr", has_text="ridge")).to_contain_text("shadow, never served")
    expect(board).to_contain_text("ridge is first here, but it is a shadow")
    expect(board.locator("tr", has_text="tree")).to_contain_text("old features")


def test_a_drifts_flag_tells_of_the_drift_first(page, stack):
    [shard], _ = learn(readings(700, drift_at=500))
    *_, (_, _, time, event) = (m for m in shard.tasks["level"].selector.marks if m[0] == "drift")
    shard.features.drift.marks.extend(("feature_drift", f"f{n}", time - 1, event) for n in range(6))
    watch(page, serve(stack, [shard])[0])
    chart = page.locator(".errors").first
    page.get_by_role("button", name="Pause").click()
    chart.locator(".mark.drift .head").last.hover()
    expect(chart.locator(".tooltip p").first).to_have_text("Drift in the error")
    expect(chart.locator(".tooltip")).to_contain_text("more")


def test_the_error_chart_ends_on_the_newest_labels_though_they_are_dated_back(page, stack):
    draw = random.Random(1)
    late = [
        row | {"time": row["time"] - 30 * 86_400, "level": draw.gauss(20, 80)} for row in ROWS[400:]
    ]
    watch(page, serve(stack, learn(ROWS[:400] + late, shards=2)[0])[0])
    chart = page.locator(".errors").first
    chart.locator(".frame").press("End")
    expect(chart.locator(".tooltip strong")).to_contain_text("Labels")
    assert float(chart.locator(".tooltip b").first.text_content()) > 30
    day = time.strftime("%Y-%m-%d", time.gmtime(late[-1]["time"]))
    expect(page.locator("#tiles")).to_contain_text(f"lately dated {day}")
