"""The stage that makes whole events of a shard's records."""

from collections.abc import Container, Sequence
from typing import Any

from msgspec.structs import replace

from headrace.stream.assembly.fill import Fill
from headrace.stream.assembly.pivot import Pivot
from headrace.stream.assembly.source import Source
from headrace.stream.batch import Batch
from headrace.stream.parking import Changes
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Unusable
from headrace.stream.tasks.settings import REMOVED

ONWARD = ("events", "labels", "commands", None)


class Assembly:
    """It bounds its own memory, so `retain` is for a reshard and not for the eviction of keys."""

    def __init__(self, pipeline: Pipeline) -> None:
        spec, self._limit = pipeline.input, pipeline.limits.source_rows
        self.sources = {name: Source(pipeline, name) for name in pipeline.sources}
        self.pivot = Pivot(pipeline) if spec.pivot else None
        self.fill = Fill(pipeline) if spec.pivot or spec.fill else None
        self._idle = not (self.sources or self.fill or spec.where)

    def run(self, batch: Batch) -> Batch:
        """The events with all their fields, the labels, the commands and the faults."""
        if self._idle:
            return batch
        batch = _writable(batch)
        for source in self.sources.values():
            source.run(batch)
        if self.pivot:
            batch = self.pivot.run(batch)
        if self.fill:
            self.fill.run(batch)
        return batch.take([row for row, role in enumerate(batch.roles) if role in ONWARD])

    def complete(self, batch: Batch) -> Batch:
        """Each row as it would be were it the next event. Changes nothing."""
        if self._idle:
            return batch
        batch = _writable(batch)
        batch.roles = ["events" if r in ("reading", "unmarked") else r for r in batch.roles]
        for row, role in enumerate(batch.roles):
            if role == "skipped":
                reason = "input.where or input.pivot skips it, so it is no event"
                batch = batch.rejecting({row: Unusable("fields", reason)})
        for part in (*self.sources.values(), self.fill):
            if part:
                part.complete(batch)
        return batch

    def retain(self, keys: Container[str]) -> None:
        """Sources stay whole, since every shard has all their records."""
        for part in (self.pivot, self.fill):
            if part:
                part.retain(keys)

    def absorb(self, other: "Assembly") -> None:
        if self.pivot and other.pivot:
            self.pivot.absorb(other.pivot)
        if self.fill and other.fill:
            self.fill.absorb(other.fill)

    def adopt(self, other: "Assembly") -> None:
        """Take the other's values only for a part that has read none.

        Our own follow from the records read so far, which will not be read again.
        """
        for name, source in self.sources.items():
            if not source.coverage.records:
                self.sources[name] = other.sources[name]
        if self.fill and self.fill.is_empty():
            self.fill = other.fill

    def absent(self) -> list[str]:
        """What shows that the pipeline does not fit its sources, for an input that has ended."""
        whole = [each.coverage for each in self.sources.values() if not each.versions.lost]
        return [found for coverage in whole for found in coverage.absent()]

    def problems(self) -> list[str]:
        found = self.fill.problems() if self.fill else []
        for name, source in self.sources.items():
            if source.versions.lost and source.coverage.is_missing():
                found.append(
                    f"the source {name!r} has had more than {self._limit:,} records to keep, and "
                    "events may lack the values of those that it dropped, or take older ones; "
                    "raise limits.source_rows"
                )
            else:
                found += source.coverage.problems()
        return found

    def state(self) -> dict[str, Any]:
        parts = {"pivot": self.pivot, "fill": self.fill}
        state = {name: part.state() for name, part in parts.items() if part}
        return state | {f"source {name}": each.state() for name, each in self.sources.items()}

    def resume(self, state: dict[str, Any], parked: Sequence[dict[str, Any]] = ()) -> Changes:
        """A source that the state lacks comes from a `parked` one, or else starts cold."""
        changes = Changes([], [], [], [])
        for name, part in (("pivot", self.pivot), ("fill", self.fill)):
            if part and name in state:
                part.restore(state[name])
        if not self.pivot and (held := state.get("pivot", {}).get("held", {}).get("rows")):
            changes.lost.append(
                f"{len(held):,} events that wait for readings: input.pivot was removed"
            )
        for name in [key.removeprefix("source ") for key in state if key.startswith("source ")]:
            if name not in self.sources or not self.sources[name].fits(state[f"source {name}"]):
                why = "its on, time or for changed" if name in self.sources else REMOVED
                changes.parked.append(f"the records of sources.{name}: {why}")
        for name, source in self.sources.items():
            stored = filter(None, [each.get(f"source {name}") for each in (state, *parked)])
            if fitting := next(filter(source.fits, stored), None):
                source.resume(fitting)
        return changes


def _writable(batch: Batch) -> Batch:
    categories = {name: column.copy() for name, column in batch.categories.items()}
    return replace(batch, numbers=batch.numbers.copy(), categories=categories)
