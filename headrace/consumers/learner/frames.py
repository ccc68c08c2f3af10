"""DataFrames to rows, and results to DataFrames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from msgspec.structs import asdict, replace

from headrace.stream.errors import InputError, UsageError
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Alert, Answer, Prediction, Rejection

CHUNK = 10_000


def rows(data: pd.DataFrame | Iterable[Mapping[str, Any]]) -> Iterable[Mapping[str, Any]]:
    if isinstance(data, pd.DataFrame):
        return _frame_rows(data)
    if isinstance(data, Mapping) or not isinstance(data, Iterable):
        raise UsageError(
            f"the data is a {type(data).__name__}; give a DataFrame, dicts in a list, or a path"
        )
    return data


def index(data: object, offsets: Sequence[int], first: int) -> pd.Index:
    """The labels of a DataFrame's rows, whose first had this offset; for other data, offsets."""
    if isinstance(data, pd.DataFrame):
        return data.index.take([offset - first for offset in offsets])
    return pd.Index(offsets, dtype=int, name="offset")


def _frame_rows(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Rows of Python's own values, with None for a missing one. A named index is a field too."""
    if levels := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(levels)
    names = [str(name) for name in frame.columns]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"the DataFrame has more than one column named {twice[0]!r}")
    for start in range(0, len(frame), CHUNK):
        chunk = frame.iloc[start : start + CHUNK]
        for values in chunk.astype(object).where(chunk.notna(), None).to_numpy().tolist():
            yield dict(zip(names, values, strict=True))


def predictions_frame(pipeline: Pipeline, predictions: Sequence[Prediction]) -> pd.DataFrame:
    columns: dict[str, Any] = {
        "id": [each.id for each in predictions],
        "key": [each.key for each in predictions],
        "time": pd.Series([each.time for each in predictions], dtype="datetime64[us, UTC]"),
    }
    for task, spec in pipeline.tasks.items():
        answers = [_of_horizon(each.tasks[spec.name], spec) for each in predictions]
        own = _answer_columns(answers, bool(spec.interval))
        if spec.horizon:
            own["for"] = pd.Series([each.for_ for each in answers], dtype="datetime64[us, UTC]")
        if task != spec.name:
            del own["model"]
        values = own["prediction"]
        own["prediction"] = (
            values.astype(float) if spec.family == "regression" else values.convert_dtypes()
        )
        columns |= {f"{task}.{name}": column for name, column in own.items()}
    for task in pipeline.anomalies:
        for name in ("prediction", "alert", "score", "reasons"):
            columns[f"{task}.{name}"] = [getattr(each.tasks[task], name) for each in predictions]
    return pd.DataFrame(columns)


def alerts_frame(alerts: Sequence[Alert]) -> pd.DataFrame:
    return pd.DataFrame(list(map(asdict, alerts)), columns=list(Alert.__struct_fields__))


def _of_horizon(answer: Answer, spec: TaskSpec) -> Answer:
    if not answer.forecasts:
        return answer
    return replace(answer, **asdict(answer.forecasts[spec.horizons.index(spec.horizon or 0)]))


def _answer_columns(answers: Sequence[Answer], intervals: bool) -> pd.DataFrame:
    values = pd.Series([each.prediction for each in answers], dtype=object)
    frame = pd.DataFrame({"prediction": values, "model": [each.model for each in answers]})
    if intervals:
        bounds = [each.interval or (None, None) for each in answers]
        frame = frame.join(pd.DataFrame(bounds, columns=["low", "high"], dtype=float))
    chances = pd.DataFrame([each.probabilities or {} for each in answers], dtype=float)
    # A class that had not been seen yet had no chance; an abstention has no chances at all.
    chances = chances.fillna(0).where(values.notna(), axis="index")
    return frame.join(chances.sort_index(axis="columns").add_prefix("p."))


def rejections_frame(rejections: Sequence[Rejection]) -> pd.DataFrame:
    table = [(each.kind, each.reason, each.record.value) for each in rejections]
    return pd.DataFrame(table, columns=["kind", "reason", "record"])


def scores_frame(summary: Mapping[str, Any], span: str) -> pd.DataFrame:
    """A row for each task and model, with the metrics that are one number."""
    table = [
        {"task": name, "model": model}
        | {metric: v for metric, v in scores[span].items() if not isinstance(v, dict | list)}
        for name, task in summary["tasks"].items()
        if task["kind"] != "anomaly"
        for model, scores in ({"served": task["served"]} | task["models"]).items()
    ]
    frame = pd.DataFrame(table, columns=None if table else ["task", "model", "n"]).set_index(
        ["task", "model"]
    )
    return frame.astype(float).astype({"n": int})
