"""The page's main behaviours in Firefox, which Playwright cannot drive as Debian builds it."""

import threading

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from headrace.consumers.page.report import write_report
from tests.consumers.page import long_names
from tests.consumers.page.checks import ILLEGIBLE, REDRAWN
from tests.consumers.page.servers import feed, serve, without_shards
from tests.consumers.page.streams import KEY, NOISY, PIPELINE, learn, readings
from tests.programs import need

pytestmark = pytest.mark.long

# Background networking that geckodriver leaves on.
OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "browser.region.update.enabled": False,
}
ROWS = list(readings(400))


class Tab:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def find(self, selector):
        return self.until(lambda: self.driver.find_element("css selector", selector))

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
        return self.run(script, selector)

    def until(self, probe):
        wait = WebDriverWait(self.driver, 30, 0.1, [StaleElementReferenceException])
        return wait.until(lambda _: probe())

    def says(self, selector, words):
        self.until(lambda: any(words in text for text in self.texts(selector)))

    def counts(self, events):
        self.until(lambda: self.texts("#tiles b")[1:2] == [events])

    def click(self, selector):
        self.until(lambda: self.find(selector).click() or True)


@pytest.fixture(scope="module")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = need("firefox-esr", "apt-get install firefox-esr")
    options.add_argument("-headless")
    options.enable_bidi = True
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    driver = need("geckodriver", "micromamba install --channel conda-forge geckodriver")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        yield firefox


@pytest.fixture
def tab(firefox, console, stack):
    handler = firefox.script.add_javascript_error_handler(lambda error: console.append(error))
    resize(firefox, 1280)
    yield Tab(firefox)
    firefox.get("about:blank")
    firefox.script.remove_javascript_error_handler(handler)


def resize(firefox, width):
    viewport = {"width": width, "height": 800}
    firefox.browsing_context.set_viewport(context=firefox.current_window_handle, viewport=viewport)


def test_the_page_draws_and_reads_every_chart_and_shows_markup_as_text(tab, stack):
    tab.driver.get(serve(stack, learn(ROWS, shards=2)[0])[0])
    tab.counts("400")
    tab.until(lambda: len(tab.texts(".frame .plot")) == len(tab.texts(".frame")) == 11)
    assert KEY in tab.texts(".worst button")
    assert tab.texts("main img, main u, main script") == []
    tab.find(".errors .frame").send_keys(Keys.END)
    tab.says(".tooltip", "ridge")
    served = tab.texts(".matrix b")
    tab.find(".threshold input").send_keys(Keys.HOME)
    tab.until(lambda: tab.texts(".matrix b") != served)


def test_figures_are_partial_then_stale_and_a_hung_server_is_disconnected(tab, stack):
    (answering := threading.Event()).set()
    url, hosts = serve(stack, learn(ROWS, shards=2)[0], answering=answering)
    tab.driver.get(url)
    tab.counts("400")
    with without_shards(hosts[1], "restoring"):
        tab.counts("200")
        tab.says("#state", "Partial")
        with without_shards(hosts[0], "Kafka is away"):
            tab.counts("400")
            tab.says("#age", "s ago")
            assert tab.find("#tiles").value_of_css_property("filter") == "grayscale(1)"
    tab.until(lambda: tab.texts("#age, #problems") == ["", ""])
    answering.clear()
    tab.says("#state", "Disconnected")
    assert tab.texts("#problems") == ["The server does not answer. Trying again…"]


def test_the_address_holds_the_view(tab, stack):
    def view():
        overall, key = tab.find("[value=overall]"), tab.find(".trace input")
        return overall.is_selected(), key.get_property("value")

    tab.driver.get(serve(stack, learn(ROWS)[0])[0])
    tab.click("[value=overall]")
    tab.find("#keys-1").find_element("xpath", "../input").send_keys(f" {NOISY} ", Keys.ENTER)
    tab.until(lambda: view() == (True, NOISY))
    address = tab.driver.current_url
    tab.driver.back()
    tab.until(lambda: view() == (True, ""))
    tab.driver.get("about:blank")
    tab.driver.get(address)
    tab.until(lambda: view() == (True, NOISY))
    assert (
        0
        < tab.run("return arguments[0].getBoundingClientRect().top", tab.find("#task-alarm"))
        < 400
    )


def test_a_slow_click_lands_on_its_row_and_pause_holds(tab, stack):
    url, [host] = serve(stack, learn(ROWS[:300])[0])
    tab.driver.get(url)
    tab.counts("300")
    tab.run("arguments[0].scrollIntoView({block: 'center'})", tab.find(".worst"))
    tab.until(
        lambda: not ActionChains(tab.driver).move_to_element(tab.find(".worst button")).perform()
    )
    aimed = tab.texts(".worst button")[0]
    ActionChains(tab.driver).click_and_hold().perform()
    feed(
        host, [row | {"key": "newcomer", "level": 99.0 * n} for n, row in enumerate(ROWS[300:320])]
    )
    ActionChains(tab.driver).pause(2.5).release().perform()
    tab.until(lambda: tab.find(".trace input").get_property("value") == aimed)

    tab.counts("320")
    tab.click("#pause")
    feed(host, ROWS[320:])
    tab.click('.worst [data-id="unit-1"]')
    tab.find(".trace .series.dots")
    tab.counts("320")
    tab.click("#pause")
    tab.counts("400")


def test_long_names_can_be_read_at_any_width(tab, stack):
    shards, _ = learn(long_names.readings(500), pipeline=long_names.PIPELINE)
    tab.driver.get(serve(stack, shards)[0])
    tab.counts("500")
    for width in (390, 1280, 1920):
        resize(tab.driver, width)
        tab.until(lambda: tab.run(f"return {REDRAWN}"))
        assert (tab.run("return innerWidth"), tab.run(f"return {ILLEGIBLE}")) == (width, [])


def test_the_report_opens_from_a_file_and_keeps_its_view(tab, tmp_path):
    with (tmp_path / "report.html").open("wb") as out:
        write_report(out, PIPELINE, learn(ROWS)[0])
    tab.driver.get((tmp_path / "report.html").as_uri())
    tab.click(f'.worst [data-id="{NOISY}"]')
    tab.driver.refresh()
    tab.says(".worst [aria-pressed=true]", NOISY)
    tab.find(".trace .series.dots")
