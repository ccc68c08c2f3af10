"""The connections under a kafka-python client, made through its `kafka_client` setting."""

from functools import partial
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector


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
    def get_connection(self, node_id: Any, *arguments: Any, **options: Any) -> Any:
        connection = super().get_connection(node_id, *arguments, **options)
        if connection.initializing and self.cluster.is_bootstrap(node_id):
            # Known again only once this very connection has had an answer.
            connection.broker_version_data = None
            connection.init_future.add_errback(partial(self.on_failure, connection))
        return connection
