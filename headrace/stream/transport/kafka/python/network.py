"""The connections under a kafka-python client, made through its `kafka_client` setting."""

from functools import partial
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

# Bootstrap servers whose last connection failed. A restore opens many clients, which all profit.
_FAILED: set[tuple[str, int]] = set()


class Network:
    """A client that fails to start does not say why, and leaves its thread running."""

    def __init__(self) -> None:
        self.failures: list[Exception] = []
        self.hang_ups = 0
        self._made: Any = None

    def __call__(self, **configs: Any) -> Any:
        for limit in (
            "socket_connection_setup_timeout_ms",
            "socket_connection_setup_timeout_max_ms",
        ):
            configs[limit] = configs["request_timeout_ms"]
        selector = NetworkSelector(**configs)
        manager = _Manager(selector, **configs)
        manager.on_failure = self._note
        # The client takes these settings, and does not pass them on to where they are read.
        manager.cluster.config.update(
            allow_auto_create_topics=False, retry_backoff_ms=configs["retry_backoff_ms"]
        )
        self._made = KafkaNetClient(selector, manager)
        return self._made

    def close(self) -> None:
        if self._made:
            self._made.close()

    def _note(self, connection: Any, error: Exception) -> None:
        self.failures.append(error)
        # A broker hangs up as it refuses a login, and the client can then miss the refusal.
        logging_in = connection.sasl_enabled and connection.broker_version_data is not None
        self.hang_ups += logging_in and isinstance(error, errors.KafkaConnectionError)


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """The client picks a bootstrap server at random, and gives a frozen one all its time."""

    def get_connection(self, node_id: Any, timeout_ms: float | None = None, **options: Any) -> Any:
        if not self.cluster.is_bootstrap(node_id):
            return super().get_connection(node_id, timeout_ms, **options)
        servers = {
            each.node_id: (each.host, each.port) for each in self.cluster.bootstrap_brokers()
        }
        server = servers.pop(node_id)
        if set(servers.values()) - _FAILED:
            if server in _FAILED:
                raise errors.NodeNotReadyError(node_id)
            timeout_ms = timeout_ms and timeout_ms / 2
        connection = super().get_connection(node_id, timeout_ms, **options)
        if connection.initializing:
            # Known again only once this very connection has had an answer.
            connection.broker_version_data = None
            connection.init_future.add_errback(partial(self.on_failure, connection))
            connection.init_future.add_errback(lambda _: _FAILED.add(server))
            connection.init_future.add_callback(lambda _: _FAILED.discard(server))
        return connection
