"""Opening a kafka-python client: its settings, its log and its errors."""

import logging
from collections.abc import Mapping
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

from headrace.stream.errors import UsageError
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import GiveUp, Guard, KafkaError, TryAgain
from headrace.stream.transport.kafka.python.settings import translate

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


class _LastComplaint(logging.Handler):
    """The client logs every failed attempt, and only its log says why a connection failed."""

    cause: object = None

    def emit(self, record: logging.LogRecord) -> None:
        if "Connection" in str(record.msg) and not isinstance(self.cause, _REFUSALS):
            self.cause = [self.cause, *(record.args or ())][-1]


_complaint = _LastComplaint()
_log = logging.getLogger("kafka")
_log.addHandler(_complaint)
_log.setLevel(logging.ERROR)
_log.propagate = False


def _hear_last_words(transport: Any) -> None:
    """The client drops what it reads along with a socket's end, such as why a login failed."""
    receive = transport._sock_recv

    def data_first(self: Any) -> tuple[bytes, Any]:
        data, error = receive(self)
        return data, None if data else error

    transport._sock_recv = data_first


_hear_last_words(KafkaTCPTransport)
_hear_last_words(KafkaSSLTransport)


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
        "metadata_max_age_ms": 30_000,
        "metrics_enabled": False,
        **defaults,
        **translate(connection.options),
        **fixed,
    }
    # A client that fails to start leaves its network thread running, with no handle on it.
    networks = []

    def network(**configs: Any) -> Any:
        limit = configs["request_timeout_ms"]
        setup = {f"socket_connection_setup_timeout_{end}": limit for end in ("ms", "max_ms")}
        networks.append(KafkaNetClient(**configs | setup))
        # The client takes these settings, and does not pass them on to where they are read.
        networks[-1].cluster.config.update(
            allow_auto_create_topics=False, retry_backoff_ms=configs["retry_backoff_ms"]
        )
        return networks[-1]

    _complaint.cause = None
    known = {name: value for name, value in settings.items() if name in kind.DEFAULT_CONFIG}
    try:
        with guard(connection):
            try:
                return kind(**known, kafka_client=network)
            except errors.KafkaTimeoutError:
                if isinstance(cause := _complaint.cause, _REFUSALS):
                    raise cause from None
                text = str(cause or "timed out").removeprefix("KafkaConnectionError: ")
                raise connection.unreachable(text) from None
            except (errors.KafkaConfigurationError, ValueError) as error:
                raise UsageError(f"kafka-python refuses its options: {error}") from error
    except BaseException:
        for each in networks:
            each.close()
        raise


def guard(connection: Connection, lost: type[KafkaError] | None = None) -> Guard:
    """With `lost`, the guard latches, and raises that for all but outright refusals."""

    def explain(error: BaseException) -> KafkaError | None:
        if not isinstance(error, errors.KafkaError):
            return None
        passing = isinstance(error, errors.RetriableError | errors.UnknownBrokerIdError)
        kind = GiveUp if isinstance(error, _REFUSALS) else lost or (TryAgain if passing else GiveUp)
        return kind(f"Kafka at {connection.broker}: {error}")

    return Guard(explain, latches=lost is not None)
