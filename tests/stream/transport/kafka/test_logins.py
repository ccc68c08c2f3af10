"""OAuth, MSK's IAM and mutual TLS, each on a listener of one real broker."""

import base64
import hashlib
import hmac
import logging
import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.serialization import pkcs12

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from headrace.stream.transport.kafka.errors import GiveUp, KafkaError, TryAgain
from headrace.stream.transport.kafka.interface import Partition
from tests.consumers.worker.rig import Rig
from tests.programs import need
from tests.stream.transport.kafka.issuer import SECRET, Issuer
from tests.stream.transport.kafka.plugin import plug_in
from tests.topics import eventually, settle, take, values
from tools.broker import INSTALL, Broker, free_ports

BEARER = "org.apache.kafka.common.security.oauthbearer"
AWS = {
    "AWS_ACCESS_KEY_ID": "MADE-UP-ID",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret",
    "AWS_SESSION_TOKEN": "made-up-session",
}
# What the docs give for Event Hubs, which no listener minds.
EVENT_HUBS = {
    "compression.type": "gzip",
    "request.timeout.ms": "60000",
    "connections.max.idle.ms": "180000",
    "message.max.bytes": "1000000",
}
KEY_PASSWORD = "key-horse-battery"
# Stands in for MSK. It lets every token in, and writes it down for the test to check.
RECORDER = """
import java.nio.file.*;
import java.util.*;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;

public class Recorder implements AuthenticateCallbackHandler {
    record Granted(String value, Set<String> scope, long lifetimeMs, String principalName,
                   Long startTimeMs) implements OAuthBearerToken {}

    public void handle(Callback[] callbacks) throws java.io.IOException {
        for (Callback each : callbacks)
            if (each instanceof OAuthBearerValidatorCallback asked) {
                Files.writeString(Path.of(System.getProperty("token")), asked.tokenValue());
                asked.token(new Granted(asked.tokenValue(), Set.of(), 1L << 50, "ada", null));
            }
    }
    public void configure(Map<String, ?> all, String name, List<AppConfigurationEntry> jaas) {}
    public void close() {}
}
"""


@pytest.fixture(scope="module")
def server():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def issuer(server):
    server.reset()
    return server


@pytest.fixture(autouse=True)
def aws(monkeypatch, tmp_path):
    """Made-up credentials, and nowhere else to look for any."""
    for name in [name for name in list(os.environ) if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    files = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
    others = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": "eu-west-1"}
    for name, value in (AWS | others | dict.fromkeys(files, str(tmp_path / "none"))).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def node(java, server, tmp_path_factory):
    """The broker trusts its own certificate, so that is the clients' too."""
    node = Broker(folder := tmp_path_factory.mktemp("logins"))
    keytool = [need("keytool", INSTALL), "-keystore", folder / "keys", "-storepass", "keystore"]
    subject = ["-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", "-keyalg", "EC", *subject], check=True)
    key, certificate, _ = pkcs12.load_key_and_certificates(
        (folder / "keys").read_bytes(), b"keystore"
    )
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem.Encoding.PEM))
    locked = pem.BestAvailableEncryption(KEY_PASSWORD.encode())
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, locked)
    )
    listeners = {"OAUTH": "SASL_SSL", "IAM": "SASL_SSL", "MUTUAL": "SSL"}
    node.at = {n: f"127.0.0.1:{port}" for n, port in zip(listeners, free_ports(3), strict=True)}
    for name, protocol in listeners.items():
        node.settings["KAFKA_LISTENERS"] += f",{name}://{node.at[name]}"
        node.settings["KAFKA_ADVERTISED_LISTENERS"] += f",{name}://{node.at[name]}"
        node.settings["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"] += f",{name}:{protocol}"
    for name, handler in {
        "OAUTH": f"{BEARER}.OAuthBearerValidatorCallbackHandler",
        "IAM": "Recorder",
    }.items():
        prefix = f"KAFKA_LISTENER_NAME_{name}_OAUTHBEARER_SASL"
        node.settings[f"{prefix}_JAAS_CONFIG"] = f"{BEARER}.OAuthBearerLoginModule required;"
        node.settings[f"{prefix}_SERVER_CALLBACK_HANDLER_CLASS"] = handler
    node.settings |= {
        "KAFKA_SSL_KEYSTORE_LOCATION": str(folder / "keys"),
        "KAFKA_SSL_KEYSTORE_PASSWORD": "keystore",
        "KAFKA_SSL_TRUSTSTORE_LOCATION": str(folder / "ca.pem"),
        "KAFKA_SSL_TRUSTSTORE_TYPE": "PEM",
        "KAFKA_LISTENER_NAME_MUTUAL_SSL_CLIENT_AUTH": "required",
        "KAFKA_SASL_ENABLED_MECHANISMS": "OAUTHBEARER",
        "KAFKA_SASL_OAUTHBEARER_JWKS_ENDPOINT_URL": server.url,
        # Kafka 4.1's default checks neither the signature nor the audience.
        "KAFKA_SASL_OAUTHBEARER_JWT_VALIDATOR_CLASS": f"{BEARER}.BrokerJwtValidator",
        "KAFKA_SASL_OAUTHBEARER_EXPECTED_AUDIENCE": "kafka",
        "KAFKA_SASL_OAUTHBEARER_CLOCK_SKEW_SECONDS": "0",
        # So a session ends with its token.
        "KAFKA_CONNECTIONS_MAX_REAUTH_MS": "3600000",
    }
    node.java += [
        f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={server.url}",
        f"-Dtoken={folder}/token",
    ]
    plug_in(node, "Recorder", RECORDER)
    with node:
        yield node


