"""Writes made-up weeks of a house, as a home automation hub would send them.

python examples/building/house.py FOLDER

readings.jsonl has one reading to a line, and weather.jsonl the weather. A few readings are lost or
`unavailable`. The humidity sensor sticks for a day, and later the bedroom's thermometer dies.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

HOURS = pd.date_range("2024-03-04", periods=18 * 24, freq="h", tz="UTC")
STUCK, DEAD = range(320, 344), range(390, len(HOURS))


def write(folder: Path) -> None:
    rng, count = np.random.default_rng(0), len(HOURS)
    hour = HOURS.hour.to_numpy()
    daylight = np.sin((hour - 8) * np.pi / 12)
    outside = 8 + 4 * daylight + 2 * np.sin(np.arange(count) / 30) + rng.normal(0, 0.3, count)
    home = (hour < 8) | (hour >= 17)
    sensors = {
        "power": 2.5 - 0.12 * outside + 0.8 * home + rng.normal(0, 0.15, count),
        "bedroom": 18.5 + 0.5 * daylight + rng.normal(0, 0.2, count),
        "humidity": 45 + 4 * home + rng.normal(0, 1.5, count),
    }
    sensors["humidity"][STUCK] = sensors["humidity"][STUCK.start - 1]

    readings = []
    for n, time in enumerate(HOURS):
        for name, values in sensors.items():
            luck, sent = rng.random(), time + pd.Timedelta(seconds=int(rng.integers(20)))
            if luck > 0.005 and not (name == "bedroom" and n in DEAD):
                state = "unavailable" if luck < 0.01 else f"{values[n]:.2f}"
                readings.append({"entity_id": name, "state": state, "time": sent.isoformat()})
    weather = [
        {"observed": time.isoformat(), "temp": round(temp, 1)}
        for time, temp in zip(HOURS, outside, strict=True)
    ]

    folder.mkdir(parents=True, exist_ok=True)
    readings.sort(key=lambda each: each["time"])
    for name, rows in (("readings", readings), ("weather", weather)):
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
