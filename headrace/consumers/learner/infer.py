"""`headrace init`, for data in Python."""

import logging
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from typing import Literal

from headrace.consumers.learner import frames
from headrace.consumers.learner.learner import Data
from headrace.stream.pipeline.infer.check import check
from headrace.stream.pipeline.infer.draft import draft
from headrace.stream.pipeline.infer.examine import examine
from headrace.stream.pipeline.infer.sample import take_sample
from headrace.stream.pipeline.infer.survey import Choices, sample_file
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.files import open_records


def infer(
    data: Data,
    target: str | Sequence[str],
    *,
    sources: Mapping[str, Data] | None = None,
    labels: Data | None = None,
    where: Mapping[str, str | Sequence[str]] | None = None,
    ignore: str | Sequence[str] = (),
    missing: Sequence[str | float] = (),
    key: str | None = None,
    time: str | Sequence[str] | None = None,
    id: str | None = None,
    time_format: str | None = None,
    timezone: str | None = None,
    columns: Sequence[str] = (),
    kind: Literal["regression", "classification"] | None = None,
    horizon: str | Sequence[str] = (),
    label_delay: str | int | None = None,
    name: str = "pipeline",
) -> Pipeline:
    """A pipeline that fits a DataFrame, dicts or a file. What is not said is found in the data."""
    targets, ignored, times, horizons = (
        [n] if isinstance(n, str) else n or () for n in (target, ignore, time, horizon)
    )
    gaps = list(map(str, missing))
    delay = None if label_delay is None else str(label_delay)
    chosen = {n: [v] if isinstance(v, str) else v for n, v in (where or {}).items()}
    choices = Choices(
        targets,
        ignored,
        gaps,
        key,
        times,
        id,
        time_format,
        kind,
        timezone,
        columns,
        horizons,
        delay,
        chosen,
    )
    with ExitStack() as stack:
        apart = None if labels is None else _records(labels, stack)
        if isinstance(data, str | PathLike):
            sample = sample_file(data, choices, apart)
        else:
            sample = take_sample(_records(data, stack), targets, True, apart, chosen)
        others = {n: _records(each, stack) for n, each in (sources or {}).items()}
        survey = examine(sample, choices, others)
    text = draft(survey, name, None, None)
    for note in check(text, survey.sample):
        logging.getLogger(__name__).warning("%s", note)
    return Pipeline.from_dict(tomllib.loads(text))


def _records(data: Data, stack: ExitStack) -> Iterable[Record]:
    if isinstance(data, str | PathLike):
        return stack.enter_context(open_records(data))
    return map(Record, frames.rows(data))
