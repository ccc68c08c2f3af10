"""/docs in a real browser."""

import json

from playwright.sync_api import expect

from headrace.stream.pipeline.pipeline import Pipeline
from tests.cli.test_run import run
from tests.consumers.http.served import TOKEN, document, hosting, served, spread
from tests.topics import eventually


def route(page, path):
    page.get_by_text(path, exact=True).click()
    return page.locator(".opblock", has=page.get_by_text(path, exact=True))


def test_a_token_with_curly_quotes_is_asked_for_again(page, console):
    replies, questions = [f"“{TOKEN}”", None, f"“{TOKEN}”", "a-wrong-token", TOKEN], []

    def answer(dialog):
        questions.append(dialog.message)
        dialog.accept(reply) if (reply := replies.pop(0)) else dialog.dismiss()

    page.on("dialog", answer)
    with served(hosting({0: []}), TOKEN) as client:
        page.goto(str(client.base_url.join("/docs")))
        expect(page.locator("#docs")).to_contain_text("Reload the page to enter it")
        page.evaluate("sessionStorage.setItem('token', '“left behind”')")
        page.reload()
        expect(page.get_by_text("/predict", exact=True)).to_be_visible()
        page.reload()
        expect(page.get_by_text("/predict", exact=True)).to_be_visible()
    assert ["curly" in each for each in questions] == [False, True, False, True, False]
    assert "refused" in questions[-1]
    assert all("401" in line for line in console), console
    console.clear()


def test_the_example_answer_has_the_tasks_and_fields_of_a_real_one(page):
    tables = document(features={"temp": "number", "shop": "id", "memo": "text"})
    tables["tasks"]["mode"] = {"kind": "classification", "classes": ["heat", "cool"]}
    rows = [{"unit": "a", "temp": 1, "beta": 8, "mode": "cool"}]
    with served(hosting({0: rows}, pipeline=Pipeline.from_dict(tables))) as client:
        page.goto(str(client.base_url.join("/docs")))
        shown = route(page, "/predict").locator(".response[data-code='200'] .example")
        example = json.loads(shown.inner_text())
        event = json.loads(page.locator("textarea").input_value())
        real = client.post("/predict", json=event).json()

    def shape(answer):
        return [(name, list(each)) for name, each in answer["tasks"].items()]

    assert shape(example) == shape(real)
    assert list(example["tasks"]["mode"]["probabilities"]) == ["heat", "cool"]


def test_an_event_and_its_label_go_from_the_docs_through_kafka(page, tmp_path, broker, name):
    def post(path, **changes):
        """Send the example that the page offers."""
        block = route(page, path)
        expect(block.locator("textarea")).to_contain_text('"id"')
        body = json.loads(block.locator("textarea").input_value()) | changes
        block.locator("textarea").fill(json.dumps(body))
        block.get_by_role("button", name="Execute").click()
        expect(block.locator(".live-responses-table")).to_contain_text('"written": 1')

    with run(tmp_path, document(name), broker, "--partitions", "1") as (_, client):
        eventually(lambda: spread(client))
        page.goto(str(client.base_url.join("/docs")))
        post("/events")
        eventually(lambda: client.get("/scores").json().get("waiting") == 1)
        post("/labels", beta=8)
        eventually(lambda: client.get("/scores").json().get("waiting") == 0)
        scores = client.get("/scores").json()
    # The model starts at 0.
    assert scores["tasks"]["beta"]["models"]["halfway"]["overall"]["mae"] == 8
    assert (scores["events"], scores["rejected"]) == (1, 0)
