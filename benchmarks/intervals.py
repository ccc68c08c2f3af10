"""How many labels the 90% intervals of `init`'s pipelines hold, by key and quarter of the day.

    python -m benchmarks.intervals FOLDER

docs/quality.md says which files FOLDER holds, and where they come from.
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import headrace

STREAMS = [
    ("room1.csv", "air_temperature"),
    ("room1.csv", "plug_load_energy"),
    ("room1.csv", "chilled_water_energy"),
    ("bike.csv", "cnt"),
]
# A horizon, and a delay of the labels.
CASES = {"now": (None, None), "a day ahead": ("24h", None), "labels 6h late": (None, "6h")}
# The sizes of three keys that are made of one stream, and the hours by which each is shifted.
KEYS = {"small": (1, 0), "middling": (30, 7), "large": (1000, 13)}


def read(path: Path) -> pd.DataFrame:
    """With the time on the clocks of the stream's own place."""
    table = pd.read_csv(path).rename(columns={"timestamp": "time"})
    return table.assign(time=pd.to_datetime(table["time"]).dt.tz_localize(None))


def keyed(table: pd.DataFrame, target: str) -> pd.DataFrame:
    parts = [
        table.assign(key=key, time=table["time"] + pd.Timedelta(hours=hours)).assign(
            **{target: size * table[target]}
        )
        for key, (size, hours) in KEYS.items()
    ]
    return pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)


def outcomes(table: pd.DataFrame, target: str, horizon: str | None, late: str | None) -> Any:
    """Every interval that was given, beside the label at the time that it is about."""
    key = "key" if "key" in table else None
    pipeline = headrace.infer(table, target, key=key, time="time", horizon=horizon or ())
    said = headrace.replay(pipeline, table, label_delay=late)
    table = table.assign(key=table.get("key", ""))
    intervals = table[["key"]].assign(
        time=table["time"] + pd.Timedelta(horizon or 0),
        low=said.predictions[f"{target}.low"],
        high=said.predictions[f"{target}.high"],
        prediction=said.predictions[f"{target}.prediction"],
    )
    return intervals.merge(table[["key", "time"]].assign(label=table[target])).dropna()


def lines(name: str, rows: pd.DataFrame) -> None:
    for key, own in rows.groupby("key"):
        held = own["label"].between(own["low"], own["high"])
        quarters = held.groupby(own["time"].dt.hour // 6).mean()
        exact = (own["label"] == own["prediction"]).groupby(own["time"].dt.hour // 6).mean()
        print(
            f"{f'{name} {key}':52}{held.mean():6.1%} |",
            *(f"{share:6.1%}" for share in quarters),
            f"|{exact.max():6.0%}{(own['high'] - own['low']).mean():10.4g}{own['low'].min():8.3g}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(
        "Held: in all | by quarter | most exact predictions in a quarter, mean width, least bound"
    )
    tables = {target: (target, read(folder / file)) for file, target in STREAMS}
    tables["cnt, by key"] = "cnt", keyed(read(folder / "bike.csv")[:4000], "cnt")
    for name, (target, table) in tables.items():
        for case, (horizon, late) in CASES.items():
            lines(f"{name}, {case}", outcomes(table, target, horizon, late))


if __name__ == "__main__":
    main()
