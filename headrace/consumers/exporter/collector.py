"""The catalogue as a collector, whose text prometheus_client writes."""

import logging
from collections.abc import Iterable
from itertools import islice
from typing import Any, cast

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from headrace.consumers.exporter import anomalies, operations, quality
from headrace.consumers.exporter.scrape import Family, Row, Scrape, WorkerViews
from headrace.stream.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)

CATALOGUE = [
    *operations.STREAM,
    *operations.MODELS,
    *operations.WORKERS,
    *quality.PARTS,
    *quality.DECISIONS,
    *quality.SCORES,
    *anomalies.ANOMALIES,
]
LEFT_OUT = Family("left_out", "metric", "1 for a metric left out by limits.series", lambda _: ())
TYPES: dict[str, Any] = {
    "counter": CounterMetricFamily,
    "gauge": GaugeMetricFamily,
    "histogram": HistogramMetricFamily,
}


class Collector:
    """Computes every metric when scraped, so what is undefined or gone is absent.

    `workers` has the status and the shards of each worker process behind this port. It is read
    anew for each scrape.
    """

    def __init__(self, pipeline: Pipeline, workers: WorkerViews) -> None:
        self._workers = workers
        self._name, self._limit = pipeline.name, pipeline.limits.series
        self._reported: set[str] = set()

    def collect(self) -> list[Metric]:
        scrape = Scrape(self._workers)
        metrics = {
            f"headrace_{family.name}": self._metric(family, family.rows(scrape))
            for family in CATALOGUE
        }
        # Part of a metric would add up to a wrong figure, so whole ones go, the largest first.
        left_out = []
        while sum(len(metric.samples) for metric in metrics.values()) > self._limit:
            left_out.append(largest := max(metrics, key=lambda name: len(metrics[name].samples)))
            del metrics[largest]
        for name in sorted(set(left_out) - self._reported):
            log.warning("%s is not exported: it does not fit limits.series = %d", name, self._limit)
        self._reported.update(left_out)
        named = self._metric(LEFT_OUT, [(name, 1) for name in left_out])
        return [metric for metric in (*metrics.values(), named) if metric.samples]

    def _metric(self, family: Family, rows: Iterable[Row]) -> Metric:
        labels = family.labels.removesuffix(" le").split()
        metric = TYPES[family.type](
            f"headrace_{family.name}", family.meaning, labels=["pipeline", *labels]
        )
        for row in islice((row for row in rows if row[-1] is not None), self._limit + 1):
            metric.add_metric([self._name, *map(str, row[: len(labels)])], *row[len(labels) :])
        return cast(Metric, metric)
