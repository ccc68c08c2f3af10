"""Trying a draft on the sample that it was made from."""

import tomllib

from headrace.stream.errors import InputError
from headrace.stream.events.timing import Timing
from headrace.stream.pipeline.infer.sample import Sample
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Event, Unusable


def check(draft: str, sample: Sample) -> list[str]:
    """What deserves a second look. Raises `InputError` if most rows would not become events."""
    pipeline = Pipeline.from_dict(tomllib.loads(draft))
    timing = Timing(pipeline)
    decoded = [each for _, each in timing.decoder.pairs(timing.watch(sample.records))]
    events = sum(isinstance(each, Event) for each in decoded)
    rejected = [each for each in decoded if isinstance(each, Unusable)]
    notes = [f"{len(rejected):,} records are rejected. The first: {e}" for e in rejected[:1]]
    if len(rejected) > events or 2 * events < len(sample.rows):
        cause = notes[0] if notes else "The rest are taken for late labels; see --id"
        raise InputError(
            f"a pipeline would make only {events:,} events of {len(decoded):,} records. {cause}"
        )
    return [*notes, *timing.doubts()] if pipeline.input.time else notes
