"""A restored shard taking the models that `state relearn` has offered it."""

import logging
import time

from headrace.consumers.worker import offers, store
from headrace.consumers.worker.history import History
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.relearn import Relearning
from headrace.consumers.worker.stored import Stored
from headrace.stream import snapshot
from headrace.stream.errors import StateError
from headrace.stream.transport.kafka.interface import Partition

log = logging.getLogger(__name__)


def settle_offers(found: Recovered, stored: Stored) -> None:
    """Only the newest counts, and it waits for a worker that has its pipeline."""
    where = Partition(stored.topics.commands, found.partition)
    made = offers.among(stored.commands(found.partition, found.settled, "relearn"))
    found.settled = stored.spans[where].stable
    if made and (newest := made[max(made)]).shards == stored.sharding.count:
        if newest.version == stored.pipeline.version:
            _take(found, stored, newest)
        else:
            del made[(settled := max(made))]
            found.settled = settled
    found.obsolete = [k for o in made.values() for k in store.keys_of(o.name, o.part.size)]


def _take(found: Recovered, stored: Stored, offer: offers.Offer) -> None:
    state, name = Partition(stored.topics.state, found.partition), offer.name
    # It may have been stored after the state topic's span was taken.
    span = stored.admin.spans([state])[state]
    try:
        [blob] = store.read_parts(stored.ranges, state, span, [name], {name: offer.part})
        shard = snapshot.load(bytes(blob), stored.pipeline, timer=time.perf_counter)
    except StateError as error:
        log.warning("shard %d: passing over relearned models: %s", found.partition, error)
        return
    positions = {Partition(topic, n): at for topic, n, at in offer.positions}
    aside = Relearning(shard, positions, History(stored.pipeline, stored.ranges), stored.sharding)
    aside.hand_over(found.shard, found.positions, stored.spans)
    found.cut = "discard" if found.losses else "relearn"
