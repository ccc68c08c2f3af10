"""An event's place in the day, the week and the year."""

import math
from typing import Self

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats
from headrace.stream.features.frame import Frame
from headrace.stream.features.local_time import LocalTime
from headrace.stream.features.operator import Operator
from headrace.stream.pipeline.pipeline import Pipeline

PERIODS = {"day": 86_400.0, "week": 604_800.0, "year": 31_556_952.0}


class Cycles(Operator):
    """By the zone's clocks, unless the models learned their cycles `in_utc`."""

    kept = ("in_utc",)
    scaled, timed = False, True

    def __init__(self, cycles: list[str], local: LocalTime) -> None:
        self._local, self.in_utc = local, False
        self.names = [f"{wave}({cycle})" for cycle in cycles for wave in ("sin", "cos")]
        self.speeds = np.array([math.tau / PERIODS[cycle] for cycle in cycles])

    @classmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        cycles: list[str] = list(dict.fromkeys(pipeline.transform.cycles))
        return {"cycles": cls(cycles, LocalTime(pipeline))} if cycles else {}

    def run(self, events: Batch, declared: Frame) -> Floats:
        times = declared.times if self.in_utc else self._local.of(declared.times)
        angles = times[:, None] * self.speeds
        waves = np.empty((len(events), len(self.names)))
        waves[:, 0::2], waves[:, 1::2] = np.sin(angles), np.cos(angles)
        return waves
