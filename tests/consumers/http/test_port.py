import threading
from contextlib import closing
from unittest import mock

import pytest

from headrace.consumers.http.port import Port
from headrace.stream.errors import HeadraceError, UsageError


def test_a_busy_port_is_named_with_the_remedy():
    with closing(Port("127.0.0.1", 0)) as first:
        number = int(first.url.rpartition(":")[2])
        with pytest.raises(HeadraceError, match=f"127.0.0.1:{number}: the port is in use.*--port"):
            Port("127.0.0.1", number)


def test_an_advertised_address_needs_a_port():
    with pytest.raises(UsageError, match="HOST:PORT"):
        Port("127.0.0.1", 0, advertise="learner")


def test_a_server_that_fails_stops_the_work_beside_it():
    stop = threading.Event()
    with (
        closing(Port("127.0.0.1", 0)) as port,
        mock.patch("uvicorn.Server.startup", side_effect=ZeroDivisionError),
        pytest.raises(ZeroDivisionError),
        port.serving(mock.Mock(), stop),
    ):
        assert stop.wait(30)
