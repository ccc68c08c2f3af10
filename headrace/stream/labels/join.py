"""Joining labels to their events, and counting every way in which that goes wrong."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from headrace.stream.columns import Integers
from headrace.stream.labels.deadlines import Deadlines
from headrace.stream.labels.entries import (
    EXPIRED,
    GONE,
    LABELLED,
    NONE,
    SEVERAL,
    WAITING,
    Entries,
    digests,
)
from headrace.stream.labels.expiry import Expiry
from headrace.stream.labels.held import HeldLabels
from headrace.stream.labels.label import Known, Label
from headrace.stream.labels.lateness import IN_TIME, UNKNOWN, Lateness
from headrace.stream.labels.outcomes import RECENT, Outcomes
from headrace.stream.labels.sampler import Sampler
from headrace.stream.labels.unclaimed import Unclaimed
from headrace.stream.labels.watermark import Watermark
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Target
from headrace.stream.stateful import Stateful

# Events that are remembered after their wait, to tell a second or a late label from an early one.
REMEMBERED = 100_000
DRAWS = 2.0**63


class Match(NamedTuple):
    """An event, and by task the labels to learn for it now."""

    serial: int
    key: str
    time: float
    targets: dict[str, Target]


class Join(Stateful):
    """An event waits in `entries` until its labels come or it expires. `size` counts those.

    A label that finds no event is `held` for it, or is `unclaimed` if it may be another shard's.

    A task with a default learns every label at its event's deadline, and until then keeps those
    that have come in `deferred`. Learning them at once would put positives a whole wait ahead of
    the negatives of their time, and bias every probability and score.
    """

    kept = ("deadlines", "sampler", "held", "unclaimed", "deferred", "size")

    def __init__(self, pipeline: Pipeline, watermark: Watermark, outcomes: Outcomes) -> None:
        tasks, limits = list(pipeline.tasks), pipeline.limits
        self.defaults, self._watermark, self._outcomes = (
            pipeline.default_labels,
            watermark,
            outcomes,
        )
        self._bits = {task: 1 << bit for bit, task in enumerate(tasks)}
        self.entries = Entries(tasks)
        self.deadlines = Deadlines(watermark.wait, tasks, self.defaults)
        self.expiry = Expiry(pipeline, self.entries, watermark)
        self.lateness = Lateness(pipeline, watermark.wait)
        self.sampler = Sampler(limits.waiting)
        self.held = HeldLabels(limits.unpacked, watermark, outcomes)
        self.unclaimed = Unclaimed(limits.unpacked, watermark, outcomes)
        self.deferred: dict[int, dict[str, Target]] = {}
        self._closed: deque[int] = deque()
        self.size = 0

    def expect(
        self, serial: int, id_: str, key: str, time: float | None, tasks: list[str]
    ) -> list[int]:
        """An event's `tasks` lack their labels. Gives the serials that may not wait."""
        entries, hashes, left = self.entries, digests(key, id_), []
        self.deadlines.event(serial, tasks, self._watermark.elapsed)
        if (place := entries.find(*hashes)) != NONE:
            overdue = entries.serials[place] < self.expiry.passed
            self.expiry.reused += bool(overdue)
            if entries.fates.item(place) == WAITING:
                expired = overdue and self.expiry.open_ended
                left += self._give_up([place], "expired" if expired else "repeated_id")
            entries.forget([int(entries.serials[place])])
        if tasks and not self.sampler.admits(hashes[0] / DRAWS, self.size):
            self._outcomes.prediction("overflow")
            return [*left, serial]
        place = entries.add(serial, hashes, key, time)
        entries.open[place] = sum([self._bits[task] for task in tasks])
        self.size += 1
        if not tasks:
            self._close(place, LABELLED)
        else:
            self._outcomes.prediction("admitted")
        return left + self.thin()

    def claim(self, id_: str, key: str, new_key: bool, known: Known, shared: bool) -> list[Match]:
        """After `expect`: match the labels that came before this event."""
        labels = self.held.take(key, id_) + self.unclaimed.take(key, id_)
        matches = [match for label in labels if (match := self._match(label, known, shared))]
        if suspects := self.held.count("events", new_key, known):
            self._suspect(suspects)
        return matches

    def label(self, label: Label, known: Known, shared: bool) -> list[Match]:
        """Match a label as it comes. Other shards read it too if it is `shared`."""
        labels = [label]
        if shared:
            labels = self.unclaimed.screen(label, known(label.key), self._has_event)
        matches = [match for each in labels if (match := self._match(each, known, shared))]
        if suspects := self.held.count("labels", False, known):
            self._suspect(suspects)
        return matches

    def expire(self) -> list[Match]:
        """After each event: those whose wait ends, with their deferred and default labels."""
        self.held.expire()
        places = self.expiry.due(self.deadlines.passed(), self.size)
        return [self._expire(place) for place in places]

    def thin(self) -> list[int]:
        """Keep within the limit. Gives the serials that leave."""
        if self.size <= self.sampler.limit:
            return []
        places = self.entries.waiting()
        places = places[self.sampler.thin(self.entries.ids[places] / DRAWS)]
        self.entries.forget(left := self._give_up(places, "overflow"))
        return left

    def move_in(self, other: "Join", before: int, serial: int, age: float) -> None:
        """Copy another shard's event, which has waited for `age`. The oldest must come first."""
        self.deadlines.place(serial, self._watermark.elapsed - age)
        entries, theirs = self.entries, other.entries
        for there in theirs.places_of([before]).tolist():
            if (fate := theirs.fates[there]) != GONE:
                hashes = theirs.ids[there], theirs.pairs[there]
                place = entries.add(serial, hashes, theirs.keys[there], theirs.times[there])
                entries.open[place] = theirs.open[there]
                self.size += 1
                if before in other.deferred:
                    self.deferred[serial] = dict(other.deferred[before])
                if fate != WAITING:
                    self._close(place, fate)

    def promised(self, task: str) -> list[Target]:
        """The labels that the task may yet be given without another record bringing them."""
        labels = *self.held.labels.values(), *self.unclaimed.labels.values()
        sources = self.defaults, *(label.targets for label in labels), *self.deferred.values()
        return list(dict.fromkeys(targets[task] for targets in sources if task in targets))

    def mostly_unlabelled(self) -> bool:
        """Whether most events get no label: they expire, or wait on while later ones get theirs."""
        endings, entries = self._outcomes.endings, self.entries
        if self.expiry.open_ended and self._closed:
            end = entries.place_of(min(self.expiry.passed, self._closed[-1]))
            if np.count_nonzero(entries.fates[:end] == WAITING) > self._outcomes.counts["matched"]:
                return True
        return endings.count("expired") > len(endings) / 2

    def problems(self) -> list[str]:
        found = self.lateness.problems() + self.deadlines.problems(len(self._watermark.latest))
        counts, wait = self._outcomes.counts, self._watermark.wait
        if self.defaults and self.size >= RECENT and not counts["defaulted"] + counts["labelled"]:
            found.append(
                "no label has been learned yet, so new models predict nothing; with labels.default "
                f"that begins once the stream's time has gone on for a wait, {wait / 3600:,.1f} h"
            )
        return found + (self.unclaimed.problems() if self.size else [])

    def waiting_for(self, task: str) -> Integers:
        """The serials of the events that lack this task's label."""
        places = self.entries.waiting()
        lacking = (self.entries.open[places] & self._bits[task]).astype(bool)
        return self.entries.serials[places[lacking]]  # type: ignore[no-any-return]

    def state(self) -> dict[str, Any]:
        closed = np.diff(np.array(self._closed, np.int64), prepend=0)
        own = {"entries": self.entries.state(), "closed": closed, "lateness": self.lateness.state()}
        return super().state() | self.expiry.state() | own

    def resume(self, state: dict[str, Any], tasks: list[str]) -> None:
        """Restore what waits for these tasks."""
        self.restore(state)
        self.expiry.restore(state)
        self.lateness.resume(state["lateness"], tasks)
        self.entries.resume(state["entries"], tasks)
        self._closed = deque(state["closed"].cumsum().tolist())
        self.held.retain(tasks)
        self.unclaimed.retain(tasks)
        for serial, targets in self.deferred.items():
            self.deferred[serial] = {task: y for task, y in targets.items() if task in tasks}

    def _find(self, id_: str, key: str | None) -> int:
        """The place of a label's event, or `NONE`, or `SEVERAL`. No key fits any."""
        of_id, of_pair = digests(key or "", id_)
        if key is None:
            return self.entries.find(of_id)
        place = self.entries.find(of_id, of_pair)
        return self.entries.find(*digests("", id_)) if place == NONE else place

    def _has_event(self, id_: str) -> bool:
        return self._find(id_, None) != NONE

    def _match(self, label: Label, known: Known, shared: bool) -> Match | None:
        """The label's event, with the targets that this label is the first to give."""
        place, outcomes = self._find(label.id, label.key if label.sure else None), self._outcomes
        if not label.number:
            self.deadlines.label(label.targets)
        if self._is_early(place, label):
            ours = not shared or (known(label.key) and self._watermark.hears(label.key or ""))
            (self.held if ours else self.unclaimed).hold(label)
            return None
        self.unclaimed.streak = 0
        outcome, targets = self._judge(place, label)
        if label.number:
            outcomes.counts.update(["early", outcome])
            outcomes.revise(label.number, "early" if outcome == "matched" else outcome)
        else:
            label.number = outcomes.label(outcome)
        if outcome in ("matched", "late"):
            delay = IN_TIME if targets else self._delay(place, label)
            self.lateness.note(label.number, label.targets, delay)
        if not targets:
            return None
        match, entries = self._event(place, targets), self.entries
        for task in targets.keys() & self.defaults.keys():
            self.deferred.setdefault(match.serial, {})[task] = targets.pop(task)
        lacking = entries.open.item(place) & ~sum([self._bits[task] for task in targets])
        entries.open[place] = lacking
        if not lacking:
            self._close(place, LABELLED)
            outcomes.ending("labelled")
        return match

    def _is_early(self, place: int, label: Label) -> bool:
        entries, watermark = self.entries, self._watermark
        if place == NONE:
            return digests("", label.id)[0] / DRAWS < self.sampler.lowest
        # An event that had its label long ago is not meant: its id has come round again.
        labelled = place != SEVERAL and entries.fates.item(place) == LABELLED and not label.number
        return (
            labelled
            and watermark.until(entries.keys[place], entries.times[place]) < -2 * watermark.wait
        )

    def _judge(self, place: int, label: Label) -> tuple[str, dict[str, Target]]:
        entries = self.entries
        if place in (NONE, SEVERAL):
            return "dropped" if place == NONE else "ambiguous", {}
        if entries.fates.item(place) != WAITING:
            return "late" if entries.fates.item(place) == EXPIRED else "duplicate", {}
        had = self.deferred.get(entries.serials.item(place), ())
        lacking = [task for task in self._lacking(place) if task not in had]
        targets = {task: label.targets[task] for task in lacking if task in label.targets}
        slow = label.time is not None and label.time - entries.times[place] > self._watermark.wait
        # To refuse one that has a default would be to learn what is known to be wrong.
        if slow and not self.expiry.open_ended and not targets.keys() & self.defaults.keys():
            return "late", {}
        return "matched" if targets else "duplicate", targets

    def _delay(self, place: int, label: Label) -> float:
        """How long after its event a label came, by the stream's time or by its own if later."""
        time = self.entries.times[place]
        waited = -self._watermark.until(self.entries.keys[place], time)
        return float(np.nanmax([0.0, waited, (label.time or time) - time]))

    def _suspect(self, labels: list[Label]) -> None:
        """These have long been held. Their events may have expired, and been forgotten."""
        counts = self._outcomes.counts
        if len(self._closed) >= REMEMBERED and counts["expired"] + counts["defaulted"]:
            for label in () if self._outcomes.come_early() else labels:
                self.lateness.note(label.number, label.targets, UNKNOWN)

    def _expire(self, place: int) -> Match:
        match = self._event(place, {})
        given, lacking = self.deferred.pop(match.serial, {}), self._lacking(place)
        known = {**self.defaults, **given}
        match.targets.update({task: known[task] for task in lacking if task in known})
        if len(match.targets) < len(lacking):
            self._outcomes.ending("expired")
        else:
            self._outcomes.ending("defaulted" if len(given) < len(lacking) else "labelled")
        self._close(place, EXPIRED if len(given) < len(lacking) else LABELLED)
        return match

    def _lacking(self, place: int) -> list[str]:
        bits = self.entries.open.item(place)
        return [task for task, bit in self._bits.items() if bits & bit]

    def _event(self, place: int, targets: dict[str, Target]) -> Match:
        entries = self.entries
        return Match(
            entries.serials.item(place), entries.keys[place], entries.times.item(place), targets
        )

    def _close(self, place: int, fate: int) -> None:
        self.entries.fates[place] = fate
        self.size -= 1
        self._closed.append(self.entries.serials.item(place))
        if len(self._closed) > REMEMBERED + 1000:
            self.entries.forget([self._closed.popleft() for _ in range(1000)])

    def _give_up(self, places: Any, outcome: str) -> list[int]:
        serials: list[int] = self.entries.serials[places].tolist()
        self.size -= len(serials)
        self._outcomes.prediction(outcome, len(serials))
        for serial in self.deferred.keys() & serials:
            del self.deferred[serial]
        return serials
