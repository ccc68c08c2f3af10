"""Rejections, and the signs that a stream is not what its pipeline expects."""

from collections import deque
from typing import Any

from headrace.stream.errors import nearest
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record, Rejection, Unusable
from headrace.stream.stateful import Stateful

RECENT = 100
FIELDS_SHOWN = 500


class Health(Stateful):
    kept = ("records", "rejected", "recent", "moments", "seen", "inspected", "inspected_labels")

    def __init__(self, pipeline: Pipeline) -> None:
        self.records = 0
        self.rejected: dict[str, int] = {}
        self.recent: deque[tuple[str, int, str, str]] = deque(maxlen=20)
        self.moments: deque[int] = deque(maxlen=RECENT)

        self.roles = dict.fromkeys(pipeline.features, "the feature")
        self.roles |= {task.target: "the target" for task in pipeline.tasks.values()}
        self.roles |= dict.fromkeys(pipeline.input.time_fields, "the time field")
        for role in ("key", "id"):
            if name := getattr(pipeline.input, role):
                self.roles[name] = f"the {role} field"
        self._late_targets = pipeline.labels is not None
        self.seen: dict[str, None] = {}
        self.unseen = set(self.roles)
        self.inspected = self.inspected_labels = 0

    def reject(self, record: Record, error: Unusable) -> Rejection:
        self.rejected[error.kind] = self.rejected.get(error.kind, 0) + 1
        self.recent.append((record.source, record.offset, error.kind, str(error)))
        self.moments.append(self.records)
        return Rejection(record, error.kind, str(error))

    def inspect(self, fields: set[str], label: bool) -> None:
        """Note a record's fields. Needed only while some are `unseen`."""
        self.inspected += 1
        self.inspected_labels += label
        if not fields <= self.seen.keys():
            others = sorted(fields - self.seen.keys())[: max(FIELDS_SHOWN - len(self.seen), 0)]
            self.seen |= dict.fromkeys(others + sorted(fields & self.unseen))
            self.unseen -= fields

    def absent(self, patience: int = 1) -> list[str]:
        """A sentence for each field that none of at least `patience` records has had."""
        sentences = []
        for name, role in self.roles.items():
            late = self._late_targets and role == "the target"
            count = self.inspected_labels if late else self.inspected
            if name in self.unseen and count >= patience:
                hint = nearest(name, self.seen.keys() - self.roles.keys())
                sentences.append(f"{role} {name!r} is in none of the records so far{hint}")
        return sentences

    def problems(self) -> list[str]:
        span = min(self.records, 2 * RECENT - 1)
        count = sum(moment > self.records - span for moment in self.moments)
        sentences = self.absent(RECENT)
        if count >= 10 and count > span / 2:
            kind = self.recent[-1][2]
            sentences.append(f"most records are being rejected, the latest for its {kind}")
        return sentences

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.unseen = self.roles.keys() - self.seen.keys()
