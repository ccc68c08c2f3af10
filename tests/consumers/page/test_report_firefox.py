"""The reports of `tune` and of a failed replay, in Firefox."""

import pytest
from selenium.webdriver import Keys

from tests.consumers.page.checks import ILLEGIBLE
from tests.consumers.page.test_decisions import PLACE
from tests.consumers.page.test_firefox import firefox, tab
from tests.consumers.page.test_report_facts import NOISE, OCCUPIED, daily, reported, room

__all__ = ["firefox", "tab"]
pytestmark = pytest.mark.long


def test_a_tuning_marks_its_winner_and_its_dots_follow_the_matrix(tab, tmp_path):
    def dot_follows_the_matrix():
        tn, fp, fn, tp = map(int, tab.texts(".matrix b"))
        place = tab.run(f"return ({PLACE})(arguments[0])", tab.find(".roc"))
        return place == pytest.approx([fp / (fp + tn), tp / (tp + fn)], abs=0.008)

    tab.driver.get(reported(tmp_path, "tune", room(), tasks={"y": OCCUPIED})[1])
    tab.says(".winner", "It does not overfit")
    assert tab.texts(".trials tr:has(.badge) .tried") == ["knn.k = 200"] * 2
    tab.until(lambda: len(tab.texts(".frame .plot")) == len(tab.texts(".frame")) == 5)
    assert tab.run(f"return {ILLEGIBLE}") == []
    assert dot_follows_the_matrix()
    tab.find(".threshold input").send_keys(Keys.HOME)
    tab.until(lambda: tab.texts(".matrix b") == ["0", "70", "0", "30"])
    assert dot_follows_the_matrix()


def test_a_failed_replay_has_its_banner(tab, tmp_path):
    tab.driver.get(reported(tmp_path, "replay", daily(NOISE[:50]), features={"z": "number"})[1])
    tab.says("[role=alert]", "'z' is in no record")
