"""Passwords, tokens, TLS and outages, on a stand-in that checks them."""

import json
import logging
import os
import pickle
import ssl
import subprocess
from collections import Counter

import pytest

from headrace.cli.options import connect
from headrace.stream.errors import UsageError
from headrace.stream.schemas.schema import Schema
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.registry import schemas
from tests.programs import need
from tests.stream.transport.registry.standin import StandIn
from tools.broker import free_ports

LONG = Schema("AVRO", '"long"')


@pytest.fixture
def ask(monkeypatch):
    """Looks up an id as a command would, with these HEADRACE_REGISTRY_ variables."""

    def ask(url, *options, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"HEADRACE_REGISTRY_{name}", str(value))
        connection = connect("127.0.0.1:1", "kafka-python", list(options), url)
        return lambda *ids: connection.resolver.schemas.resolve(Counter(ids))

    return ask


@pytest.fixture
def server():
    with StandIn() as started:
        yield started


def test_a_password_comes_from_a_file_and_is_never_shown(server, ask, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    server.wanted = "Basic bWU6b3BlbiBzZXNhbWU="
    (tmp_path / "secret").write_text("open sesame\n")
    assert ask(server.url, USERNAME="me", PASSWORD_FILE=tmp_path / "secret")(1) == {1: LONG}
    with pytest.raises(TryAgain, match=r"HTTP 401.*HEADRACE_REGISTRY_PASSWORD") as caught:
        ask(server.url, USERNAME="you")(1)
    assert "sesame" not in caplog.text + str(caught.value)
    assert server.wanted[6:] not in caplog.text


def test_a_password_in_the_url_is_taken_from_the_environment_only(server, ask, monkeypatch):
    server.wanted = "Basic bWU6b3BlbiBzZXNhbWU="
    url = server.url.replace("//", "//me:open%20sesame@")
    with pytest.raises(UsageError, match="anyone on this machine"):
        ask(url)
    monkeypatch.setenv("HEADRACE_REGISTRY", url)
    resolve = ask(url)
    assert resolve(1) == {1: LONG}
    server.status = 503
    with pytest.raises(TryAgain, match=f"at {server.url} is not in service"):
        resolve(2)


def test_a_token_that_is_replaced_is_read_again(server, ask, tmp_path):
    resolve = None
    for number, token in enumerate(["first", "second"], 1):
        server.wanted = f"Bearer {token}"
        (tmp_path / "token").write_text(token + "\n")
        resolve = resolve or ask(server.url, TOKEN_FILE=tmp_path / "token")
        assert resolve(number) == {number: LONG}


def test_both_ends_check_certificates(ask, tmp_path):
    for name in ("server", "client"):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -nodes"
        command += f" -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        openssl = need("openssl", "sudo apt-get install openssl")
        subprocess.run([openssl, *command.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "client.pem")
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    with StandIn(context) as server:
        with pytest.raises(TryAgain, match="CERTIFICATE_VERIFY_FAILED"):
            ask(server.url)(1)
        with pytest.raises(TryAgain, match="ssl options"):
            ask(server.url, SSL_CA_LOCATION=tmp_path / "server.pem")(1)
        certificate = f"registry.ssl.certificate.location={tmp_path}/client.pem"
        assert ask(server.url, certificate, SSL_KEY_LOCATION=tmp_path / "client.key")(1) == {
            1: LONG
        }


@pytest.mark.parametrize(
    ("url", "options", "variables", "said"),
    [
        ("127.0.0.1:8081", [], {}, "must be a URL"),
        ("http://127.0.0.1:port", [], {}, "must be a URL"),
        (None, [], {"PASWORD": "hush"}, "did you mean 'password'"),
        (None, [], {"PASSWORD": "hush"}, "go together"),
        (None, [], {"TOKEN": "hush\nhush"}, "one line"),
        (None, [], {"TOKEN_FILE": "hush"}, "cannot read"),
        (None, [], {"UNREADABLE": "skip"}, "wait or reject"),
        (None, ["registry.token=hush"], {}, "Set HEADRACE_REGISTRY_TOKEN"),
        ("http://127.0.0.1:1", [], {"SSL_CA_LOCATION": "ca.pem"}, "https"),
        ("https://127.0.0.1:1", [], {"SSL_CA_LOCATION": os.devnull}, "cannot load"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(ask, url, options, variables, said):
    with pytest.raises(UsageError, match=said) as caught:
        ask(url, *options, **variables)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("status", [200, 302, 404, 429, 500])
def test_only_the_registrys_own_word_makes_an_id_unknown(server, ask, status):
    resolve, server.status = ask(server.url, PORT="tcp://set-by-kubernetes"), status
    with pytest.raises(TryAgain):
        resolve(1)
    server.status = None
    found = resolve(1, 999)
    assert found[1] == LONG and found[999].unknown


def test_the_next_url_answers_when_one_is_down(server, ask):
    assert ask(f"http://127.0.0.1:{free_ports(1)[0]}, {server.url}/")(1) == {1: LONG}


def test_a_flood_of_junk_ids_costs_few_calls_and_hides_no_real_one(server, ask):
    resolve = ask(server.url)
    resolve(1)
    server.schemas[500_000] = server.schemas[1]
    found = resolve(*range(1000, 900_000, 100 + 1), 2, 500_000, 500_000)
    assert found[2] == found[500_000] == LONG
    assert server.calls <= 3 + 2 * schemas.MOST_MISSES


def test_an_id_that_was_unknown_is_asked_about_again(server, ask, monkeypatch):
    resolve = ask(server.url)
    assert resolve(8)[8].unknown and resolve(8)[8].unknown and server.calls == 1
    monkeypatch.setattr(schemas, "MISS_SECONDS", 0)
    assert resolve(9)[9].unknown
    server.schemas[9] = server.schemas[1]
    assert resolve(9) == {9: LONG}


def test_the_least_used_schema_is_forgotten(server, ask, monkeypatch):
    monkeypatch.setattr(schemas, "CACHED_SCHEMAS", 2)
    resolve = ask(server.url)
    for schema_id in (1, 2, 1, 3, 1):
        resolve(schema_id)
    assert server.calls == 3
    assert resolve(2) == {2: LONG} and server.calls == 4


def test_a_schema_that_cannot_be_used_says_why(server, ask):
    server.schemas[1] = json.dumps({"type": "array", "items": "a.Absent"})
    assert "a.Absent" in ask(server.url)(1)[1].reason


def test_a_connection_that_has_been_used_can_go_to_a_child(server):
    connection = connect("127.0.0.1:1", "kafka-python", [], server.url)
    connection.resolver.schemas.resolve(Counter([1]))
    assert pickle.loads(pickle.dumps(connection)) == connection
