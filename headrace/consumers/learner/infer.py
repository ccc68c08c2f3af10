"""`headrace init`, for data in Python."""

import logging
import tomllib
from collections.abc import Sequence
from os import PathLike
from typing import Literal

from headrace.consumers.learner import frames
from headrace.consumers.learner.learner import Data
from headrace.stream.pipeline.infer.check import check
from headrace.stream.pipeline.infer.draft import draft
from headrace.stream.pipeline.infer.sample import take_sample
from headrace.stream.pipeline.infer.survey import Choices, Survey, sample_file
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record


def infer(
    data: Data,
    target: str | Sequence[str],
    *,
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
    )
    if isinstance(data, str | PathLike):
        sample = sample_file(data, choices)
    else:
        sample = take_sample(map(Record, frames.rows(data)), targets)
    text = draft(Survey(sample, choices), name, None, None)
    for note in check(text, sample):
        logging.getLogger(__name__).warning("%s", note)
    return Pipeline.from_dict(tomllib.loads(text))
