"""Faults of a three-node cluster that several arenas share."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from ctypes import c_int32
from functools import reduce

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from tests.chaos.arena import PATIENCE
from tests.chaos.stream import IMPATIENT

# A lost node's partitions get new leaders after this, and not after Kafka's 9 s.
SETTINGS = {"KAFKA_BROKER_SESSION_TIMEOUT_MS": "3000", "KAFKA_BROKER_HEARTBEAT_INTERVAL_MS": "500"}
OFFSETS = "__consumer_offsets"


class Nodes:
    """One arena at a time holds `turn`, from its fault until the cluster is whole again."""

    def __init__(self, cluster):
        self.turn = threading.Lock()
        self._cluster, self._mend = cluster, None
        self._admin = self._connect()
        self._mender = ThreadPoolExecutor(1)
        self._mending = self._mender.submit(lambda: None)

    def strike(self, arena, role, how):
        """The node that has this role for the arena's pipeline stays down until `mend`."""
        found = []

        def look_up():
            """With a new client, since one that has been through outages can time out."""
            with suppress(KafkaException, KafkaError):
                found[:] = {role(self._connect(), arena)} & self._cluster.nodes.keys()
            return found

        arena.until(look_up, "a node to have the role")
        node = self._cluster.nodes[found[0]]
        self._mend = node.thaw if how == "freeze" else node.start
        moment = time.time()
        getattr(node, how)()
        return moment

    def mend(self):
        """The arenas go on meanwhile."""
        self._mending = self._mender.submit(self._make_whole)

    def wait(self):
        self._mending.result()

    def _connect(self):
        return AdminClient({"bootstrap.servers": self._cluster.address, **IMPATIENT})

    def _make_whole(self):
        mend, self._mend = self._mend, None
        if mend:
            mend()
        deadline = time.monotonic() + PATIENCE
        while not self._in_sync():
            assert time.monotonic() < deadline, "the replicas did not catch up"
            time.sleep(0.5)
        self.turn.release()

    def _in_sync(self):
        with suppress(KafkaException):
            topics = self._admin.list_topics(timeout=5).topics.values()
            sizes = {len(each.isrs) for topic in topics for each in topic.partitions.values()}
            return sizes == {len(self._cluster.nodes)}


def leader(admin, arena):
    """Of a partition that shard 0 reads or writes."""
    kind = arena.random.choice(["events", "labels", "predictions", "journal", "state"])
    topic = f"{arena.name}.{kind}"
    return admin.list_topics(topic, PATIENCE).topics[topic].partitions[0].leader


def group_coordinator(admin, arena):
    """The leader of the group's partition of offsets, which goes by Java's hash of its name.

    librdkafka's own way to ask can abort the process after a broker's outage.
    """
    hashed = reduce(lambda h, char: c_int32(31 * h + ord(char)).value, f"{arena.name}.workers", 0)
    partitions = admin.list_topics(OFFSETS, PATIENCE).topics[OFFSETS].partitions
    return partitions[abs(hashed) % len(partitions)].leader


def transaction_coordinator(_, arena):
    """Shard 0's owner writes under this id, whatever other shards it has."""
    name = f"{arena.name}.shard-0"
    with closing(KafkaAdminClient(bootstrap_servers=arena.address)) as admin:
        return admin.describe_transactions([name])[name].coordinator_id
