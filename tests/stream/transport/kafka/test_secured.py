"""A broker of this module's own, which has a SASL_SSL listener and can be frozen or restarted."""

import logging
import os
import signal
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion
from kafka.net.connection import KafkaConnection

from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from headrace.stream.transport.kafka.errors import GiveUp, StartOver, TryAgain
from headrace.stream.transport.kafka.interface import Partition
from tests.programs import need
from tests.topics import UNFENCED, eventually, settle, take, values
from tools.broker import INSTALL, Broker, free_ports

PASSWORD = "correct-horse-battery"
SECURITY = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def node(java, tmp_path_factory):
    folder, [port] = tmp_path_factory.mktemp("secured"), free_ports(1)
    keytool = [need("keytool", INSTALL), "-keystore", folder / "keys", "-storepass", "keystore"]
    subject = ["-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", "-keyalg", "EC", *subject], check=True)
    subprocess.run([*keytool, "-exportcert", "-rfc", "-file", folder / "ca.pem"], check=True)
    node = Broker(folder)
    node.secure = f"127.0.0.1:{port}"
    node.settings["KAFKA_LISTENERS"] += f",SECURE://{node.secure}"
    node.settings["KAFKA_ADVERTISED_LISTENERS"] += f",SECURE://{node.secure}"
    node.settings["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"] += ",SECURE:SASL_SSL"
    node.settings |= {
        "KAFKA_AUTO_CREATE_TOPICS_ENABLE": "true",
        "KAFKA_SSL_KEYSTORE_LOCATION": str(folder / "keys"),
        "KAFKA_SSL_KEYSTORE_PASSWORD": "keystore",
        "KAFKA_SASL_ENABLED_MECHANISMS": "PLAIN,SCRAM-SHA-512",
        "KAFKA_LISTENER_NAME_SECURE_PLAIN_SASL_JAAS_CONFIG": (
            f'{SECURITY}.plain.PlainLoginModule required user_ada="{PASSWORD}";'
        ),
        "KAFKA_LISTENER_NAME_SECURE_SCRAM___SHA___512_SASL_JAAS_CONFIG": (
            f"{SECURITY}.scram.ScramLoginModule required;"
        ),
    }
    with node:
        with closing(KafkaAdminClient(bootstrap_servers=node.address)) as stock:
            user = UserScramCredentialUpsertion("ada", "SCRAM-SHA-512", PASSWORD)
            stock.alter_user_scram_credentials([user])
            eventually(stock.describe_user_scram_credentials)
        yield node


@pytest.fixture
def broker(node):
    return node.address


def secured(node, client, **changes):
    options = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(node.folder / "ca.pem"),
        "sasl.mechanism": "PLAIN",
        "sasl.username": "ada",
        "sasl.password": PASSWORD,
    } | {name.replace("_", "."): value for name, value in changes.items()}
    return Connection(node.secure, client, {name: v for name, v in options.items() if v})


@contextmanager
def frozen(node):
    node.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        node.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
@pytest.mark.parametrize("client", CLIENTS)
def test_every_role_works_over_sasl_ssl_and_logs_no_password(
    node, client, mechanism, name, opened, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    connection = secured(node, client, sasl_mechanism=mechanism)
    opened(connection.admin()).create(name, 1)
    producer = opened(connection.producer())
    producer.send(name, None, b"plain")
    producer.flush()
    [assignment] = settle(opened(connection.member(name, [name], "secured")))
    writer, large = opened(connection.writer(name)), os.urandom(500_000)
    writer.send(Partition(name, 0), [(None, large)])
    writer.commit({Partition(name, 0): 1}, assignment)
    eventually(lambda: values(connection, name) == [b"plain", large])
    assert PASSWORD not in caplog.text + "".join(capfd.readouterr()) + repr(connection)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_wrong_password_is_final_and_is_not_repeated(node, client):
    with pytest.raises(GiveUp, match=r"(?i)authentication") as caught:
        replace(secured(node, client, sasl_password="wrong-horse"), patience=4).admin()
    assert "wrong-horse" not in str(caught.value)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_broker_whose_certificate_is_not_trusted_is_refused_by_name(node, client):
    with pytest.raises(TryAgain, match="certificate verify failed"):
        replace(secured(node, client, ssl_ca_location=None), patience=3).admin()


def test_looking_for_a_topic_does_not_create_it(connection, admin, name, opened):
    assert admin.partition_counts([name]) == {}
    reader = opened(connection.reader())
    reader.seek({Partition(name, 0): 0})
    assert reader.poll(0.3) == {}
    admin.create(f"{name}-later", 1)
    assert name not in admin.topics()


def test_a_stall_past_the_delivery_limit_leaves_no_gap(node, connection, partition, name, opened):
    hasty = {"request.timeout.ms": "1000", "delivery.timeout.ms": "1100"}
    writer = opened(replace(connection, options=hasty).writer(name, timeout=30))
    writer.send(partition, [(None, b"first")])
    writer.commit({}, UNFENCED)
    with frozen(node):
        writer.send(partition, [(None, b"expires")] * 2000)
        time.sleep(2.5)
    with pytest.raises(StartOver):
        writer.send(partition, [(None, b"after the gap")])
        writer.commit({}, UNFENCED)
    opened(connection.writer(name))
    assert values(connection, name) == [b"first"]


@pytest.mark.long
def test_no_call_waits_for_ever_on_a_frozen_broker(node, connection, partition, name, opened):
    [assignment] = settle(member := connection.member(name, [name], "only"))
    brief = replace(connection, patience=2)
    admin, producer = opened(brief.admin()), opened(brief.producer())
    writer = opened(connection.writer(name, timeout=1))
    producer.send(name, None, b"")
    producer.flush()
    with frozen(node):
        with pytest.raises(StartOver):
            writer.commit({partition: 1}, assignment)
        writer.close()
        with pytest.raises(TryAgain):
            admin.committed(name, [partition])
        with pytest.raises(TryAgain):
            producer.send(name, None, b"")
            producer.flush()
        member.close()


@pytest.mark.long
def test_clients_carry_on_after_the_broker_restarts(node, name, opened):
    partition, connections = Partition(name, 0), [Connection(node.address, c) for c in CLIENTS]
    admins = [opened(replace(each, patience=60).admin()) for each in connections]
    admins[0].create(name, 1)
    readers = [opened(each.reader()) for each in connections]
    members = [opened(each.member(each.client, [name], "only")) for each in connections]
    settle(*members)
    node.stop()
    for reader in readers:
        reader.seek({partition: 0})
        assert reader.poll(0.1) == {}
    node.start()
    for offset, (connection, admin, member) in enumerate(
        zip(connections, admins, members, strict=True)
    ):
        eventually(lambda admin=admin, group=connection.client: admin.peers(group))
        writer = opened(connection.writer(name))
        writer.send(partition, [(None, b"%d" % offset)])
        writer.commit({partition: offset}, *settle(member))
        assert admin.committed(connection.client, [partition]) == {partition: offset}
    for reader in readers:
        assert [record.value for record in take(reader, partition, 2)] == [b"0", b"1"]


def test_a_wrong_password_is_final_though_kafka_python_misses_the_refusal(node, monkeypatch):
    """It drops an answer that it reads along with the socket's end. Here it always does."""
    receive = KafkaConnection.data_received

    def deaf_to_refusals(connection, data):
        if b"Authentication failed" not in data:
            receive(connection, data)

    monkeypatch.setattr(KafkaConnection, "data_received", deaf_to_refusals)
    with pytest.raises(GiveUp, match="hangs up during authentication"):
        secured(node, "kafka-python", sasl_password="wrong-horse").admin()
