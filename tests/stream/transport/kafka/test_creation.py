"""How durable new topics are, on three real brokers and on one with a policy."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient

from headrace.stream.transport.kafka import creation
from headrace.stream.transport.kafka.connection import CLIENTS, Connection
from headrace.stream.transport.kafka.creation import Defaults, Refusal
from headrace.stream.transport.kafka.errors import GiveUp, TryAgain
from tests.stream.transport.kafka.plugin import plug_in
from tests.topics import eventually
from tools.broker import Broker, Cluster

POLICY = """
import org.apache.kafka.common.errors.PolicyViolationException;

public class Policy implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        for (String name : topic.configs().keySet())
            if (name.equals("segment.bytes") || topic.topic().endsWith("-fixed"))
                throw new PolicyViolationException(name + " is not yours to set");
        if ("-1".equals(topic.configs().get("retention.ms")))
            throw new PolicyViolationException("90 days at most");
    }
    public void configure(java.util.Map<String, ?> settings) {}
    public void close() {}
}
"""


def made(defaults, registered, refused=()):
    """What a cluster of so many brokers ends up being asked for."""
    granted = []

    def attempt(replicas, configs):
        replicas = replicas if replicas > 0 else defaults.replicas or 1
        if replicas > registered:
            return Refusal(creation.INVALID_REPLICATION_FACTOR, "too few")
        if configs.keys() & set(refused):
            return Refusal(creation.INVALID_CONFIG, "fixed")
        return granted.append((replicas, configs.get("min.insync.replicas")))

    creation.create(attempt, "topic", {"segment.bytes": "1"}, defaults)
    return granted


@pytest.mark.parametrize(
    "defaults, registered, expected",
    [
        (Defaults(1, 1, 1), 1, (1, None)),
        (Defaults(2, 1, 1), 2, (2, None)),
        (Defaults(2, 1, 1), 3, (3, "2")),
        (Defaults(3, 3, 1), 3, (3, "2")),
        (Defaults(5, 4, 3), 5, (4, None)),
        (Defaults(3, None, None), 3, (3, None)),
        (Defaults(1, None, None), 1, (1, None)),
    ],
)
def test_replicas_and_their_minimum_are_never_below_the_clusters(defaults, registered, expected):
    assert made(defaults, registered) == [expected]


def test_a_refused_setting_costs_no_replica_and_no_other_setting():
    assert made(Defaults(3, 1, 1), 3, ["segment.bytes"]) == [(3, "2")]
    assert made(Defaults(3, 1, 1), 3, ["segment.bytes", "min.insync.replicas"]) == [(3, None)]


def test_too_few_brokers_for_the_default_are_waited_for():
    with pytest.raises(TryAgain, match="too few brokers"):
        made(Defaults(2, 3, 2), 2)


def test_a_current_broker_can_fence_and_its_topics_are_as_durable_as_it_allows(admin, partition):
    admin.must_fence()
    assert admin.weaknesses([partition.topic, f"{partition.topic}-not"]) == {}


@pytest.mark.long
@pytest.mark.parametrize("replicas, least, expected", [("1", "1", "2"), ("3", "3", "3")])
def test_three_replicas_are_kept_while_a_broker_is_down(
    java, tmp_path, opened, replicas, least, expected
):
    defaults = {"KAFKA_DEFAULT_REPLICATION_FACTOR": replicas, "KAFKA_MIN_INSYNC_REPLICAS": least}
    with Cluster(tmp_path, defaults) as cluster:
        up = ",".join(cluster.nodes[node].address for node in (1, 2))
        with closing(KafkaAdminClient(bootstrap_servers=up)) as stock:
            lax = {"replication_factor": 3, "configs": {"min.insync.replicas": "1"}}
            stock.create_topics({"few": {"replication_factor": 1}, "lax": lax})
            cluster.nodes[3].stop()
        for client in CLIENTS:
            admin = opened(Connection(up, client, patience=60).admin())
            admin.create(client, 2)
            assert admin.configs(client)["min.insync.replicas"] == expected
            with closing(KafkaAdminClient(bootstrap_servers=up)) as stock:
                [topic] = eventually(lambda client=client: stock.describe_topics([client]))
            assert [len(each["replica_nodes"]) for each in topic["partitions"]] == [3, 3]
            weak = admin.weaknesses([client, "few", "lax"])
            assert weak.keys() == {"few", "lax"}
            assert weak["few"].startswith("1 of ")
            assert f"raise it to {expected}" in weak["lax"]


@pytest.mark.long
def test_settings_that_a_policy_refuses_are_left_out_unless_needed(java, tmp_path, opened, caplog):
    node = Broker(tmp_path, settings={"KAFKA_CREATE_TOPIC_POLICY_CLASS_NAME": "Policy"})
    plug_in(node, "Policy", POLICY)
    wanted = {"cleanup.policy": "compact", "segment.bytes": "2000000", "retention.ms": "-1"}
    with node:
        for client in CLIENTS:
            admin = opened(Connection(node.address, client).admin())
            admin.create(client, 1, wanted | {"retention.bytes": "7000000"})
            configs = admin.configs(client).items()
            assert wanted.items() & configs == {("cleanup.policy", "compact")}
            assert ("retention.bytes", "7000000") in configs
            assert f"segment.bytes=2000000 and retention.ms=-1 on {client}" in caplog.text
            with pytest.raises(GiveUp, match=r"cleanup\.policy is not yours to set"):
                admin.create(f"{client}-fixed", 1, wanted)
