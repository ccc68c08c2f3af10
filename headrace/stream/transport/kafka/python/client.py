"""Opening a kafka-python client: its settings, its log and its errors."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import GiveUp, Guard, KafkaError, TryAgain
from headrace.stream.transport.kafka.python.network import Network
from headrace.stream.transport.kafka.python.settings import translate
from headrace.stream.transport.kafka.tokens.cache import TokenCache
from headrace.stream.transport.kafka.tuning import CLOSE_SECONDS

_REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.OffsetMetadataTooLargeError,
    errors.InvalidRecordError,
    errors.InvalidTimestampError,
    errors.UnsupportedVersionError,
)
_ERRNO = re.compile(r"\b(\d+) E[A-Z]+\b")
_CLASS_NAME = re.compile(r"(\[Error \d+\] )?\b[A-Z]\w+Error\b(: )?")


def open_client(
    kind: Any, connection: Connection, defaults: Mapping[str, Any] = {}, **fixed: Any
) -> Any:
    """A connected client. Users' options override `defaults`, but not what is `fixed`."""
    settings = {
        "client_id": "headrace",
        "bootstrap_servers": connection.broker,
        "bootstrap_timeout_ms": connection.patience * 500,
        "request_timeout_ms": int(connection.patience * 1000),
        "reconnect_backoff_max_ms": 1000,
        "retry_backoff_ms": 20,
        "metadata_max_age_ms": 30_000,
        "metrics_enabled": False,
        **defaults,
        **translate(connection.login.options),
        **fixed,
    }
    if tokens := connection.login.tokens:
        settings["sasl_oauth_token_provider"] = _Provider(tokens)
    known = {name: value for name, value in settings.items() if name in kind.DEFAULT_CONFIG}
    # Failures reach the caller as errors. The log would repeat them at each attempt.
    if not (log := logging.getLogger("kafka")).level:
        log.setLevel(logging.CRITICAL)
    network = Network()
    try:
        with guard(connection):
            try:
                return kind(**known, kafka_client=network)
            except errors.KafkaTimeoutError:
                raise _why_not(connection, network) from None
            except (errors.KafkaConfigurationError, ValueError) as error:
                raise UsageError(f"kafka-python refuses its options: {error}") from error
    except BaseException:
        network.close()
        raise


def close_consumer(consumer: Any) -> None:
    with suppress(errors.KafkaError):
        consumer.close(autocommit=False, timeout_ms=CLOSE_SECONDS * 1000)


def guard(connection: Connection, lost: type[KafkaError] | None = None) -> Guard:
    """With `lost`, the guard latches, and raises that for all but outright refusals."""

    def explain(error: BaseException) -> KafkaError | None:
        if not isinstance(error, errors.KafkaError):
            return None
        if isinstance(error, errors.InvalidSessionTimeoutError):
            return connection.session_refused()
        passing = isinstance(error, errors.RetriableError | errors.UnknownBrokerIdError)
        # After a record has failed, a producer raises an error that wraps that failure.
        refused = any(isinstance(each, _REFUSALS) for each in (error, *error.args))
        kind = GiveUp if refused else lost or (TryAgain if passing else GiveUp)
        if not refused and (cause := _outage(error)):
            return kind(str(connection.unreachable(cause)))
        return kind(f"Kafka at {connection.broker}: {error}")

    return Guard(explain, latches=lost is not None)


def _why_not(connection: Connection, network: Network) -> Exception:
    if refusals := [each for each in network.failures if isinstance(each, _REFUSALS)]:
        return cast(Exception, refusals[0])
    # One could be a broker that happened to stop just then.
    if network.hang_ups > 1:
        return GiveUp(
            f"Kafka at {connection.broker} hangs up during authentication. "
            "Check sasl.mechanism, sasl.username and sasl.password"
        )
    failure = next(iter(network.failures), errors.KafkaTimeoutError())
    return connection.unreachable(_outage(failure) or str(failure))


def _outage(error: BaseException) -> str | None:
    """In words, if it is one."""
    if isinstance(error, errors.KafkaConnectionError):
        cause = _ERRNO.sub(lambda found: os.strerror(int(found[1])).lower(), str(error))
        return _CLASS_NAME.sub("", cause) or "the connection was lost"
    if isinstance(
        error, errors.NodeNotReadyError | errors.Cancelled | errors.MetadataEmptyBrokerList
    ):
        return "the connection was lost"
    if isinstance(error, errors.KafkaTimeoutError | errors.RequestTimedOutError):
        return _CLASS_NAME.sub("", str(error)) or "timed out"
    return None


class _Provider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: TokenCache) -> None:
        self._tokens = tokens

    def token(self) -> str:
        try:
            return self._tokens.get().value
        except KafkaError as error:
            raise errors.KafkaTimeoutError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._tokens.extensions
