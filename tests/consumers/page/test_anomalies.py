import threading
from contextlib import closing

from playwright.sync_api import expect

from headrace.consumers.host import Host
from headrace.consumers.http.app import build_app
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.consumers.page.report import write_report
from headrace.producers.fleet import Fleet
from headrace.stream.shard import Shard
from tests.stream.anomaly.streams import readings, run, spoiled, watching

KEY = "<u>pump</u>"


def broken():
    rows = spoiled(
        readings(400, [KEY, "y", "z"]), "c", 1080, 1200, lambda c, n: c + 5 * (n % 3 == 0)
    )
    rows = spoiled(rows, "a", 1080, 1200, lambda a, n: None if n % 3 == 1 else a)
    run(shard := Shard(watching()), [r for n, r in enumerate(rows) if n < 900 or r["k"] != "z"])
    return shard


def shows_the_episodes(page):
    expect(page.locator(".episode.open")).to_have_count(3)
    expect(page.locator(".episode", has_text="a stopped coming (silent)")).to_have_count(1)
    expect(page.locator(".episode", has_text=KEY)).to_contain_text("c moved unusually, at 5.2")
    expect(page.locator(".episode .series")).to_have_count(2)
    expect(page.locator(".episode").last).to_contain_text("stopped reporting")
    expect(page.locator("main u")).to_have_count(0)


def test_the_report_shows_the_episodes(page, tmp_path):
    with (tmp_path / "report.html").open("wb") as out:
        write_report(out, watching(), [broken()])
    page.goto((tmp_path / "report.html").as_uri())
    shows_the_episodes(page)


def test_a_wild_value_is_compared_with_the_expected_one(page, tmp_path):
    rows = readings(400)
    rows = spoiled(rows, "a", 1080, 1200, lambda a, n: None if n % 3 == 1 else a)
    run(shard := Shard(watching()), spoiled(rows, "a", 360, 400, lambda a, n: 50.0))
    with (tmp_path / "report.html").open("wb") as out:
        write_report(out, watching(), [shard])
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".episode").first).to_contain_text("a was 50.00, expected")


def test_the_page_shows_them_the_metrics_count_them_and_the_demo_breaks_a_unit(page):
    host, fleet = Host(watching()), Fleet()
    with host.turn() as shards:
        shards[0], host.status.not_ready = broken(), None
    with closing(Port("127.0.0.1", 0, None)) as port:
        workers, faults = Workers([in_this_process(host)]), (fleet.inject_drift, fleet.inject_fault)
        app = build_app(watching(), port.access, workers, drift=faults[0], fault=faults[1])
        with port.serving(app, threading.Event()):
            page.goto(port.url)
            shows_the_episodes(page)
            page.get_by_role("button", name="Break a unit").click()
            expect(page.locator("#toast")).to_contain_text("Broke unit-0 (indoor_temp, shift)")
            metrics = page.request.get(f"{port.url.rstrip('/')}/metrics").text()
            page.close()
    assert next(fleet.readings())["indoor_temp"] > next(Fleet().readings())["indoor_temp"] + 3
    assert 'headrace_anomaly_open_episodes{partition="0",pipeline="test",task="odd"} 3' in metrics
    assert "pump" not in metrics
