"""The catalogue as a collector, whose text prometheus_client writes."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any, cast

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from headrace.consumers.exporter import anomalies, operations, quality
from headrace.consumers.exporter.scrape import Family, Row, Scrape, WorkerViews
from headrace.stream.metrics.scoreboard import SERVED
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
LEFT_OUT = Family("left_out", "metric", "1 for a metric cut short by limits.series", lambda _: ())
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
        rows = {f: [row for row in f.rows(scrape) if row[-1] is not None] for f in CATALOGUE}
        left_out = _excess(rows, self._limit)
        for family, parts in left_out.items():
            rows[family] = [row for row in rows[family] if family.part(row) not in parts]
        names = [f"headrace_{family.name}" for family in left_out]
        for name in sorted(set(names) - self._reported):
            log.warning("%s is cut short: it does not fit limits.series = %d", name, self._limit)
        self._reported.update(names)
        rows[LEFT_OUT] = [(name, 1) for name in names]
        return [self._metric(family, each) for family, each in rows.items() if each]

    def _metric(self, family: Family, rows: Iterable[Row]) -> Metric:
        labels = family.labels.removesuffix(" le").split()
        metric = TYPES[family.type](
            f"headrace_{family.name}", family.meaning, labels=["pipeline", *labels]
        )
        for row in rows:
            metric.add_metric([self._name, *map(str, row[: len(labels)])], *row[len(labels) :])
        return cast(Metric, metric)


def _excess(rows: dict[Family, list[Row]], limit: int) -> dict[Family, set[Row]]:
    """The parts to leave out: each time the largest of the largest metric, and the served last."""
    sizes = {family: Counter[Row]() for family in rows}
    for family, each in rows.items():
        for row in each:
            sizes[family][family.part(row)] += family.size(row)
    totals = Counter({family: parts.total() for family, parts in sizes.items()})
    left_out: dict[Family, set[Row]] = {}
    # Naming a metric takes a series too, so nothing is gained by cutting one of that size.
    while totals.total() + len(left_out) > limit and max(totals.values()) > 1:
        [(family, _)] = totals.most_common(1)
        part, _ = max(sizes[family].items(), key=lambda each: (SERVED not in each[0], each[1]))
        totals[family] -= sizes[family].pop(part)
        left_out.setdefault(family, set()).add(part)
    return left_out
