"""Explaining a past prediction, by replaying the stream up to its event."""

import logging
from collections.abc import Iterable
from itertools import groupby

from headrace.consumers.replay.batches import batches
from headrace.consumers.replay.shards import Shards
from headrace.stream.errors import UsageError
from headrace.stream.explain.shards import preview
from headrace.stream.explain.views import Preview
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Prediction, Record

log = logging.getLogger(__name__)


def explain_event(
    pipeline: Pipeline, records: Iterable[Record], id_: str, key: str | None = None
) -> Preview:
    """Of the first event that has this id, and this key if one is given."""
    shards = Shards(pipeline)
    for records_at_once in batches(records):
        by_shard = sorted(records_at_once, key=lambda record: record.shard)
        for number, own in groupby(by_shard, key=lambda record: record.shard):
            shard, batch = shards[number], shards.decoder.decode(list(own))
            for row, role in enumerate(batch.roles):
                if role == "events" and batch.ids[row] == id_ and key in (None, batch.keys[row]):
                    shard.apply(batch.take(range(row)))
                    if pipeline.labels and not shard.pending.counts()["matched"]:
                        log.warning("no label came before it; if they are apart, add --labels")
                    [prediction] = shard.predict(event := batch.take([row]))
                    assert isinstance(prediction, Prediction)
                    return preview(shard, event, prediction, explain=True)
            shard.apply(batch)
    of_key = f" and the key {key!r}" * (key is not None)
    raise UsageError(f"no event in the file has the id {id_!r}{of_key}")
