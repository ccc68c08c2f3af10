import threading

import pytest

from headrace.consumers.worker import uploads
from headrace.consumers.worker.live import LiveShard
from headrace.consumers.worker.transaction import Transaction
from headrace.consumers.worker.uploads import Upload, timeout
from tests.consumers.worker.rig import smoothed


def test_each_slow_failure_doubles_the_time_allowed_up_to_four_minutes():
    upload = Upload()
    upload.failed(10**8, 0.5, now=0)
    assert (upload.patience, timeout({0: upload})) == (0, 60)
    upload.failed(10**8, 70, now=0)
    assert (timeout({0: upload}), upload.postponed(1), upload.problems()) == (140, False, [])
    upload.failed(10**8, 140, now=0)
    assert (timeout({0: upload}), upload.postponed(2099), upload.postponed(2101)) == (240, 1, 0)
    assert "100.0 MB in 140 s" in upload.problems()[0]
    upload.succeeded(1)
    assert (timeout({0: upload}), upload.postponed(1), upload.problems()) == (60, False, [])


@pytest.mark.long
def test_a_shard_whose_snapshots_never_arrive_goes_on_and_says_so(rig, monkeypatch):
    rig.create()
    rig.run()
    rig.labelled(8, 2)
    commit, mended = Transaction.commit, threading.Event()

    def slow(self, *arguments):
        if self.saves and not mended.is_set():
            # The worker has given this writer up long before.
            mended.wait()
        else:
            commit(self, *arguments)

    monkeypatch.setattr(Transaction, "commit", slow)
    monkeypatch.setattr(Transaction, "overdue", lambda self, s: bool(self.saves) and s > 0.5)
    monkeypatch.setattr(uploads, "OVERDUE_SECONDS", 0.5)
    monkeypatch.setattr(LiveShard, "urgency", lambda *_: 1)
    with rig.worker() as host:
        rig.catch_up(host)
        with host.turn() as shards:
            [problem] = shards[0].problems()
        monkeypatch.undo()
        mended.set()
    assert "Kafka did not take a snapshot" in problem
    assert [each["offset"] for each in rig.outputs()] == [0, 1]
    assert rig.level() == smoothed(8, 2)
