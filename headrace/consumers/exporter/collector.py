"""The catalogue as text, in Prometheus's exposition format."""

import logging
from functools import lru_cache
from itertools import islice

from headrace.consumers.exporter import operations, quality
from headrace.consumers.exporter.scrape import Family, Row, Scrape, Workers
from headrace.stream.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})
CATALOGUE = [
    *operations.STREAM,
    *operations.MODELS,
    *operations.WORKERS,
    *quality.PARTS,
    *quality.DECISIONS,
    *quality.SCORES,
]
LEFT_OUT = Family("left_out", "metric", "1 for a metric left out by limits.series", lambda _: ())


class Exporter:
    """Computes every metric when scraped, so what is undefined or gone is absent.

    prometheus_client would check and escape each label of each sample anew, which trebles a scrape.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self._name = pipeline.name
        self._limit = pipeline.limits.series
        self._reported: set[str] = set()
        self._series = lru_cache(self._limit + len(CATALOGUE))(self._spell)

    def text(self, workers: Workers) -> bytes:
        """`workers` has the status and the shards of each worker process behind this port."""
        lines: list[str] = []
        for family, rows in self._rows(Scrape(workers)).items():
            name = f"headrace_{family.name}"
            lines += f"# HELP {name} {family.meaning}\n", f"# TYPE {name} {family.type}\n"
            lines += [f"{self._series(family, row[:-1])} {float(row[-1])}\n" for row in rows]
        return "".join(lines).encode()

    def _rows(self, scrape: Scrape) -> dict[Family, list[Row]]:
        rows = {
            family: list(
                islice((r for r in family.rows(scrape) if r[-1] is not None), self._limit + 1)
            )
            for family in CATALOGUE
        }
        # Part of a metric would add up to a wrong figure, so whole ones go, the largest first.
        left_out = []
        while sum(map(len, rows.values())) > self._limit:
            largest = max(rows, key=lambda family: len(rows[family]))
            del rows[largest]
            left_out.append(f"headrace_{largest.name}")
        for name in sorted(set(left_out) - self._reported):
            log.warning("%s is not exported: it does not fit limits.series = %d", name, self._limit)
        self._reported.update(left_out)
        rows[LEFT_OUT] = [(name, 1) for name in left_out]
        return {family: each for family, each in rows.items() if each}

    def _spell(self, family: Family, values: Row) -> str:
        """A series as it stands before its value."""
        labels = dict(
            zip(family.labels.split(), map(str, values), strict=True), pipeline=self._name
        )
        suffix = ""
        if family.type == "histogram":
            suffix = f"_{labels.pop('le')}" if labels["le"] in ("sum", "count") else "_bucket"
        pairs = (f'{label}="{labels[label].translate(ESCAPES)}"' for label in sorted(labels))
        return f"headrace_{family.name}{suffix}{{{','.join(pairs)}}}"
