from contextlib import closing
from unittest import mock

from headrace.consumers.worker.membership import Membership
from headrace.consumers.worker.topics import Topics, ensure
from tests.shards import pipeline
from tests.topics import eventually


def test_a_join_that_hangs_is_given_up_for_a_new_one(connection, name, monkeypatch):
    topics = Topics(pipeline(name=name, shards=2))
    with closing(connection.admin()) as admin:
        ensure(admin, topics, 2)
    monkeypatch.setattr("headrace.consumers.worker.membership.LONGEST_JOIN", 3.0)
    hung = mock.Mock(**{"poll.return_value": None})
    joins = iter([lambda *_: hung, connection.member])
    hanging = mock.Mock(member=lambda *arguments: next(joins, connection.member)(*arguments))
    with closing(Membership(hanging, topics, "test", 6.0)) as member:
        assert len(eventually(member.poll).partitions) == 2
    hung.close.assert_called_once()
