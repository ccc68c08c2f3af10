from unittest.mock import Mock

import pytest

from headrace.consumers.worker.transaction import fence
from headrace.stream.transport.kafka.errors import TryAgain


def test_a_fence_that_misses_a_shard_fails_and_leaves_no_writer_open():
    writers = {"p.shard-0": Mock(), "p.shard-1": Mock()}

    def writer(name, timeout):
        if name not in writers:
            raise TryAgain(name)
        return writers[name]

    topics = Mock()
    topics.name = "p"
    with pytest.raises(TryAgain, match="shard-2"):
        fence(Mock(writer=writer), topics, [0, 1, 2])
    assert [each.close.call_count for each in writers.values()] == [1, 1]
