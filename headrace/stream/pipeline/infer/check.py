"""Trying a draft on the sample that it was made from."""

import tomllib

from headrace.stream.errors import InputError
from headrace.stream.events.timing import Timing
from headrace.stream.pipeline.infer.sample import Sample
from headrace.stream.pipeline.pipeline import Pipeline


def check(draft: str, sample: Sample) -> list[str]:
    """What deserves a second look. Raises `InputError` if most rows would not become events."""
    pipeline = Pipeline.from_dict(tomllib.loads(draft))
    timing = Timing(pipeline)
    decoded = list(timing.decoder.rows(timing.watch(sample.records)))
    events = sum(row.role == "events" for row in decoded)
    rejected = [row.fault for row in decoded if row.fault and row.fault.kind != "tombstone"]
    notes = [f"{len(rejected):,} records are rejected. The first: {e}" for e in rejected[:1]]
    if len(rejected) > events or 2 * events < len(sample.rows):
        cause = notes[0] if notes else "The rest are taken for late labels; see --id"
        raise InputError(
            f"a pipeline would make only {events:,} events of {len(decoded):,} records. {cause}"
        )
    return [*notes, *timing.doubts()] if pipeline.input.time else notes
