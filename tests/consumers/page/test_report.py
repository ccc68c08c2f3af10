import io
import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from headrace.cli.main import app
from headrace.consumers.page.report import write_report
from headrace.stream.pipeline.pipeline import Pipeline
from tests.consumers.page.streams import (
    CLASS,
    COSTS,
    FEATURE,
    KEY,
    NOISY,
    PIPELINE,
    TASK,
    answers,
    learn,
    readings,
)

COURSE = Path(__file__).parents[3] / "examples" / "course.py"


def report(shards, pipeline=PIPELINE, source=""):
    out = io.BytesIO()
    write_report(out, pipeline, shards, source)
    return out.getvalue()


@pytest.fixture
def show(page, tmp_path):
    """Opens a report from a file, with no network."""

    def show(content):
        path = tmp_path / "shown.html"
        path.write_bytes(content)
        page.context.set_offline(True)
        page.goto(path.as_uri())
        return page

    return show


@pytest.fixture(scope="module")
def learned():
    return learn([*readings(1000), {"time": 1.8e9, FEATURE: "<u>warm</u>"}], shards=2)


def cells(card, first):
    return card.locator("tr", has=card.page.get_by_text(first, exact=True)).locator("td")


def test_the_report_opens_offline_with_charts_and_markup_as_text(show, learned):
    page = show(report(learned[0], source=KEY))
    expect(page.locator(".frame .series").first).to_be_visible()
    expect(page.locator(".frame:has(.series)")).to_have_count(11)
    expect(page.locator(".top")).to_contain_text(KEY)
    for text in (KEY, CLASS, TASK, FEATURE, "<u>hall</u>", "<u>warm</u>"):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main img, u")).to_have_count(0)

    page.locator(".worst").first.get_by_role("button", name=NOISY).click()
    expect(page.locator(".trace input").first).to_have_attribute("placeholder", NOISY)
    expect(page.locator(".frame:has(.series)")).to_have_count(11)
    page.set_viewport_size({"width": 340, "height": 700})
    expect(page.locator(".errors svg").first).to_have_attribute("width", "290")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_data_is_summarised_over_all_shards(show, learned):
    shards, pairs = learned
    page = show(report(shards))
    x = np.array([row[FEATURE] for row, _ in pairs])
    shown = cells(page.locator(".features"), FEATURE).all_inner_texts()[3:7]
    assert [float(text.replace("−", "-")) for text in shown] == pytest.approx(
        [x.mean(), x.std(), x.min(), x.max()], rel=0.002
    )
    alarms = sum(row["alarm"] for row, _ in answers(pairs, "alarm"))
    expect(cells(page.locator(".balance").first, "true").nth(1)).to_have_text(str(alarms))


def test_the_tree_and_the_weights_are_shown(show, learned):
    shards, _ = learned
    page = show(report(shards))
    leaves = len(shards[0].explain("level", "tree").rules)
    assert leaves > 2
    expect(page.locator(".tree b")).to_have_count(leaves)
    expect(page.locator(".tree summary").first).to_contain_text(f"{FEATURE} ≤")
    slope = cells(page.locator(".weights").first, FEATURE).nth(1).inner_text()
    assert float(slope) == pytest.approx(3, rel=0.1)


def test_the_profit_curve_peaks_where_the_costs_are_least(show, learned):
    shards, pairs = learned
    window = answers(pairs, "alarm")[-600:]
    labels = np.array([row["alarm"] for row, _ in window])
    chances = np.array([answer.probabilities["true"] for _, answer in window])
    called = chances >= chances[:, None]
    costs = np.where(
        called,
        np.where(labels, COSTS["true_positive"], COSTS["false_positive"]),
        labels * COSTS["false_negative"],
    )
    page = show(report(shards))
    page.get_by_label("Recent").check()
    best = page.locator(".profit header b").inner_text().replace("−", "-")
    assert float(best) == pytest.approx(-costs.mean(axis=1).min(), abs=0.01)


@pytest.mark.parametrize("levels", [[], [5, 5], [5] * 40, [1e90, -1e90, 1e-90] * 9])
def test_a_stream_that_is_empty_flat_or_wild_draws_cleanly(show, levels):
    rows = [row | {"level": y, "alarm": True} for row, y in zip(readings(40), levels, strict=False)]
    page = show(report(learn(rows)[0]))
    expect(page.locator(".leaderboard")).to_have_count(3)
    assert not re.search("NaN|undefined|null|Infinity", page.locator("main").inner_html())