@pytest.fixture(params=CLIENTS)
def connect(request, node, issuer):
    own = {
        "OAUTH": oauth(issuer),
        "IAM": {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"},
        "MUTUAL": {
            "security.protocol": "SSL",
            "ssl.certificate.location": str(node.folder / "ca.pem"),
            "ssl.key.location": str(node.folder / "key.pem"),
            "ssl.key.password": KEY_PASSWORD,
        },
    }

    def connect(listener, changes={}):  # noqa: B006
        options = own[listener] | {"ssl.ca.location": str(node.folder / "ca.pem")} | changes
        return Connection(node.at[listener], request.param, {n: v for n, v in options.items() if v})

    return connect


def oauth(issuer):
    return {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": issuer.url,
        "sasl.oauthbearer.client.id": "ada",
        "sasl.oauthbearer.client.secret": SECRET,
        "sasl.oauthbearer.scope": "learning",
        "sasl.oauthbearer.extensions": "logicalCluster=lkc-1,identityPoolId=pool-2",
    }


def open_roles(connection, name, opened):
    """Returns a function that uses each client once."""
    admin, partition = opened(connection.admin()), Partition(name, 0)
    admin.must_fence()
    admin.create(name, 1)
    producer, writer = opened(connection.producer()), opened(connection.writer(name))
    member, reader = opened(connection.member(name, [name], "only")), opened(connection.reader())
    reader.seek({partition: 0})

    def use(offset):
        producer.send(name, None, b"plain")
        producer.flush()
        writer.send(partition, [(None, b"committed")])
        writer.commit({partition: offset}, *settle(member))
        assert [each.value for each in take(reader, partition, 2)] == [b"plain", b"committed"]
        assert admin.committed(name, [partition]) == {partition: offset}
        assert admin.configs(name)

    return use


@pytest.mark.parametrize(
    "listener", ["OAUTH", "MUTUAL", pytest.param("IAM", marks=pytest.mark.long)]
)
def test_every_role_logs_in_and_no_secret_is_logged(
    connect, issuer, listener, name, opened, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    connection = connect(listener, EVENT_HUBS)
    open_roles(connection, name, opened)(1)
    shown = caplog.text + "".join(capfd.readouterr()) + repr(connection)
    secrets = [SECRET, KEY_PASSWORD, *AWS.values(), *issuer.issued]
    assert [each for each in secrets if each in shown] == []
    assert len(issuer.issued) == (listener == "OAUTH")
    assert pickle.loads(pickle.dumps(connection)) == connection


@pytest.mark.long
def test_clients_outlive_their_tokens_idle_or_busy(connect, issuer, name, opened):
    issuer.lifetime = 8
    use = open_roles(connect("OAUTH"), name, opened)
    for offset, idle in enumerate([0, 17, *[0.5] * 20]):
        time.sleep(idle)
        use(offset)
    assert len(issuer.issued) >= 4


@pytest.mark.long
def test_a_worker_waits_out_an_outage_of_the_issuer(connect, issuer, name, tmp_path):
    issuer.lifetime = 8
    with Rig(connect("MUTUAL"), name, tmp_path) as rig:
        rig.create()
        with rig.worker(connect("OAUTH")) as host:
            host.wait(lambda: host.status.not_ready is None)
            issuer.answer = 503, {}
            host.wait(lambda: "answers 503" in (host.status.not_ready or ""))
            rig.labelled(1, 2, 3)
            issuer.answer = None
            rig.catch_up(host)
        assert len(values(rig.connection, rig.topics.predictions)) == 3


@pytest.mark.long
def test_oidc_is_left_to_librdkafka_and_ignored_by_kafka_python(connect, issuer):
    connection = connect("OAUTH", {"sasl.oauthbearer.method": "oidc"})
    connection.admin().close()
    assert issuer.issued
    assert (connection.login.tokens is None) == (connection.client == "confluent-kafka")


def test_a_token_that_the_broker_refuses_is_final(connect, issuer):
    issuer.audience = "another"
    with pytest.raises(GiveUp, match=r"(?i)authentication") as caught:
        connect("OAUTH").admin()
    assert issuer.issued[0] not in str(caught.value)


def test_a_client_without_a_certificate_is_kept_out(connect):
    bare = dict.fromkeys(["ssl.certificate.location", "ssl.key.location", "ssl.key.password"])
    with pytest.raises(KafkaError, match="certificate"):
        replace(connect("MUTUAL", bare), patience=2).admin()


def test_the_broker_gets_a_request_to_connect_that_is_signed_as_aws_says(connect, node):
    (node.folder / "token").unlink(missing_ok=True)
    connect("IAM").admin().close()
    token = eventually((node.folder / "token").read_text)
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    query = dict(parse_qsl(url.query))
    signature, _ = query.pop("X-Amz-Signature"), query.pop("User-Agent")
    scope = [query["X-Amz-Date"][:8], "eu-west-1", "kafka-cluster", "aws4_request"]
    canonical = urlencode(sorted(query.items()), quote_via=quote)
    request = f"GET\n/\n{canonical}\nhost:{url.netloc}\n\nhost\n{hashlib.sha256().hexdigest()}"
    signed = ["AWS4-HMAC-SHA256", query["X-Amz-Date"], "/".join(scope)]
    key = f"AWS4{AWS['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in [*scope, "\n".join([*signed, hashlib.sha256(request.encode()).hexdigest()])]:
        key = hmac.digest(key, part.encode(), "sha256")
    assert (query["Action"], signature) == ("kafka-cluster:Connect", key.hex())


def test_iam_takes_the_region_from_the_brokers_name_and_names_what_it_lacks(monkeypatch):
    options = {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"}
    named = Connection("boot-x.c1.kafka-serverless.us-east-2.amazonaws.com:9098", options=options)
    assert b"us-east-2" in base64.urlsafe_b64decode(named.login.tokens.get().value + "==")
    for name in AWS:
        monkeypatch.delenv(name)
    with pytest.raises(TryAgain, match="no AWS credentials"):
        Connection("127.0.0.1", options=options).login.tokens.get()
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(UsageError, match="set AWS_REGION"):
        Connection("127.0.0.1", options=options)
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(UsageError, match="msk extra"):
        Connection("127.0.0.1", options=options)


def test_iam_waits_for_credentials_that_have_expired_or_cannot_be_read(monkeypatch, tmp_path):
    options = {"security.protocol": "SASL_SSL", "sasl.mechanism": "AWS_MSK_IAM"}
    tokens = Connection("127.0.0.1", options=options).login.tokens
    monkeypatch.setenv("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z")
    with pytest.raises(TryAgain, match="expired"):
        tokens.get()
    for name in AWS:
        monkeypatch.delenv(name)
    (config := tmp_path / "config").write_text(f"[default]\ncredential_process={tmp_path}/absent")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    with pytest.raises(TryAgain, match="absent"):
        tokens.get()


@pytest.mark.parametrize(
    "answer, kind, message",
    [
        (None, GiveUp, "refuses with 401 invalid_client"),
        ((503, {}), TryAgain, "answers 503"),
        ((200, "wrong-secret"), GiveUp, "no usable access_token"),
        ((200, {"access_token": "wrong-secret\x01"}), GiveUp, "no usable access_token"),
    ],
)
def test_the_issuers_failures_are_named_without_its_words(issuer, answer, kind, message):
    issuer.answer = answer
    options = oauth(issuer) | {"sasl.oauthbearer.client.secret": "wrong-secret"}
    with pytest.raises(kind, match=message) as caught:
        Connection("127.0.0.1", options=options).login.tokens.get()
    assert "wrong-secret" not in str(caught.value)


def test_a_token_is_renewed_halfway_and_kept_while_the_issuer_is_down(issuer, monkeypatch):
    tokens, start = Connection("127.0.0.1", options=oauth(issuer)).login.tokens, time.time()

    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: start + seconds)
        return issuer.issued.index(tokens.get().value)

    assert [at(0), at(1700), at(1900)] == [0, 0, 1]
    issuer.answer = 503, {}
    assert at(5400) == 1
    with pytest.raises(TryAgain):
        at(5600)


@pytest.mark.parametrize(
    "option, value, message",
    [
        ("sasl.oauthbearer.client.id", "", "needs sasl.oauthbearer.client.id"),
        ("sasl.oauthbearer.token.endpoint.url", "https://ada:secret@127.0.0.1", "no password"),
        ("sasl.oauthbearer.extensions", "pool", "NAME=VALUE"),
        ("security.protocol", "SSL", "needs security.protocol"),
    ],
)
def test_bad_oauth_options_are_named(issuer, option, value, message):
    with pytest.raises(UsageError, match=message):
        Connection("127.0.0.1", options=oauth(issuer) | {option: value})
