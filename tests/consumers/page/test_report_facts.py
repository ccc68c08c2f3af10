"""What the reports of `replay` and `tune` say, against the files that they were made from."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from headrace.stream.pipeline.write import to_toml
from tests.cli.calling import headrace
from tests.consumers.page.test_report import cells

DAY = 86_400
START = 1_704_067_200  # 2024-01-01
SMOOTH = {"kind": "regression", "models": {"smooth": {"type": "smoothing"}}}
TABLES = {"name": "p", "input": {"time": "t"}, "features": {"x": "number"}, "tasks": {"y": SMOOTH}}
KNN = {"type": "knn", "weights": "uniform", "k": [1, 200, 15]}
OCCUPIED = {"kind": "classification", "models": {"knn": KNN}}
NOISE = np.random.default_rng(0).normal(size=500).tolist()


def reported(folder, command, rows, **tables):
    """How the command ended, and its report's address."""
    pipeline, data, out = (folder / name for name in ("p.toml", "rows.jsonl", "out.html"))
    pipeline.write_text(to_toml(TABLES | tables))
    data.write_text("\n".join(map(json.dumps, rows)))
    return headrace(command, pipeline, data, "--report", out, "--jobs", 1), out.as_uri()


@pytest.fixture
def run(page, tmp_path):
    """Runs a command on these rows, and opens its report."""

    def run(command, rows, **tables):
        ended, url = reported(tmp_path, command, rows, **tables)
        page.goto(url)
        expect(page.locator(".tiles")).to_be_visible()
        return ended

    return run


def daily(values):
    return [{"t": START + DAY * n, "x": x, "y": x} for n, x in enumerate(values)]


def room():
    """It is empty throughout the usual validation part."""
    used = [n % 10 < 3 and not 320 <= n < 400 for n in range(500)]
    pairs = zip(daily(NOISE), used, strict=True)
    return [row | {"x": 3 * y + row["x"], "y": y} for row, y in pairs]


def test_the_data_is_described_as_it_is_with_its_outliers_and_its_last_time(run, page):
    values = np.array([*NOISE[:100], 5000, *NOISE[100:120]])
    run("replay", daily(values.tolist()))
    shown = cells(page.locator(".features"), "x").all_inner_texts()[3:5]
    assert [float(text) for text in shown] == pytest.approx(
        [values.mean(), values.std()], rel=0.001
    )
    expect(page.locator(".tiles")).to_contain_text("up to 2024-04-30 00:00")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_failed_replay_says_so_first(run, page):
    ended = run("replay", daily(NOISE[:50]), features={"<u>x": "number"})
    assert ended.code == 1
    banner = page.get_by_role("alert")
    expect(banner).to_contain_text("This replay failed")
    expect(banner).to_contain_text("'<u>x' is in no record")
    expect(banner).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("label", [None, True])
def test_a_finished_replay_waits_for_nothing(run, page, label):
    rows = [row | {"y": None, "z": label} for row in daily(NOISE[:50])]
    run("replay", rows, tasks={"y": SMOOTH, "z": {"kind": "classification"}})
    expect(page.locator(".errors").first).to_contain_text("No label was scored")
    assert "Waiting for" not in page.locator("main").inner_text()


def test_no_line_crosses_a_gap_in_time(run, page):
    hours = [*range(150), *range(150 + 68 * 24, 300 + 68 * 24)]
    run(
        "replay",
        [{"t": START + 3600 * h, "x": x, "y": x} for h, x in zip(hours, NOISE, strict=False)],
    )
    for card in (".errors", ".trace"):
        crossings = page.locator(f"{card} .series").evaluate_all("""paths => paths.map(path => {
          const { x, width } = path.getBBox();
          const places = Array.from({ length: 200 }, (_, i) =>
            path.getPointAtLength(path.getTotalLength() * i / 199).x);
          return places.filter(at => Math.abs(at - x - width / 2) < width / 4).length;
        })""")
        assert set(crossings) == {0}


def test_on_paper_no_table_is_cut_off(run, page):
    names = [f"a_sensor_with_a_very_long_name_on_the_third_floor_{n}" for n in range(30)]
    rows = [row | dict.fromkeys(names, row["x"]) | {"room": "r" * 80} for row in daily(NOISE[:40])]
    run("replay", rows, features=dict.fromkeys(names, "number") | {"room": "category"})
    hidden = """boxes => boxes.filter(box =>
      box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1).length"""
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    assert page.locator(".scroll").evaluate_all(hidden) > 0
    page.emulate_media(media="print")
    assert page.locator(".scroll").evaluate_all(hidden) == 0


