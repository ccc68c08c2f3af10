"""The metrics of how the service is doing."""

import math
import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.utils import floatToGoString

from headrace.consumers.exporter.scrape import (
    Family,
    Row,
    Scrape,
    all_shards,
    each_model,
    each_partition,
    each_shard,
    each_shard_task,
    each_worker,
)
from headrace.stream.records import REJECTIONS


def _latencies(scrape: Scrape) -> Iterator[Row]:
    """Each worker's cumulative buckets, and their sum."""
    for worker, status in enumerate(scrape.statuses):
        counts = dict(sorted(({math.inf: 0} | status.latencies).items()))
        buckets = zip(map(floatToGoString, counts), accumulate(counts.values()), strict=True)
        yield worker, list(buckets), status.latency_sum


STREAM = [
    each_shard("events_total", "Events predicted", lambda s: s.events),
    each_shard(
        "rejected_total",
        "Records rejected",
        # From 0, since rate() does not see the step with which a series begins.
        lambda s: dict.fromkeys(REJECTIONS, 0) | s.rejected,
        by="kind",
    ),
    each_shard(
        "labels_total", "Late labels, by what became of them", lambda s: s.labels, by="outcome"
    ),
    each_shard_task("unlabelled", "Predictions that have had no label", lambda t: t.unlabelled),
    each_shard(
        "missing_values_total",
        "Missing values that were imputed",
        lambda s: {name: feature.missing for name, feature in s.features.items()},
        by="feature",
    ),
    all_shards("waiting", "Predictions waiting for a label", lambda s: s.waiting),
    all_shards("held_labels", "Labels waiting for their event", lambda s: s.held_labels),
    all_shards("keys", "Keys in memory", lambda s: s.keys),
    each_shard(
        "evicted_keys_total", "Keys forgotten to stay within the limit", lambda s: s.evicted_keys
    ),
    all_shards(
        "problems",
        "Problems that /status spells out, such as labels that are not learned",
        lambda s: len(s.problems),
    ),
]

MODELS = [
    each_shard_task(
        "model_errors_total",
        "Times that the model raised, or gave no finite answer",
        lambda t: {name: model.errors for name, model in t.models.items()},
        by="model",
    ),
    each_shard_task(
        "model_seconds_total",
        "Time spent predicting and learning since the shard was restored",
        lambda t: {name: model.seconds for name, model in t.models.items()},
        by="model",
    ),
    each_model(
        "model_size_bytes", "Serialised size, when last measured", lambda t, m: t.models[m].size
    ),
    each_model(
        "model_frozen",
        "Shards on which the model has stopped learning",
        lambda t, m: t.models[m].frozen,
    ),
]

WORKERS = [
    each_worker("ready", "1 if the worker is ready", lambda w: not w.not_ready),
    all_shards("shards", "Shards held", lambda _: 1),
    each_worker("pipeline_shards", "Shards that the pipeline has", lambda w: w.shard_count),
    each_worker("partitions", "Partitions of the events topic", lambda w: w.partition_count),
    each_partition("lag_records", "Records not yet read", lambda p: p.lag, by="source"),
    Family(
        "latency_seconds",
        "worker le",
        "From an event's Kafka timestamp to the commit of its prediction",
        _latencies,
    ),
    each_partition(
        "snapshot_age_seconds",
        "Time since the last snapshot",
        lambda p: None if p.snapshot_time is None else time.time() - p.snapshot_time,
    ),
    each_partition(
        "snapshot_size_bytes", "Compressed size of the last snapshot", lambda p: p.snapshot_bytes
    ),
    each_worker("commits_total", "Transactions committed", lambda w: w.commits),
    each_worker("failed_commits_total", "Transactions that failed", lambda w: w.failed_commits),
    each_worker("rebalances_total", "Rebalances", lambda w: w.rebalances),
    each_worker("restores_total", "Shards restored", lambda w: w.restores),
    each_worker(
        "digest_mismatches_total",
        "Times that relearning did not give the predictions that were emitted",
        lambda w: w.digest_mismatches,
    ),
]
