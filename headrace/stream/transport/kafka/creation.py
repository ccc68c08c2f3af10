"""Making a topic as durable as the cluster allows, with as many of its settings as it takes."""

import logging
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import NamedTuple, TypeAlias

from headrace.stream.transport.kafka.errors import GiveUp, TryAgain

log = logging.getLogger(__name__)

REPLICAS = 3
CLUSTER_DEFAULT = -1
MIN_IN_SYNC = "min.insync.replicas"
# Managed services fix some of these. The first are the last to be given up.
DISPENSABLE = (MIN_IN_SYNC, "retention.ms", "retention.bytes", "max.message.bytes", "segment.bytes")
# The protocol's error codes.
INVALID_REPLICATION_FACTOR, INVALID_CONFIG, INVALID_REQUEST, POLICY_VIOLATION = 38, 40, 42, 44
REFUSALS = (INVALID_REPLICATION_FACTOR, INVALID_CONFIG, INVALID_REQUEST, POLICY_VIOLATION)


class Refusal(NamedTuple):
    code: int
    reason: str


class Defaults(NamedTuple):
    """How many brokers are in service, and their settings, where the user may read them."""

    brokers: int
    replicas: int | None
    min_in_sync: int | None


Attempt: TypeAlias = Callable[[int, dict[str, str]], Refusal | None]


def create(attempt: Attempt, topic: str, configs: Mapping[str, str], defaults: Defaults) -> None:
    """`attempt` asks the cluster for the topic with so many replicas and those settings."""
    refusals: list[Refusal] = []
    for replicas in _replica_counts(defaults):
        wanted = dict(configs)
        # An unknown minimum is left alone, since it may be higher.
        if max(replicas, defaults.replicas or 1) >= REPLICAS and defaults.min_in_sync == 1:
            wanted.setdefault(MIN_IN_SYNC, "2")
        for fewer in _subsets(wanted):
            if (refusal := attempt(replicas, fewer)) is None:
                if dropped := [f"{n}={wanted[n]}" for n in wanted if n not in fewer]:
                    message = "Kafka refuses %s on %s, which gets the cluster's own instead (%s)"
                    log.warning(message, " and ".join(dropped), topic, refusals[-1].reason)
                return
            refusals.append(refusal)
            if refusal.code == INVALID_REPLICATION_FACTOR:
                break
    code, reason = refusals[-1]
    if code == INVALID_REPLICATION_FACTOR:
        raise TryAgain(f"Kafka has too few brokers in service to create {topic}: {reason}")
    raise GiveUp(f"Kafka refuses to create {topic}: {reason}")


def weakness(replicas: int, min_in_sync: int | None, defaults: Defaults) -> str | None:
    """How a topic falls short of one that `create` would make now."""
    if replicas < (due := max(defaults.replicas or 1, min(REPLICAS, defaults.brokers))):
        return f"{replicas} of {due} replicas; add more with kafka-reassign-partitions.sh"
    least = max(defaults.min_in_sync or 1, 2 if replicas >= REPLICAS else 1)
    if min_in_sync and min_in_sync < least:
        return f"{MIN_IN_SYNC}={min_in_sync}; raise it to {least} with kafka-configs.sh"
    return None


def _replica_counts(defaults: Defaults) -> list[int]:
    """Three is asked for whatever is in service: a cluster counts the brokers that are down too."""
    if defaults.replicas is None:
        return [REPLICAS, CLUSTER_DEFAULT]
    counts = {REPLICAS, min(REPLICAS, defaults.brokers)}
    return [*sorted((n for n in counts if n > defaults.replicas), reverse=True), CLUSTER_DEFAULT]


def _subsets(configs: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """All of the settings first, and at last only those that are needed."""
    spare = [name for name in reversed(DISPENSABLE) if name in configs]
    for count in range(len(spare) + 1):
        for dropped in combinations(spare, count):
            yield {name: value for name, value in configs.items() if name not in dropped}
