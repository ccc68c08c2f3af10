"""The curves' dots and the slider, on the live page and in the report."""

import io

import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix

from headrace.consumers.page.report import write_report
from tests.consumers.http.served import hosting, served
from tests.shards import apply, records, shard

COSTS = {"false_positive": 1.0, "false_negative": 200.0}
LOGISTIC = {"logistic": {"type": "logistic", "rate": 0.05}}
# A dot's place in its chart, from 0 to 1 along the grid in both directions.
PLACE = """card => {
  const lines = [...card.querySelectorAll(".grid")].map(line => line.getBBox());
  const [bottom, top] = [lines[0], lines.at(-1)];
  const dot = card.querySelector(".series.point").getBBox();
  return [(dot.x - bottom.x) / bottom.width, (bottom.y - dot.y) / (bottom.y - top.y)];
}"""


def learned(x, labels, **task):
    """A shard, and the labels that it scored beside its answers."""
    learner = shard(LOGISTIC, "classification", {"x": "number"}, {"window": len(x)} | task)
    rows = [{"x": a, "y": y} for a, y in zip(x.tolist(), labels.tolist(), strict=True)]
    answers = [each.tasks["y"] for each in apply(learner, records(rows))]
    scored = [n for n, each in enumerate(answers) if each.prediction is not None]
    return learner, labels[scored], [answers[n] for n in scored]


@pytest.fixture(scope="module")
def rare():
    """0.4% positives, with a threshold that follows the costs."""
    draw = np.random.default_rng(0)
    labels = draw.random(10_000) < 0.004
    return learned(draw.normal(labels * 1.0), labels, threshold="profit", costs=COSTS)


@pytest.fixture(scope="module")
def three():
    draw = np.random.default_rng(0)
    labels = draw.choice(3, 900)
    return learned(draw.normal(labels * 0.7), labels)


@pytest.fixture(params=["live", "report"])
def show(request, page, stack, tmp_path):
    def show(learner, span):
        if request.param == "live":
            host = hosting({0: []}, pipeline=learner.pipeline)
            with host.turn() as shards:
                shards[0] = learner
            page.goto(str(stack.enter_context(served(host)).base_url))
        else:
            write_report(out := io.BytesIO(), learner.pipeline, [learner])
            (path := tmp_path / "report.html").write_bytes(out.getvalue())
            page.goto(path.as_uri())
        page.get_by_label(span).check()
        return page

    yield show
    page.goto("about:blank")


def shows(page, labels, decisions):
    """The matrix and both dots are those of these decisions."""
    cells = confusion_matrix(labels, decisions).ravel()
    expect(page.locator(".matrix b")).to_have_text([f"{cell:,}" for cell in cells])
    has_dots(page, *cells)


def has_dots(page, tn, fp, fn, tp):
    recall = tp / (tp + fn)
    assert 0.1 < recall < 1
    for card, place in {
        ".roc": (fp / (fp + tn), recall),
        ".precision": (recall, tp / (tp + fp)),
    }.items():
        assert page.locator(card).evaluate(PLACE) == pytest.approx(place, abs=0.008)


def test_the_dots_are_the_served_point_of_a_rare_class(show, rare):
    learner, labels, answers = rare
    page = show(learner, "Overall")
    shows(page, labels, [each.prediction for each in answers])
    shown = page.locator(".threshold output").inner_text()
    assert float(shown) == pytest.approx(learner.view().tasks["y"].threshold, rel=0.005)


def test_the_dots_are_the_served_point_of_one_class_among_three(show, three):
    learner, labels, answers = three
    page = show(learner, "Recent")
    page.get_by_label("Class").select_option("1")
    has_dots(page, *confusion_matrix(labels == 1, [a.prediction == 1 for a in answers]).ravel())


def test_the_address_keeps_the_class_and_the_threshold(show, three):
    page = show(three[0], "Recent")
    page.get_by_label("Class").select_option("2")
    page.get_by_role("slider").press("Home")
    page.reload()
    expect(page.locator(".matrix thead th")).to_have_text(["the rest", "2"])
    expect(page.locator(".confusion")).to_contain_text("recall 100.0%")
    page.go_back()
    expect(page.locator(".confusion")).to_contain_text("As served")


def test_the_slider_has_a_step_at_every_score_of_a_rare_class(show, rare):
    learner, labels, answers = rare
    chances = np.array([each.probabilities.get("true", 0) for each in answers])
    page = show(learner, "Recent")
    steps = page.get_by_role("slider").evaluate("""slider => {
      const card = slider.closest(".card");
      return Array.from({ length: Number(slider.max) + 1 }, (_, step) => {
        slider.value = step;
        slider.dispatchEvent(new Event("input"));
        return [...card.querySelectorAll(".matrix b, output")].map(each => each.textContent);
      });
    }""")
    by_cells = {tuple(int(cell.replace(",", "")) for cell in step[:4]): step[4] for step in steps}
    assert np.median(chances[labels]) < 0.02
    for score in chances[labels]:
        shown = by_cells[tuple(confusion_matrix(labels, chances >= score).ravel())]
        assert float(shown) == pytest.approx(score, rel=0.005)

    page.get_by_role("button", name="Show as served").click()
    shows(page, labels, [each.prediction for each in answers])
