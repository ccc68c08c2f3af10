"""Noticing that only one class is ever labelled, as when only frauds are reported."""

from collections.abc import Iterable
from dataclasses import replace

from headrace.stream.events.values import Values, as_class
from headrace.stream.pipeline.infer.sample import Sample
from headrace.stream.records import Class, class_name

OPPOSITES: dict[str, Class] = {"true": False, "1": 0, "yes": "no"}
FEWEST = 10


def with_defaults(sample: Sample, targets: Iterable[str]) -> tuple[Sample, dict[str, Class]]:
    """Where few events have a late label and each says yes, the others are taken to be a no.

    Gives the sample with those labels filled in, and the default of each such target.
    """
    present = Values().present
    defaults: dict[str, Class] = {}
    for target in targets if sample.joined_by else ():
        labels = [row[target] for row in sample.rows if present(row.get(target))]
        names = {class_name(as_class(each)) for each in labels}
        if FEWEST <= len(labels) < len(sample.rows) / 2 and len(names) == 1:
            defaults |= {target: OPPOSITES[name]} if (name := names.pop()) in OPPOSITES else {}
    rows = [
        row | {t: no for t, no in defaults.items() if not present(row.get(t))}
        for row in sample.rows
    ]
    return replace(sample, rows=rows), defaults
