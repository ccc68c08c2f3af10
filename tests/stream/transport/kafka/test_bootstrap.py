import socket
from contextlib import closing

from headrace.stream.transport.kafka.connection import Connection


def test_a_frozen_bootstrap_server_keeps_no_client_from_the_others(connection):
    # It accepts connections and never answers, as a stopped process does.
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        servers = f"127.0.0.1:{frozen.getsockname()[1]},{connection.broker}"
        for _ in range(8):
            with closing(Connection(servers, connection.client, patience=4).admin()) as admin:
                assert admin.partition_counts(["absent"]) == {}