@pytest.mark.long
def test_the_size_does_not_grow_with_the_stream_or_its_keys():
    task = {"kind": "regression", "models": {"level": {"type": "smoothing"}}}
    pipeline = Pipeline.from_dict({"name": "p", "input": {"key": "key"}, "tasks": {"y": task}})

    def size(count):
        rows = ({"key": f"{n // 10:06}", "y": n * 0.37 % 1} for n in range(count))
        return len(report(learn(rows, pipeline=pipeline)[0], pipeline))

    assert size(48_000) < 1.03 * size(12_000)


def test_tune_reports_the_error_against_each_setting(show, tmp_path):
    pipeline, data, out = (tmp_path / name for name in ("p.toml", "rows.jsonl", "tune.html"))
    pipeline.write_text(
        'name = "p"\n[tasks.level]\nkind = "regression"\n'
        'models.smooth = { type = "smoothing", rate = [0.05, 0.3, 0.9] }\n'
    )
    data.write_text("\n".join(json.dumps(row) for row in readings(300)))
    arguments = ["tune", pipeline, data, "--jobs", 1, "--folds", 2, "--report", out]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0

    page = show(out.read_bytes())
    expect(page.locator(".settings")).to_contain_text("smooth.rate = 0.05")
    expect(page.locator(".figure .legend button")).to_have_text(
        ["validation", "already learned", "winner"]
    )
    page.locator(".figure .frame").press("End")
    trial = cells(page.locator(".trials"), "smooth.rate = 0.9").all_inner_texts()
    expect(page.locator(".tooltip strong")).to_have_text("0.9")
    expect(page.locator(".tooltip b").first).to_have_text(trial[2])
    expect(page.locator(".tooltip b").nth(2)).to_have_text(trial[1])


@pytest.mark.parametrize(("options", "marked"), [([], 0), (["--trials", 2, "--seed", 3], 2)])
def test_a_curve_along_which_other_settings_vary_says_so(show, tmp_path, options, marked):
    pipeline, data, out = (tmp_path / name for name in ("p.toml", "rows.jsonl", "tune.html"))
    pipeline.write_text(
        'name = "p"\n[tasks.level]\nkind = "regression"\n'
        'models.s = { type = "smoothing", rate = [0.1, 0.2, 0.4], initial = [0.0, 9.0, 20.0] }\n'
    )
    data.write_text("\n".join(json.dumps(row) for row in readings(100)))
    arguments = ["tune", pipeline, data, "--jobs", 1, "--report", out, *options]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    page = show(out.read_bytes())
    expect(page.locator(".figure")).to_have_count(2)
    expect(page.get_by_text("other settings vary too")).to_have_count(marked)


def test_the_course_example_draws_the_courses_numbers(show, tmp_path, monkeypatch):
    out = tmp_path / "course.html"
    monkeypatch.setattr(sys, "argv", ["course.py", str(out)])
    runpy.run_path(str(COURSE), run_name="__main__")

    page = show(out.read_bytes())
    expect(page.locator(".figure").first.locator(".series")).to_have_count(5)
    expect(page.locator(".figure").last.locator(".series.point")).to_have_count(1)
    smoothing, sse = json.loads(page.locator("#data").text_content())["figures"]
    estimates = [22.75874091413896, 23.51523706238935, 23.730677443950075, 23.51523737069764]
    for run, estimate in zip(smoothing["series"][1:], estimates, strict=True):
        assert run["y"][49:] == pytest.approx([estimate] * 101, rel=1e-12)
    curve, mean = sse["series"]
    assert mean["x"] == pytest.approx([22.004429041672164])
    assert [min(curve["y"])] == mean["y"] == pytest.approx([2326.4261589456646])


def test_several_horizons_share_their_cards_and_draw_a_curve(show):
    task = {"kind": "regression", "interval": 0.9, "horizon": {"every": "4m", "up_to": "12m"}}
    document = PIPELINE.to_dict() | {"tasks": {"level": task}}
    pipeline = Pipeline.from_dict(document)
    shards, pairs = learn(readings(120), pipeline=pipeline)
    page = show(report(shards, pipeline))
    expect(page.locator(".leaderboard")).to_have_count(1)
    expect(page.locator(".horizons button")).to_have_text(["4m", "8m", "12m"])

    page.locator(".worst:not(.horizons)").get_by_role("button", name=NOISY).click()
    page.locator(".curve .frame").press("End")
    furthest = [p for row, p in pairs if row["key"] == NOISY][-1].tasks["level"].forecasts[-1]
    expect(page.locator(".curve .tooltip strong")).to_contain_text(f"{furthest.for_:%H:%M}")
    shown = page.locator(".curve .tooltip b").first.inner_text()
    assert float(shown) == pytest.approx(furthest.prediction, abs=0.06)

    page.get_by_role("button", name="12m").click()
    expect(page.locator(".leaderboard header")).to_contain_text("12m ahead")
    expect(page.locator(".trace h3")).to_contain_text("12m ahead")
