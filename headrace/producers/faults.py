"""The ways in which a simulated unit can break."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from headrace.producers.building import measure
from headrace.stream.errors import UsageError, nearest

# Each kind, with the sensor that it strikes unless another is named.
KINDS = {
    **{"shift": "indoor_temp", "stuck": "humidity", "noise": "sound", "relation": "co2"},
    **{"shape": "solar", "spike": "wind", "silent": "wind"},
}
# Each sensor's standard deviation when it is sound.
DEVIATIONS = {
    **{"outdoor_temp": 6.2, "indoor_temp": 1.6, "humidity": 10.6, "solar": 200.0},
    **{"wind": 1.5, "occupancy": 2.5, "co2": 180.0, "sound": 5.1},
}
READINGS = 300


@dataclass
class Fault:
    """From the event `at`, a unit's sensor is wrong for 300 readings, or one for a spike."""

    kind: str
    unit: int
    at: int
    sensor: str = ""
    _done: int = field(default=0, init=False, repr=False)
    _first: float = field(default=0.0, init=False, repr=False)

    def __post_init__(self) -> None:
        self.sensor = self.sensor or KINDS.get(self.kind, "")
        for what, name, known in (("fault", self.kind, KINDS), ("sensor", self.sensor, DEVIATIONS)):
            if name not in known:
                hint = nearest(name, known) or f"; there are {', '.join(known)}"
                raise UsageError(f"there is no {what} {name!r}{hint}")

    @classmethod
    def parse(cls, text: str) -> Self:
        """
        >>> Fault.parse("stuck:3:6000")
        Fault(kind='stuck', unit=3, at=6000, sensor='humidity')
        """
        kind, *rest = text.split(":")
        if len(rest) not in (2, 3) or not (rest[0].isdecimal() and rest[1].isdecimal()):
            raise UsageError(
                f"--fault is {text!r}; it must be KIND:UNIT:EVENT[:SENSOR], as stuck:3:6000"
            )
        return cls(kind, int(rest[0]), int(rest[1]), *rest[2:])

    @property
    def is_over(self) -> bool:
        return self._done >= (1 if self.kind == "spike" else READINGS)

    def spoil(self, reading: dict[str, Any], days: float, rng: np.random.Generator) -> bool:
        """Change a reading that is taken at this local time. Says whether it is sent at all."""
        value, deviation = reading[self.sensor], DEVIATIONS[self.sensor]
        self._first, self._done = self._first if self._done else value, self._done + 1
        match self.kind:
            case "spike" | "shift":
                value += deviation * (8 if self.kind == "spike" else 2)
            case "noise":
                value += 2 * deviation * rng.standard_normal()
            case "stuck":
                value = self._first
            case "relation" | "shape":
                # What a sound sensor reads in another room, or half a day later.
                later = np.array([days + 0.5 * (self.kind == "shape")])
                value = measure(later, np.zeros(1), rng)[self.sensor].item()
        reading[self.sensor] = round(value, 1)
        return self.kind != "silent"
