"""Reviewing a task's latest labels: the champion, the blend, drift and the challengers' trials."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.stream.bulk import flatten
from headrace.stream.features.scaler import Floats
from headrace.stream.models.model import Opinion
from headrace.stream.pipeline.models import BASELINE
from headrace.stream.pipeline.schema import TaskSpec
from headrace.stream.records import Command
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.drift import ErrorDrift
from headrace.stream.tasks.kind import Kind, Scored
from headrace.stream.tasks.lineup import Lineup
from headrace.stream.tasks.ranking import Ranking

LONGEST_REVIEW = 128


class Jury(Stateful):
    """Sits at fixed counts of labels and at a drift, so that results do not depend on batches.

    Between sittings, `serving` lists the seats to answer from, best first, `weights` are the
    blend's, and `patience` is the number of rows that `unreviewed` may reach.
    """

    learned = ("ranking", "ranked", "drift")
    kept = (*learned, "pinned", "frozen", "seats", "unreviewed", "drifts", "marks")

    def __init__(self, spec: TaskSpec, kind: Kind, lineup: Lineup) -> None:
        self.spec, self.kind, self.lineup = spec, kind, lineup
        self.names = self.seats = spec.contenders
        self.ranking = Ranking(self.names, kind.memory * spec.window, kind.luck)
        # The user's first guess, or else the baseline, serves until a model is shown to be better.
        primed = [
            n for n, each in spec.models.items() if getattr(each, "initial", None) is not None
        ]
        self.ranked = list(dict.fromkeys([*primed, BASELINE, *self.names]))
        self.drift = ErrorDrift()
        self.pinned: str | None = None
        self.frozen = False
        self.unreviewed: list[Scored] = []
        self.drifts = 0
        self.marks: deque[tuple[Any, ...]] = deque(maxlen=100)
        self._arrange()

    @property
    def champion(self) -> str:
        return self.pinned or self.ranked[0]

    def review(self, drifted: bool, done: int, moment: tuple[float | None, int]) -> None:
        """`done` counts the steps served of those in hand; `moment` is a time and a serial."""
        rows, self.unreviewed = self.unreviewed, []
        if not self.frozen:
            self.kind.review(rows)
            self._judge(self._losses(rows), done, moment)
        if drifted:
            self.drifts += 1
            self.marks.append(("drift", self.lineup.context.task, *moment))
            # Alarms that follow one another are a bursty stream, and must not keep erasing memory.
            if self.spec.drift == "respond" and not self.frozen and not self.lineup.trials:
                self.lineup.challenge()
                self.ranking.forget()
        self._arrange()

    def _losses(self, rows: list[Scored]) -> Floats:
        """By seat and row; NaN where a seat gave no opinion."""
        labels, opinions = np.array([row[2] for row in rows]), flatten([row[5] for row in rows])
        return np.ascontiguousarray(self.kind.losses(labels, opinions).T)

    def _judge(self, losses: Floats, done: int, moment: tuple[float | None, int]) -> None:
        # To abstain or fail costs as much as the worst answer. A challenger is spared: with late
        # labels, it had not started when the first of them were predicted.
        named = losses[: len(self.names)]
        np.copyto(named, np.fmax.reduce(named, initial=0.0), where=np.isnan(named))
        self.ranking.add(named.T)
        by_seat = dict(zip(self.seats, losses, strict=True))
        for name, gain in self.lineup.judge(by_seat, done).items():
            self.ranking.credit(name, gain)
            self.marks.append(("replaced", name, *moment))
        champion = self.champion
        order = self.ranking.order(self.names.index(self.ranked[0]))
        self.ranked = [self.names[index] for index in order]
        if self.champion != champion:
            self.marks.append(("champion", self.champion, *moment))

    def obey(self, command: Command) -> None:
        if command.action == "promote":
            self.pinned = command.model
        elif command.model:
            self.lineup.freeze(command.model, command.action == "freeze")
        else:
            self.frozen = command.action == "freeze"
            for name in () if self.frozen else self.spec.models:
                self.lineup.freeze(name, False)
        self._arrange()

    def reseat(self, opinions: Sequence[Opinion], seats: Sequence[str]) -> list[Opinion]:
        """Opinions that were given under other seats than today's."""
        by_seat = dict(zip(seats, opinions, strict=True))
        return [by_seat.get(seat) for seat in self.seats]

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.ranked = [n for n in dict.fromkeys([*self.ranked, *self.names]) if n in self.names]
        self.pinned = self.pinned if self.pinned in self.names else None
        self._arrange()

    def _arrange(self) -> None:
        models, before = len(self.lineup.models), self.seats
        if (seats := self.names + list(self.lineup.seats)[models:]) != before:
            self.seats = seats
            self.unreviewed = [(*row[:5], self.reseat(row[5], before)) for row in self.unreviewed]
        self.serving = [(self.names.index(name), name) for name in (self.champion, *self.ranked)]
        self.weights = self.ranking.weights(models) if self.spec.blend else []
        self.patience = min(1 + self.ranking.labels // 8, LONGEST_REVIEW)
