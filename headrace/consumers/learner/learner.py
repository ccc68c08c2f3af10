"""Learning in the caller's own process."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self, TypeAlias

import pandas as pd

from headrace.consumers.learner import frames
from headrace.consumers.replay.batches import ended
from headrace.consumers.replay.fold import fold
from headrace.consumers.replay.shards import Shards
from headrace.consumers.replay.verdict import failure
from headrace.consumers.summary import summarise
from headrace.stream.batch import Batch
from headrace.stream.errors import InputError
from headrace.stream.events.timing import Timing
from headrace.stream.explain.shards import explanation, preview
from headrace.stream.explain.views import Preview
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Prediction, Record, Rejection, Source
from headrace.stream.repeats import REPEAT
from headrace.stream.shard import Output, Shard
from headrace.stream.transport.atomic import AnyPath, write_atomically
from headrace.stream.transport.files import open_records
from headrace.stream.transport.merging import further_inputs, merged
from headrace.stream.view import Explanation

log = logging.getLogger(__name__)

Row: TypeAlias = Mapping[str, Any]
AnyPipeline: TypeAlias = Pipeline | Mapping[str, Any] | AnyPath
Data: TypeAlias = pd.DataFrame | Iterable[Row] | AnyPath
_ROWS = (dict, Mapping, pd.Series)


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """What a replay gave. `predictions` and `rejected` have the index of the DataFrame, if any."""

    predictions: pd.DataFrame
    rejected: pd.DataFrame
    scores: pd.DataFrame
    summary: dict[str, Any]
    learner: "Learner"
    alerts: pd.DataFrame

    def __repr__(self) -> str:
        counts = f"{len(self.predictions):,} predictions, {len(self.rejected):,} rejected"
        return f"Replay of {counts}\n{self.scores}"


class Learner:
    """A pipeline's models, fed an event or a table at a time. Not thread-safe.

    >>> learner = Learner({"name": "home", "tasks": {"beta": {"kind": "regression"}}})
    >>> [learner.feed({"beta": beta}).tasks["beta"].prediction for beta in (21.5, 23.0)]
    [None, 21.5]
    """

    def __init__(self, pipeline: AnyPipeline) -> None:
        if isinstance(pipeline, Mapping):
            pipeline = Pipeline.from_dict(pipeline)
        self.pipeline = pipeline if isinstance(pipeline, Pipeline) else Pipeline.load(pipeline)
        self._shards = Shards(self.pipeline)
        self._offset = 0

    @classmethod
    def load(cls, pipeline: AnyPipeline, path: AnyPath, *, discard_state: bool = False) -> Self:
        """Go on from a state file. Raises `WouldDiscardState` if it no longer fits the pipeline."""
        learner = cls(pipeline)
        learner._shards.resume(path, discard_state)
        views = learner._shards.views()
        learner._offset = sum(view.events + sum(view.rejected.values()) for view in views)
        return learner

    def save(self, path: AnyPath) -> None:
        """Write the state file that `load`, `replay --state` and `state import` read."""
        with write_atomically(path) as out:
            out.write(self._shards.state())

    def feed(self, event: Row) -> Prediction | None:
        """Predict, then learn the targets that the event has. A rejection raises `InputError`.

        Gives None for a record that is no event: a pivot's reading, or one that `where` skips.
        """
        records = ended(self._shards.routed([self._take(event)]), self.pipeline)
        outputs = self._shards.apply(list(records))
        if outputs and isinstance(outputs[0], Rejection) and outputs[0].kind == REPEAT:
            return self.predict(event)
        spec = self.pipeline.input
        return _prediction(outputs) if outputs or not (spec.pivot or spec.where) else None

    def update(self, source: str, record: Row) -> None:
        """Take a source's record, for the events that follow."""
        further_inputs(self.pipeline, {source: record}, None)
        _accepted(self._shards.apply(list(self._shards.routed([self._record(record, source)]))))

    def label(self, label: Row) -> None:
        """Score the prediction that was made for the event with this id, then learn."""
        further_inputs(self.pipeline, None, label)
        _accepted(self._shards.apply(list(self._shards.routed([self._take(label, "labels")]))))

    def predict(self, event: Row) -> Prediction:
        """What `feed` would give now. Nothing changes."""
        shard, batch = self._asked(event)
        return _prediction(shard.predict(batch))

    def explain_prediction(self, event: Row) -> Preview:
        """What `predict` gives, with each feature's contribution and any missing fields."""
        shard, batch = self._asked(event)
        return preview(shard, batch.take([0]), _prediction(shard.predict(batch)), explain=True)

    def replay(
        self, data: Data, *, sources: Mapping[str, Data] | None = None, labels: Data | None = None
    ) -> Replay:
        """Feed a DataFrame, dicts or a file. Data that does not fit raises `InputError`.

        The records of `sources` and `labels` come among the events by their times.
        """
        shards, first = self._shards, self._offset
        before, further = shards.views(), further_inputs(self.pipeline, sources, labels)
        with ExitStack() as stack:
            records: Iterable[Record]
            if isinstance(data, str | PathLike):
                records = stack.enter_context(open_records(data, self.pipeline))
            else:
                records = self._watched(map(self._take, frames.rows(data)))
            if further:
                others = {name: self._opened(name, each, stack) for name, each in further.items()}
                records = merged(self.pipeline, records, others)
            outputs = [output for _, step in fold(shards, records) for output in step]
        if error := failure(shards, before):
            raise error

        kept = [each for each in outputs if isinstance(each, Prediction)]
        refused = [each for each in outputs if isinstance(each, Rejection)]
        predictions = frames.predictions_frame(self.pipeline, kept)
        rejected = frames.rejections_frame(refused)
        predictions.index = frames.index(data, [each.offset for each in kept], first)
        offsets = [each.record.offset for each in refused]
        rejected.index = frames.index(None if further else data, offsets, first)
        if further:
            rejected.insert(0, "input", [each.record.source for each in refused])
        alerts = frames.alerts_frame([each for each in outputs if isinstance(each, Alert)])
        return Replay(predictions, rejected, self.scores(), self.summary(), self, alerts)

    def scores(self, *, rolling: bool = False) -> pd.DataFrame:
        """A row for each task and model: over all labels, or over the task's window."""
        return frames.scores_frame(self.summary(), "rolling" if rolling else "overall")

    def summary(self) -> dict[str, Any]:
        """What `headrace replay --json` prints."""
        return summarise(self._shards.views() or [self._shards[0].view()])

    def explain(self, task: str, model: str | None = None, key: str | None = None) -> Explanation:
        """What a model has learned, by default the champion, and each feature's effect on it."""
        return explanation(self._shards.of_key(key), task, model, key)

    def _opened(self, name: str, data: Data, stack: ExitStack) -> Iterable[Record]:
        """The records of labels or of a source, in order of time."""
        if isinstance(data, str | PathLike):
            return stack.enter_context(open_records(data, self.pipeline, input_=name))
        records = [Record(_copy(row), name, offset=n) for n, row in enumerate(frames.rows(data))]
        times = self._shards.decoder.times_of(records)
        return sorted(records, key=lambda each: (times[each.offset] is None, times[each.offset]))

    def _watched(self, records: Iterable[Record]) -> Iterator[Record]:
        """Rows keep their order, in which models may learn the future first."""
        if not self.pipeline.input.time:
            yield from records
            return
        timing = Timing(self.pipeline)
        yield from timing.watch(records)
        for doubt in timing.doubts():
            log.warning("%s", doubt)
        if timing.back > (timing.forward if timing.has_labels else 0):
            log.warning(
                "the rows are learned in their own order, and their time steps back; sort them"
            )

    def _take(self, row: Row, source: Source = "events") -> Record:
        record = self._record(row, source)
        self._offset += 1
        return record

    def _record(self, row: Row, source: Source = "events") -> Record:
        return Record(_copy(row), source, offset=self._offset)

    def _asked(self, event: Row) -> tuple[Shard, Batch]:
        record, *_ = self._shards.routed([self._record(event)])
        return self._shards[record.shard], self._shards.decoder.decode([record])


def replay(
    pipeline: AnyPipeline,
    data: Data,
    *,
    sources: Mapping[str, Data] | None = None,
    labels: Data | None = None,
    label_delay: str | int | None = None,
) -> Replay:
    """Predict and learn on a DataFrame, dicts or a file, with models that start cold.

    `label_delay` holds each label back by a duration such as "30m", or by a number of events.
    """
    learner = Learner(pipeline)
    if delay := Delay.parse(label_delay):
        learner._shards = Shards(learner.pipeline, delay)  # noqa: SLF001
    return learner.replay(data, sources=sources, labels=labels)


def _copy(row: Row) -> Row:
    """Records wait in batches, and a generator may reuse its dict."""
    return dict(row) if isinstance(row, _ROWS) else row


def _accepted(outputs: Iterable[Output]) -> list[Prediction]:
    predictions = []
    for output in outputs:
        if isinstance(output, Rejection):
            raise InputError(f"rejected: {output.reason}")
        if isinstance(output, Prediction):
            predictions.append(output)
    return predictions


def _prediction(outputs: Iterable[Output]) -> Prediction:
    if not (predictions := _accepted(outputs)):
        raise InputError("the event has a target and no feature, so it was taken as a label")
    return predictions[0]
