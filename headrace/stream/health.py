"""Rejections, and the signs that a stream is not what its pipeline expects."""

from collections import deque
from typing import Any

from headrace.stream.batch import Batch
from headrace.stream.errors import nearest
from headrace.stream.events.paths import ABSENT, find, leaves
from headrace.stream.events.payload import FAULT
from headrace.stream.events.values import MAX_TEXT
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import own_fields
from headrace.stream.records import Rejection
from headrace.stream.repeats import REPEAT
from headrace.stream.stateful import Stateful

RECENT = 100
# A limit or a failure is a problem until so many events or labels have passed without it.
LATELY = 1000
FIELDS_SHOWN = 500
# The first `RECENT` records, and then one in so many, are searched for names to suggest.
STRIDE = 1000


class Health(Stateful):
    """`seen` has the pipeline's fields that some record has had, and `others` a sample of all.

    `sought` has the count of records before each field was looked for, as after an edit.
    `crowded` is the count of records until which a class too many is a problem. Of the rows that
    go no further than the assembly, `skipped` counts those that are of no use and `assembled` the
    rest, and `named` has a sample of a pivot's names.
    """

    kept = (
        "records",
        "rejected",
        "recent",
        "moments",
        "seen",
        "others",
        "usable",
        "labels",
        "crowded",
        "skipped",
        "assembled",
        "named",
        "sought",
    )

    def __init__(self, pipeline: Pipeline) -> None:
        self.records = 0
        self.rejected: dict[str, int] = {}
        self.recent: deque[tuple[str, int, str, str]] = deque(maxlen=20)
        self.moments: deque[int] = deque(maxlen=RECENT)

        defaults = pipeline.default_labels
        self.roles = dict.fromkeys(own_fields(pipeline), "the feature")
        self.roles |= {
            t.target: "the target" for n, t in pipeline.tasks.items() if n not in defaults
        }
        self.roles |= dict.fromkeys(pipeline.input.time_fields, "the time field")
        for role in ("key", "id"):
            if name := getattr(pipeline.input, role):
                self.roles[name] = f"the {role} field"
        self._late_targets = pipeline.labels is not None
        self._nesting = pipeline.limits.nesting
        self.seen: set[str] = set()
        self.others: dict[str, None] = {}
        self.unseen, self.sought = set(self.roles), dict.fromkeys(self.roles, 0)
        self.usable = self.labels = self.crowded = self.skipped = self.assembled = 0
        self.named: dict[str, None] = {}
        self._input = pipeline.input
        self._assembles = bool(pipeline.sources or pipeline.input.pivot or pipeline.input.where)

    def notice(self, batch: Batch) -> None:
        """Before the assembly: count the rows that it will take, and look for fields in them."""
        if not self._assembles:
            return
        roles, pivot = batch.roles, self._input.pivot
        self.skipped += roles.count("skipped") + roles.count("unmarked")
        self.assembled += roles.count("source") + roles.count("reading")
        for role, fields in zip(roles, batch.fields, strict=True) if pivot and self.unseen else ():
            if role in ("events", "reading"):
                self.seen |= self.unseen & fields.keys()
            elif pivot and role == "skipped" and len(self.named) < FIELDS_SHOWN:
                self.named[str(fields.get(pivot.name))[:MAX_TEXT]] = None
        self.unseen -= self.seen

    def inspect(self, batch: Batch) -> dict[int, Rejection]:
        """Count the rows, and look for the pipeline's fields in them. Gives rejections by row."""
        rejections, roles, first = {}, batch.roles, self.records
        self.records += len(batch)
        self.labels += (labels := roles.count("labels"))
        self.usable += (usable := roles.count("events") + labels)
        fields = batch.fields
        if usable < len(batch):
            fields = [f if r in ("events", "labels") else {} for f, r in zip(fields, roles)]  # noqa: B905
            for row, (record, fault) in enumerate(zip(batch.records, batch.faults, strict=True)):
                if fault:
                    rejections[row] = Rejection(record, fault.kind, str(fault))
                    self.rejected[fault.kind] = self.rejected.get(fault.kind, 0) + 1
                    self.recent.append((record.source, record.offset, fault.kind, str(fault)))
                    if fault.kind == "classes":
                        self.crowded = max(self.crowded, first + row + LATELY)
                    # Without an id, a flood of repeats may be a stuck clock.
                    harmless = fault.kind == REPEAT and bool(self._input.id)
                    self.moments += [first + row + 1] * (not harmless)
        for name in list(self.unseen):
            if any(
                name in each or ("." in name and find(each, name) is not ABSENT) for each in fields
            ):
                self.seen.add(name)
                self.unseen.remove(name)
        start = max(RECENT - first, 0)
        for each in (*fields[:start], *fields[start + -(first + start) % STRIDE :: STRIDE]):
            names = {name for name, _ in leaves(each, self._nesting)} - self.others.keys() - {FAULT}
            self.others |= dict.fromkeys(sorted(names)[: FIELDS_SHOWN - len(self.others)])
        return rejections

    def absent(self, patience: int = 1) -> list[str]:
        """A sentence for each field that none of at least `patience` records has had."""
        sentences = []
        for name, role in self.roles.items():
            if name in self.unseen and self._count(name) - self.sought[name] >= patience:
                hint = nearest(name, {*self.others, *self.named} - self.roles.keys())
                sentences.append(f"{role} {name!r} is in none of the records so far{hint}")
        return sentences

    def problems(self) -> list[str]:
        span = min(self.records, 2 * RECENT - 1)
        count = sum(moment > self.records - span for moment in self.moments)
        sentences = self.absent(RECENT)
        if count >= 10 and count > span / 2:
            kind = self.recent[-1][2]
            sentences.append(f"most records are being rejected, the latest for its {kind}")
        if self.skipped >= RECENT and not self.usable:
            sentences.append(f"no record so far is an event: {self.skipping()}")
        if self.crowded > self.records:
            sentences.append(
                "labels of further classes are not being learned; raise limits.classes"
            )
        return sentences

    def skipping(self) -> str:
        """Why records are skipped."""
        causes = ["do not match input.where"] * bool(self._input.where)
        causes += ["name no target or feature of the pivot"] * bool(self._input.pivot)
        return f"{self.skipped:,} were skipped, as they {' or '.join(causes) or 'do not match'}"

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.unseen = self.roles.keys() - self.seen
        self.sought = {name: self.sought.get(name, self._count(name)) for name in self.roles}

    def _count(self, name: str) -> int:
        """Of the records that might have had this field."""
        late = self._late_targets and self.roles[name] == "the target"
        return self.labels if late else self.usable
