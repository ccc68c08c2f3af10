from headrace.consumers.worker.live import LARGEST_SLICE, LiveShard
from headrace.consumers.worker.outbox import Outlets
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.sharding import Sharding
from headrace.consumers.worker.topics import Topics
from tests.shards import records, shard


def live_shard(count):
    cold = shard()
    sharding = Sharding(Topics(cold.pipeline), 1, {"test.events": 1})
    found = Recovered(cold, 0, positions=dict.fromkeys(sharding.partitions(0), 0))
    live = LiveShard(found, sharding, Outlets(1000, 1000))
    next(iter(live.queues.values())).add(records([b"{}"] * count))
    return live


def slices(live, count, seconds, cost):
    """The sizes of some slices, if a record takes `cost` seconds."""
    sizes = []
    for _ in range(count):
        taken = live.take(seconds)
        live.applied(taken, [], len(taken) * cost)
        sizes.append(len(taken))
    return sizes


def test_a_slice_comes_to_fill_the_time_that_it_is_given():
    live = live_shard(5000)
    assert slices(live, 12, 2**-4, cost=2**-12)[-1] == 256
    assert slices(live, 1, 2**-7, cost=2**-12) == [32]


def test_slices_shrink_at_once_when_cheap_records_turn_dear():
    live = live_shard(50_000)
    assert slices(live, 30, 2**-4, cost=1e-7)[-1] == LARGEST_SLICE
    assert slices(live, 3, 2**-4, cost=1.0) == [LARGEST_SLICE // n for n in (1, 2, 4)]


def test_a_trickle_of_records_does_not_shrink_the_slices():
    live = live_shard(5000)
    slices(live, 12, 2**-4, cost=2**-12)
    for _ in range(10):
        live.applied(records([b"{}"]), [], 2**-8)
    assert slices(live, 1, 2**-4, cost=2**-12) == [256]


def test_the_backlog_is_the_time_to_apply_what_is_read_and_what_is_known_to_be_unread():
    live = live_shard(5000)
    left = 5000 - sum(slices(live, 12, 2**-4, cost=2**-12))
    assert live.backlog == left * 2**-12
    next(iter(live.queues.values())).observe(6000)
    assert live.backlog == (left + 1000) * 2**-12
