"""From records to a survey: the shape that they come in, and the sources beside them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from headrace.stream.errors import UsageError
from headrace.stream.pipeline.infer.long_tables import find_pivot, widened
from headrace.stream.pipeline.infer.quantities import other_measurements, refuse_pooling
from headrace.stream.pipeline.infer.sample import Sample, take_sample
from headrace.stream.pipeline.infer.sources import with_source
from headrace.stream.pipeline.infer.survey import Choices, Survey
from headrace.stream.records import Record


def examine(
    sample: Sample, choices: Choices, sources: Mapping[str, Iterable[Record]] | None = None
) -> Survey:
    """Its sample has the rows as the pipeline will put them together."""
    if pivot := find_pivot(sample, choices.targets):
        sample, choices = widened(sample, choices, *pivot)
    later = [each for each in choices.ignore if each.partition(".")[0] in (sources or ())]
    own = replace(choices, ignore=[each for each in choices.ignore if each not in later])
    survey = Survey(sample, own)
    if not pivot and (where := other_measurements(survey)):
        sample = sample.chosen(where)
        survey = Survey(sample, replace(own, ignore=[n for n in own.ignore if n in sample.names]))
    refuse_pooling(survey)
    for name, records in (sources or {}).items():
        if clash := [each for each in sample.names if each.startswith(f"{name}.")]:
            raise UsageError(f"events have the field {clash[0]!r}; give the source another name")
        sample = with_source(sample, survey, name, take_sample(records, ()))
    ignore = [*survey.choices.ignore, *later]
    return Survey(sample, replace(choices, ignore=ignore)) if sources else survey
