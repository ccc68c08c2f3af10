import pytest

from tests.consumers.http.served import BEARER, TOKEN, hosting, served

EVENT = {"id": "1", "unit": "a", "temp": 20}
PRIVATE = ["/", "/docs", "/openapi.json", "/scores", "/status", "/overview", "/pulse", "/absent"]
WRITES = ["/predict", "/events", "/labels", "/drift", "/peer/rooms"]
OPEN = ["/metrics", "/healthz", "/readyz"]


@pytest.fixture(scope="module")
def local():
    with served(hosting({0: []})) as client:
        yield client


@pytest.fixture(scope="module")
def exposed():
    with served(hosting({0: []}), TOKEN, loopback=False) as client:
        yield client


@pytest.mark.parametrize("headers", [{}, {"authorization": f"Bearer {TOKEN[:-1]}"}])
def test_off_loopback_only_metrics_and_health_checks_are_open(exposed, headers):
    assert {exposed.get(path, headers=headers).status_code for path in OPEN} == {200}
    assert {exposed.get(path, headers=headers).status_code for path in PRIVATE} == {401}
    posts = [exposed.post(path, json=EVENT, headers=headers) for path in WRITES]
    assert {response.status_code for response in posts} == {401}


def test_the_token_opens_the_rest_under_any_name(exposed):
    headers = BEARER | {"host": "learner.example:8000", "accept-language": "en"}
    assert {exposed.get(path, headers=headers).status_code for path in PRIVATE[:-1]} == {200}
    assert exposed.post("/predict", json=EVENT, headers=headers).status_code == 200


def test_the_refused_page_can_ask_for_the_token_and_tells_nothing(exposed):
    page = exposed.get("/")
    assert 'type="password"' in page.text
    assert "rooms" not in page.text
    assert exposed.get("/static/icon.svg").status_code == 200


def test_off_loopback_with_no_token_the_rest_stays_shut():
    with served(hosting({0: []}), loopback=False) as client:
        assert client.get("/metrics").status_code == 200
        for headers in ({}, {"authorization": "Bearer None"}, {"authorization": "Bearer"}):
            response = client.get("/scores", headers=headers)
            assert response.status_code == 401
            assert "HEADRACE_TOKEN" in response.json()["detail"]


def test_a_token_given_on_loopback_is_required_too():
    with served(hosting({0: []}), TOKEN) as client:
        assert client.get("/scores").status_code == 401
        assert client.get("/scores", headers=BEARER).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_site_can_neither_post_nor_read(local, headers):
    answers = [
        local.post("/predict", json=EVENT, headers=headers | {"sec-fetch-dest": "document"}),
        local.get("/scores", headers=headers),
        local.options("/predict", headers=headers | {"access-control-request-method": "POST"}),
    ]
    assert {answer.status_code for answer in answers} == {403}
    assert not any("access-control-allow-origin" in answer.headers for answer in answers)


def test_the_page_itself_can_post_and_a_link_can_lead_to_it(local):
    own = {"origin": str(local.base_url).rstrip("/")}
    assert local.post("/predict", json=EVENT, headers=own).status_code == 200
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert local.get("/", headers=link).status_code == 200


@pytest.mark.parametrize("name", ["other.example", "localhost.other.example", "127.0.0.1.example"])
def test_a_name_pointed_at_loopback_reads_nothing(local, name):
    headers = {"host": f"{name}:8000", "origin": f"http://{name}:8000"}
    assert {local.get(path, headers=headers).status_code for path in PRIVATE + OPEN} == {403}


@pytest.mark.parametrize("name", ["localhost", "LOCALHOST:8000", "127.0.0.1:9", "[::1]:8000"])
def test_the_names_of_loopback_are_served(local, name):
    assert local.get("/scores", headers={"host": name}).status_code == 200


def test_off_loopback_a_scraper_may_use_any_name_and_a_browser_may_not(exposed):
    named = {"host": "learner.example:8000"}
    assert exposed.get("/metrics", headers=named).status_code == 200
    assert exposed.get("/metrics", headers=named | {"accept-language": "en"}).status_code == 403


@pytest.mark.parametrize("path", ["/", "/docs", "/scores", "/absent"])
def test_no_answer_can_be_framed_or_run_inline_script(local, path):
    policy = local.get(path).headers["content-security-policy"]
    rules = dict(rule.strip().split(" ", 1) for rule in policy.split(";"))
    assert rules["frame-ancestors"] == "'none'"
    assert rules.get("script-src", rules["default-src"]) == "'self'"


def test_the_description_says_which_routes_need_the_token():
    with served(hosting({0: []}), TOKEN) as client:
        description = client.get("/openapi.json", headers=BEARER).json()
    assert description["security"] == [{"token": []}]
    assert description["paths"]["/healthz"]["get"]["security"] == []
    assert "Preview" in description["components"]["schemas"]
