"""A fleet of airco units: an endless, seeded stream of readings."""

import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from headrace.producers.airco import AircoSimulator
from headrace.producers.building import MODES, Column, Response, measure, respond
from headrace.producers.faults import KINDS, Fault
from headrace.stream.errors import UsageError
from headrace.stream.records import Source

Reading: TypeAlias = dict[str, Any]

TARGETS = ("beta", "override", "mode")
ROOMS = ("office", "meeting", "lobby")
START = np.datetime64("2022-01-01T00:00:00")
INTERVAL = 300  # seconds between two readings of a unit
MAX_UNITS = 10_000_000
# Each block has a generator of its own, so a reading does not depend on how many are taken.
BLOCK = 1024


class _Block(NamedTuple):
    """`level` and `deviation` are those of `beta` before the features have their effect."""

    fields: dict[str, Column]
    level: Column
    deviation: Column
    drifted: Column
    noise: Column
    dice: Column

    def response(self, drifted: Column) -> Response:
        before, after = respond(self.fields, False), respond(self.fields, True)
        return Response(
            *(np.where(drifted, new.T, old.T).T for old, new in zip(before, after, strict=True))
        )

    def targets(self, drifted: Column) -> Iterator[tuple[Any, ...]]:
        response = self.response(drifted)
        beta = self.level + response.beta + self.deviation * self.noise
        override = self.dice[0] < response.override
        mode = (self.dice[1][:, None] > response.mode.cumsum(axis=1)[:, :-1]).sum(axis=1)
        return _rows([beta.round(2), override, np.array(MODES)[mode]])


@dataclass
class Fleet:
    """Units that report in turn, each every five minutes of simulated time.

    The occupants' habits change at event `drift_at`: at once, or over `drift_over` events, during
    which ever more readings follow the new habits.
    """

    units: int = 20
    seed: int = 42
    drift_at: int | None = None
    drift_over: int = 0
    faults: list[Fault] = field(default_factory=list)
    _injected: list[Fault] = field(default_factory=list, init=False, repr=False)
    _switched: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        if not 1 <= self.units <= MAX_UNITS:
            raise UsageError(f"units is {self.units}; it must be between 1 and {MAX_UNITS:,}")
        if self.seed < 0 or self.drift_over < 0:
            raise UsageError("the seed and the length of a drift must be 0 or more")
        if self.drift_over and self.drift_at is None:
            raise UsageError("a gradual drift needs the event at which it starts (--drift-at)")
        for fault in (each for each in self.faults if each.unit >= self.units):
            raise UsageError(f"a fault is in unit {fault.unit}; they are 0 to {self.units - 1}")
        self._offsets = np.random.default_rng(self.seed).uniform(-0.8, 0.8, self.units)

    def readings(self, events: int | None = None) -> Iterator[Reading]:
        """The stream from its start: this many readings, or no end of them."""
        return itertools.islice(self._spoiled(self._endless()), events)

    def inject_drift(self) -> None:
        """Switch habits from the next reading on; a second call switches back. Any thread may."""
        self._switched = not self._switched

    def inject_fault(self) -> str:
        """Break another unit in another way, from now on, and say how. Any thread may."""
        number = len(self._injected)
        fault = Fault([*KINDS][number % len(KINDS)], number % self.units, 0)
        self._injected.append(fault)
        what = "silent" if fault.kind == "silent" else f"{fault.sensor}, {fault.kind}"
        return f"unit-{fault.unit} ({what})"

    def noise_floor(self, events: int) -> dict[str, dict[str, float]]:
        """The expected scores, over the first `events`, of a model that knows the true process."""
        blocks = [self._block(number) for number in range(math.ceil(events / BLOCK))]
        responses = [block.response(block.drifted) for block in blocks]
        deviation = np.concatenate([block.deviation for block in blocks])[:events]
        override = np.concatenate([each.override for each in responses])[:events]
        return {
            "beta": {
                "mae": float(deviation.mean() * math.sqrt(2 / math.pi)),
                "rmse": math.sqrt((deviation**2).mean()),
            },
            "override": _best_scores(np.column_stack([override, 1 - override])),
            "mode": _best_scores(np.concatenate([each.mode for each in responses])[:events]),
        }

    def _spoiled(self, readings: Iterator[Reading]) -> Iterator[Reading]:
        rng, injected = np.random.default_rng([self.seed, 0, 1]), 0
        by_unit: dict[int, list[Fault]] = {}
        for fault in self.faults:
            by_unit.setdefault(fault.unit, []).append(replace(fault))
        for event, reading in enumerate(readings):
            for fault in self._injected[injected:]:
                by_unit.setdefault(fault.unit, []).append(fault)
                injected += 1
            turn, unit = divmod(event, self.units)
            sent = True
            for fault in by_unit.get(unit, ()):
                if fault.at <= event and not fault.is_over:
                    sent &= fault.spoil(reading, turn * INTERVAL / 86_400 + unit / self.units, rng)
            if sent:
                yield reading

    def _endless(self) -> Iterator[Reading]:
        for block in map(self._block, itertools.count()):
            names = (*block.fields, *TARGETS)
            rows = _rows(block.fields.values())
            planned, switched = block.targets(block.drifted), block.targets(~block.drifted)
            for row, *targets in zip(rows, planned, switched, strict=True):
                yield dict(zip(names, row + targets[self._switched], strict=True))

    def _block(self, number: int) -> _Block:
        rng = np.random.default_rng([self.seed, number + 1])
        index = np.arange(number * BLOCK, (number + 1) * BLOCK)
        turn, unit = np.divmod(index, self.units)
        time = START + (turn * INTERVAL).astype("timedelta64[s]")
        day_of_year = (time.astype("datetime64[D]") - time.astype("datetime64[Y]")).astype(int) + 1
        mean, deviation = AircoSimulator().season(day_of_year)
        fields = {
            "id": index.astype(str),
            "unit": np.char.add("unit-", unit.astype(str)),
            "time": np.datetime_as_string(time, timezone="UTC"),
            **measure(turn * INTERVAL / 86_400, unit / self.units, rng),
            "room": np.array(ROOMS)[unit % len(ROOMS)],
        }
        level = mean + self._offsets[unit] + 0.8 * (unit % len(ROOMS) - 1)
        drift_at = math.inf if self.drift_at is None else self.drift_at
        drifted = rng.random(BLOCK) < (index - drift_at + 1) / (self.drift_over + 1)
        noise, dice = rng.standard_normal(BLOCK), rng.random((2, BLOCK))
        return _Block(fields, level, deviation, drifted, noise, dice)


def with_late_labels(readings: Iterable[Reading], delay: int) -> Iterator[tuple[Source, Reading]]:
    """Each reading without its targets, and `delay` readings later a label that has them.

    A label's time is that of the reading before it. The last labels follow the last reading.
    """
    waiting: deque[Reading] = deque()
    for reading in readings:
        label = {name: reading[name] for name in ("id", "unit", "time", *TARGETS)}
        waiting.append(label)
        now = {"time": reading["time"]}
        yield "events", {name: value for name, value in reading.items() if name not in TARGETS}
        if len(waiting) > delay:
            yield "labels", waiting.popleft() | now
    for label in waiting:
        yield "labels", label | now


def _rows(columns: Iterable[Column]) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.tolist() for column in columns), strict=True)


def _best_scores(chances: Column) -> dict[str, float]:
    return {
        "accuracy": float(chances.max(axis=1).mean()),
        "log_loss": float(-(chances * np.log(chances)).sum(axis=1).mean()),
    }
