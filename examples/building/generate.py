"""Writes two made-up weeks of a building: meter.csv, rooms.csv and weather.csv.

python examples/building/generate.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-07-01", tz="UTC")
ROOMS = {"lab": 12, "office": 30, "studio": 6}


def write(folder: Path, days: int = 14) -> None:
    rng = np.random.default_rng(0)

    def every(minutes: int, offset: int = 0) -> pd.DatetimeIndex:
        first = START + pd.Timedelta(minutes=offset)
        return pd.date_range(first, periods=days * 1440 // minutes, freq=f"{minutes}min")

    hours = every(60)
    daylight = np.sin((hours.hour.to_numpy() - 6) * np.pi / 12)
    weather = pd.DataFrame({"observed": hours})
    weather["sun"] = 800 * daylight.clip(0) * rng.uniform(0.3, 1, len(hours))
    weather["temp"] = 24 + 5 * daylight + rng.normal(0, 0.3, len(hours)).cumsum().clip(-4, 4)

    rooms, meters = [], []
    for offset, (name, seats) in enumerate(ROOMS.items()):
        times = every(10, offset)
        working = (times.hour >= 8) & (times.hour < 18) & (times.day_of_week < 5)
        room = pd.DataFrame({"time": times, "room": name})
        room["people"] = rng.binomial(seats, 0.02 + 0.6 * working * rng.random(len(times)))
        room["blinds"] = rng.choice(["up", "down"], len(times))
        rooms.append(room)

        meter = pd.DataFrame({"time": every(15, 5), "room": name})
        now = pd.merge_asof(meter, room, on="time", by="room")
        now = pd.merge_asof(now, weather, left_on="time", right_on="observed")
        gains = 0.1 * now["people"] + now["sun"] * np.where(now["blinds"] == "up", 0.0015, 0.001)
        meter["cooling"] = gains + 0.15 * (now["temp"] - 14) + rng.normal(0, 0.05, len(meter))
        meters.append(meter)

    folder.mkdir(parents=True, exist_ok=True)
    weather.round({"sun": 0, "temp": 1}).to_csv(folder / "weather.csv", index=False)
    for name, parts in (("rooms", rooms), ("meter", meters)):
        table = pd.concat(parts).sort_values("time", kind="stable")
        table.round({"cooling": 3}).to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