def test_a_tuning_shows_the_winner_with_its_three_figures(run, page):
    ended = run("tune", room(), tasks={"y": OCCUPIED})
    winner = page.locator(".winner")
    for text in (" ".join(ended.err.split()), page.locator("main").inner_text()):
        assert "class false in 80 of its 80 labels, so 4 folds" in text
        assert "It does not overfit" in text

    parts = [cells(winner, p).all_inner_texts() for p in ("Already learned", "Validation", "Test")]
    assert [part[1] for part in parts] == ["320", "320", "100"]
    printed = re.search(r"winner +(\S+) +(\S+) ± \S+ +(\S+)", ended.err).groups()
    assert [float(part[2]) for part in parts] == pytest.approx([*map(float, printed)], rel=0.005)

    assert "k = 200" in ended.out
    expect(page.locator(".trials tr:has(.badge) .tried")).to_have_text(["knn.k = 200"] * 2)
    page.locator(".figure .frame").press("Home")
    expect(page.locator(".tooltip")).not_to_contain_text("winner")
    page.locator(".figure .frame").press("ArrowRight")
    expect(page.locator(".tooltip")).to_contain_text(re.compile("200validation.*winner"))


def test_a_tuning_that_tells_no_trials_apart_names_no_winner(run, page):
    knn = {"type": "knn", "window": [1000, 2000]}
    ended = run("tune", daily(NOISE[:100]), tasks={"y": SMOOTH | {"models": {"knn": knn}}})
    assert "There is no winner" in ended.err
    expect(page.locator(".problem").first).to_contain_text("There is no winner")
    expect(page.get_by_text("winner", exact=True)).to_have_count(0)


def test_a_tuning_does_not_pass_a_baselines_figures_off_as_the_models(run, page):
    walk = np.cumsum(NOISE[:300]).tolist()
    rows = [row | {"y": y} for row, y in zip(daily(NOISE[200:]), walk, strict=True)]
    knn = {"type": "knn", "k": [1, 5]}
    ended = run("tune", rows, tasks={"y": SMOOTH | {"models": {"knn": knn}}})
    warning = page.locator(".problem", has_text="a baseline (last_label after validation")
    assert warning.inner_text() in " ".join(ended.err.split())
    told = float(re.search(r"is knn, with (\S+)\.$", warning.inner_text())[1])
    ranked = page.locator("tr", has=page.locator(".model", has_text="knn")).locator("td")
    assert told == pytest.approx(float(ranked.nth(1).inner_text()), rel=0.001)


def test_a_forecasts_labels_stand_at_their_own_times(run, page):
    ahead = SMOOTH | {"horizon": ["2d", "5d"]}
    run("replay", daily(range(31)), tasks={"y": ahead})
    tooltip = page.locator(".trace .tooltip")
    page.locator(".trace .frame").press("End")
    expect(tooltip).to_contain_text(re.compile(r"2024-01-31.*actual\s*30\.00"))
    for key in ("End", "ArrowLeft", "ArrowLeft"):
        page.locator(".curve .frame").press(key)
    expect(page.locator(".curve .tooltip")).to_contain_text(
        re.compile(r"2024-01-31.*actual\s*30\.00")
    )


def test_an_error_chart_that_would_be_nearly_all_gap_counts_labels(run, page):
    rows = daily(NOISE[:200])
    run("replay", rows[:100] + [row | {"t": row["t"] + 3650 * DAY} for row in rows[100:]])
    expect(page.locator(".errors .frame")).to_contain_text("Labels")


def test_a_champion_stands_above_the_models_that_it_ties_with(run, page):
    rows = [row | {"y": n % 50 == 25} for n, row in enumerate(daily(NOISE))]
    timid = {"kind": "classification", "models": {"timid": {"type": "logistic"}}}
    run("replay", rows, tasks={"y": timid})
    board = page.locator(".leaderboard")
    first, second = (board.locator("tr:has(td)").nth(n).locator("td") for n in (1, 2))
    assert first.nth(1).inner_text() == second.nth(1).inner_text()
    expect(second.first).to_have_text("timid")
    expect(first.first).to_contain_text("champion")
    expect(board).not_to_contain_text("is first here")
