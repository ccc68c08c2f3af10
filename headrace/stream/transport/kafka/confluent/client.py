"""Opening a confluent-kafka client: its settings and its errors."""

import logging
import re
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import GiveUp, Guard, KafkaError, TryAgain
from headrace.stream.transport.kafka.tokens.cache import Token, TokenCache
from headrace.stream.transport.kafka.tuning import BATCH_BYTES, MESSAGE_BYTES

T = TypeVar("T")

# Metadata is asked for by topic, or else for all of a large cluster. Any answer will do.
ANY_TOPIC = "__consumer_offsets"
RETRY_TOKEN_SECONDS = 2.0
PRODUCING = {
    "batch.size": BATCH_BYTES,
    "message.max.bytes": MESSAGE_BYTES,
    "compression.type": "lz4",
    "linger.ms": 20,
    "retry.backoff.ms": 10,
    "queue.buffering.max.kbytes": 64 * 1024,
}
LOGIN_REFUSALS = {Code._AUTHENTICATION, Code.SASL_AUTHENTICATION_FAILED}
# librdkafka marks few errors as retriable, so those that no retry cures are listed instead.
REFUSALS = {
    *LOGIN_REFUSALS,
    Code._UNSUPPORTED_FEATURE,
    Code._INVALID_ARG,
    Code._BAD_COMPRESSION,
    Code._BAD_MSG,
    Code.TOPIC_AUTHORIZATION_FAILED,
    Code.GROUP_AUTHORIZATION_FAILED,
    Code.CLUSTER_AUTHORIZATION_FAILED,
    Code.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    Code.MSG_SIZE_TOO_LARGE,
    Code.RECORD_LIST_TOO_LARGE,
    Code.OFFSET_METADATA_TOO_LARGE,
    Code.OFFSET_OUT_OF_RANGE,
    Code.TOPIC_EXCEPTION,
    Code.INVALID_RECORD,
    Code.INVALID_TIMESTAMP,
    Code.INVALID_CONFIG,
    Code.INVALID_PARTITIONS,
    Code.INVALID_REPLICATION_FACTOR,
    Code.INVALID_SESSION_TIMEOUT,
    Code.INVALID_TRANSACTION_TIMEOUT,
    Code.INCONSISTENT_GROUP_PROTOCOL,
    Code.POLICY_VIOLATION,
    Code.UNSUPPORTED_VERSION,
}


def open_admin(connection: Connection, **fixed: Any) -> AdminClient:
    """Returns once the cluster has answered. librdkafka itself would try for ever, in silence."""
    heard: list[Code] = []

    def hear(error: Code) -> None:
        if error.code() != Code._ALL_BROKERS_DOWN:
            heard[:] = [error]

    deadline, wait = time.monotonic() + connection.patience / 2, 0.1
    with ExitStack() as failing, guard(connection):
        admin = construct(AdminClient, connection, {}, {"error_cb": hear, **fixed})
        failing.enter_context(admin)
        while (left := deadline - time.monotonic()) > 0:
            with suppress(KafkaException):
                admin.list_topics(ANY_TOPIC, min(wait, left))
                failing.pop_all()
                return admin
            admin.poll(0.01)
            if heard and heard[0].code() in REFUSALS:
                raise GiveUp(_said(connection, heard[0]))
            wait *= 2
        raise connection.unreachable(_gist(heard[0].str()) if heard else "timed out")


def _gist(report: str) -> str:
    """librdkafka's report of a failed connection, less the names of its threads and states.

    >>> _gist("k:1/bootstrap: Connect to ipv4#k:1 failed: Refused (after 0ms in state CONNECT)")
    'Refused'
    """
    return re.sub(r"^\S+/\w+: (Connect to \S+ failed: )?| \(after \d+ms in state .*", "", report)


def open_client(
    kind: Callable[[dict[str, Any]], T],
    connection: Connection,
    defaults: Mapping[str, Any],
    fixed: Mapping[str, Any],
) -> T:
    """A client of a cluster that answers. Users' options override `defaults`, but not `fixed`."""
    with open_admin(connection):
        return construct(kind, connection, defaults, fixed)


def guard(connection: Connection, lost: type[KafkaError] | None = None) -> Guard:
    """With `lost`, the guard latches, and raises that for all but outright refusals."""

    def explain(error: BaseException) -> KafkaError | None:
        if not isinstance(error, KafkaException):
            return None
        if (cause := error.args[0]).code() == Code.INVALID_SESSION_TIMEOUT:
            return connection.session_refused()
        # A client's token can lapse before it has the next. Only a new client's refusal is final.
        lapsed = connection.login.expires and cause.code() in LOGIN_REFUSALS
        kind = GiveUp if cause.code() in REFUSALS and not lapsed else lost or TryAgain
        return kind(_said(connection, cause))

    return Guard(explain, latches=lost is not None)


def construct(
    kind: Callable[[dict[str, Any]], T],
    connection: Connection,
    defaults: Mapping[str, Any],
    fixed: Mapping[str, Any],
) -> T:
    settings = {
        "client.id": "headrace",
        "bootstrap.servers": connection.broker,
        "reconnect.backoff.max.ms": 1000,
        "topic.metadata.refresh.interval.ms": 30_000,
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        # Failures reach the caller as errors. The log would repeat them at each attempt.
        "log_level": 0,
        "logger": logging.Logger("librdkafka", logging.CRITICAL + 1),
        "error_cb": lambda error: None,
        **defaults,
        **connection.login.options,
        **fixed,
    }
    if tokens := connection.login.tokens:
        settings["oauth_cb"] = partial(_token, tokens)
    try:
        return kind(settings)
    except KafkaException as error:
        raise UsageError(f"confluent-kafka refuses its options: {error.args[0].str()}") from error


def _said(connection: Connection, error: Code) -> str:
    return f"Kafka at {connection.broker}: {error.name().lstrip('_')}: {error.str()}"


def _token(tokens: TokenCache, config: str | None) -> tuple[str, float, str, dict[str, str]]:
    try:
        token = tokens.get()
    except KafkaError:
        # An exception would break the client. The broker refuses this, and the client asks again.
        token = Token("none", time.time() + RETRY_TOKEN_SECONDS)
    return token.value, token.expires, "headrace", tokens.extensions
