import pytest
from playwright.sync_api import expect

from tests.consumers.page.test_report import report, show
from tests.shards import apply, pinned, records, rows, shard

__all__ = ["show"]

STEM = "building_seventeen_north_wing_air_handling_unit_supply_"
PRESSURE, NOISE, HEAT = f"{STEM}pressure", f"{STEM}noise", "heat and power → kW"


@pytest.fixture(scope="module")
def content():
    models = {
        "m": {"type": "knn"},
        "ridge": {"type": "ridge"},
        "tree": {"type": "hoeffding_tree", "max_depth": 2, "grace_period": 50, "delta": 0.01},
    }
    learning = pinned(shard(models, features=dict.fromkeys([NOISE, PRESSURE, HEAT], "number")))
    data = [
        {PRESSURE: 1e4 * row["b"], NOISE: row["c"] / 1e4, HEAT: row["a"]}
        | {"y": 0.1 * row["b"] + 3 * row["a"]}
        for row in rows(2000)
    ]
    apply(learning, records(data))
    return report([learning], learning.pipeline)


def test_every_model_has_a_card_that_ranks_by_effect_and_rules_keep_names_whole(show, content):
    page = show(content)
    cards = page.locator(".learned:visible")
    expect(cards.first.locator("header")).to_contain_text("What m learnedchampion")
    expect(cards).to_have_count(3)
    for card in cards.filter(has_not=page.locator(".tree")).all():
        expect(card.locator(".effects td:first-child")).to_have_text([HEAT, PRESSURE, NOISE])
    expect(page.locator(".tree summary").first).to_contain_text(f"{HEAT} ≤")
    expect(page.locator(".tree > details")).to_have_count(2)


@pytest.mark.parametrize("width", [390, 1280, 1920])
def test_no_name_or_weight_is_cut_off(show, content, width):
    page = show(content)
    page.set_viewport_size({"width": width, "height": 800})
    expect(page.locator(".weights td").filter(has_text=NOISE)).to_have_count(1)
    cut = page.locator(".learned :is(.scroll, td, h3)").evaluate_all(
        """nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1
            || node.getBoundingClientRect().right > innerWidth).map(node => node.textContent)"""
    )
    assert cut == []
