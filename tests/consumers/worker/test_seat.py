from contextlib import closing
from unittest import mock

from headrace.consumers.worker.seat import Seat
from headrace.consumers.worker.topics import Topics, ensure
from tests.shards import pipeline
from tests.topics import eventually


def test_a_join_that_hangs_is_given_up_for_a_new_one(connection, name, monkeypatch):
    topics = Topics(pipeline(name=name))
    with closing(connection.admin()) as admin:
        ensure(admin, topics, 2)
    monkeypatch.setattr("headrace.consumers.worker.seat.LONGEST_JOIN", 3.0)
    joins = iter([lambda *_: mock.Mock(poll=lambda: None), connection.member])
    first_hangs = mock.Mock(member=lambda *arguments: next(joins)(*arguments))
    with closing(Seat(first_hangs, topics, 2, "test", 6.0)) as seat:
        eventually(seat.poll)
        assert seat.shards(seat.poll()) == [0, 1]
