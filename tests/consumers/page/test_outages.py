"""What the page says when workers, the server or the labels fail."""

import re
import threading

import pytest
from playwright.sync_api import expect

from headrace.consumers.http import questions
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from tests.consumers.http.served import document
from tests.consumers.page.servers import feed, refresh, serve, tile, watch, without_shards
from tests.consumers.page.streams import FEATURE, PIPELINE, learn, readings
from tests.shards import apply

GREY = "grayscale(1)"


def test_figures_are_marked_as_partial_and_then_kept_greyed_with_their_age(page, stack):
    shards, _ = learn([*readings(200), {"time": 1.8e9, FEATURE: "warm"}], shards=2)
    url, hosts = serve(stack, shards)
    watch(page, url)
    state, age, board = page.locator("#state"), page.locator("#age"), page.locator(".leaderboard")
    expect(board.first.locator(".verdict .good")).to_be_visible()

    with without_shards(hosts[1], "restoring"):
        refresh(page)
        expect(tile(page, "Events")).to_have_text("100")
        expect(state).to_have_text("Partial")
        expect(age).to_have_text("Figures of 1 of 2 shards")
        expect(page.locator(".tile", has_text="Lag")).to_contain_text("in 1 of 2 shards only")
        expect(board.locator("header .partial")).to_have_text(["1 of 2 shards"] * 3)
        expect(page.locator(".verdict :is(.good, .bad)")).to_have_count(0)

        with without_shards(hosts[0], "Kafka is away"):
            refresh(page)
            expect(state).to_have_text("Not ready")
            expect(tile(page, "Events")).to_have_text("200")
            expect(tile(page, "Rejected")).to_have_text("1")
            expect(board).to_have_count(3)
            expect(age).to_have_text(re.compile(r"Figures from \d+ s ago"))
            expect(page.locator("#tiles")).to_have_css("filter", GREY)

    # The counts have fallen and risen, and no record has moved.
    refresh(page)
    expect(age).to_be_empty()
    expect(page.locator("#tiles")).to_have_css("filter", "none")
    assert state.text_content() != "Running"


def test_a_page_opened_in_an_outage_has_no_figures_and_keeps_its_address(page, stack):
    url, [host] = serve(stack, learn(readings(100))[0])
    with without_shards(host, "Kafka is away"):
        page.goto(f"{url}/?span=overall&key=unit-2#task-alarm")
        expect(page.locator("#problems")).to_contain_text("Not ready: Kafka is away")
        expect(page.locator(".tile")).to_have_count(0)
    expect(page.get_by_label("Overall")).to_be_checked()
    expect(page.locator("#task-alarm")).to_be_in_viewport()
    expect(page.get_by_role("combobox", name="Key").first).to_have_value("unit-2")

    host.status.not_ready = "Kafka has not answered for 2 s"
    expect(tile(page, "Lag")).to_have_text("–")


def test_a_server_that_hangs_is_called_disconnected_within_five_seconds(page, stack):
    (answering := threading.Event()).set()
    url, [host] = serve(stack, learn(readings(20))[0], answering=answering)
    host.status.not_ready = "an old reason"
    watch(page, url)
    expect(page.locator("#problems")).to_contain_text("an old reason")
    with page.expect_request("**/pulse"):
        answering.clear()
    # The fifth second is the one between two questions.
    page.clock.run_for(4000)
    assert page.locator("#state").text_content() == "Disconnected"
    assert page.locator("#problems").text_content() == "The server does not answer. Trying again…"
    expect(page.locator("#tiles")).to_have_css("filter", GREY)

    host.status.not_ready = None
    answering.set()
    expect(page.locator("#problems")).to_be_empty()


def test_a_frozen_worker_is_named(page, stack, monkeypatch):
    url, hosts = serve(stack, learn(readings(20), shards=2)[0])
    watch(page, url)
    monkeypatch.setattr(questions, "seconds_for", lambda _: 0.5)
    with hosts[1].turn():
        refresh(page)
        expect(page.locator("#problems")).to_contain_text("did not answer in time")
        expect(page.locator("#problems")).to_contain_text("no worker answers for shard 1")
        expect(page.locator("#state")).to_have_text("Partial")


@pytest.mark.parametrize(("count", "outcome"), [(1, "held"), (2, "unclaimed")])
def test_labels_with_wrong_ids_are_accounted_for(page, stack, count, outcome):
    pipeline = Pipeline.from_dict(document(shards=count))
    url, hosts = serve(stack, shards := [Shard(pipeline, n) for n in range(count)])

    def label(ids):
        for number, host in enumerate(hosts):
            records = [Record({"id": each, "beta": 1}, "labels") for each in ids]
            for record in records:
                record.shard, record.shards = number, count
            with host.turn():
                apply(shards[number], records)

    for number, host in enumerate(hosts):
        feed(host, [{"id": f"e{number}-{n}", "unit": f"u{number}", "temp": 1} for n in range(10)])
    label([f"wrong-{n}" for n in range(1000)])
    watch(page, url)
    expect(page.locator("#state")).to_have_text("Needs attention")
    for panel in (".leaderboard", ".errors", ".trace"):
        expect(page.locator(panel)).to_contain_text("1,000 labels came, and none has met")
    expect(page.locator(".labels tr", has_text=outcome)).to_contain_text("1,000")

    label([f"e{number}-{n}" for number in range(count) for n in range(10)])
    refresh(page)
    expect(tile(page, "Labels")).to_have_text(str(10 * count))
    expect(page.locator("#tiles")).to_contain_text("matched, and 1,000 not")


def test_a_model_that_only_the_new_workers_have_is_marked(page, stack):
    tables = PIPELINE.to_dict()
    tables["tasks"]["level"]["models"]["added"] = {"type": "ridge"}
    old = learn(readings(100), shards=2)[0][0]
    new = learn(readings(100), shards=2, pipeline=Pipeline.from_dict(tables))[0][1]
    watch(page, serve(stack, [old, new])[0])
    expect(page.locator("#problems")).to_contain_text("the model added of level is on 1 of 2")
    expect(page.locator(".leaderboard tr", has_text="added")).to_contain_text("1 of 2 shards")
