"""The pipelines that `init` writes, unedited, against a LightGBM that is refitted all day.

    pip install lightgbm
    python -m benchmarks.quality.batch FOLDER

docs/quality.md says which files FOLDER holds, and how the batch model is made.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import headrace

REFIT, WINDOW, TREES = 500, 20_000, 100


class Stream(NamedTuple):
    """`horizon` is in hours. A stream of `happenings` has no series to take lags of."""

    file: str
    target: str
    regression: bool
    horizon: int = 0
    happenings: bool = False

    def __str__(self) -> str:
        return Path(self.file).stem + f", {self.horizon} h ahead" * bool(self.horizon)

    def read(self, folder: Path) -> pd.DataFrame:
        return pd.read_csv(folder / self.file).dropna(subset=self.target).reset_index(drop=True)


STREAMS = {
    "main": [
        Stream("bike.csv", "cnt", True),
        Stream("bike.csv", "cnt", True, 24),
        Stream("taxi.csv", "value", True),
        Stream("taxi.csv", "value", True, 6),
        Stream("pollution.csv", "pm25", True),
        Stream("pollution.csv", "pm25", True, 6),
        Stream("flights.csv", "late", False, happenings=True),
        Stream("weather.csv", "target", False),
    ],
    # No default was chosen on these.
    "unseen": [
        Stream("elec.csv", "class", False),
        Stream("ett.csv", "OT", True),
        Stream("ett.csv", "OT", True, 24),
        Stream("yosemite.csv", "y", True),
        Stream("yosemite.csv", "y", True, 6),
    ],
}


def label_at(table: pd.DataFrame, stream: Stream, hours: float) -> pd.Series:
    """The label so many hours after each row, if there is one at that very time."""
    times = pd.to_datetime(table["time"])
    labels = table[stream.target].astype(float).groupby(times).last()
    return (times + pd.Timedelta(hours=hours)).map(labels)


def truth(table: pd.DataFrame, stream: Stream) -> pd.Series:
    own = table[stream.target].astype(float)
    return label_at(table, stream, stream.horizon) if stream.horizon else own


def design(table: pd.DataFrame, stream: Stream) -> tuple[pd.DataFrame, pd.Series]:
    """The batch model's columns, and the origin from which it predicts."""
    y = table[stream.target].astype(float)
    fields = table.drop(columns=[stream.target, "time"], errors="ignore")
    numbers, texts = (
        list(fields.select_dtypes("number")),
        list(fields.select_dtypes(exclude="number")),
    )
    last = y.shift(0 if stream.horizon else 1)
    origin = last.fillna(0) * (stream.regression and not stream.happenings)
    columns = [fields[n].astype("category") if n in texts else fields[n] for n in fields]
    if "time" in table:
        clock = (pd.to_datetime(table["time"]) + pd.Timedelta(hours=stream.horizon)).dt
        columns += [clock.hour + clock.minute / 60, clock.day_of_week]
    if stream.happenings:
        columns += [y.groupby(fields[name]).transform(fading(0.2)) for name in texts]
        columns.append(fading(0.02)(y))
    else:
        back = [24 * days for days in (1, 2, 7, 14) if "time" in table]
        ago = [stream.horizon - hours for hours in back if hours >= stream.horizon]
        columns += [label_at(table, stream, hours) - origin for hours in ago]
        columns += [fields[name].diff() for name in numbers]
        columns += [last, *(last.diff(rows) for rows in (1, 2, 3))]
        columns += [last.rolling(rows, min_periods=1).mean() - origin for rows in (10, 100)]
    return pd.concat(columns, axis=1, ignore_index=True), origin


def fading(rate: float) -> Callable[[pd.Series], pd.Series]:
    return lambda labels: labels.ewm(alpha=rate).mean().shift()


def batch(folder: Path, stream: Stream) -> pd.Series:
    import lightgbm

    table = stream.read(folder)
    x, origin = design(table, stream)
    y, late = truth(table, stream) - origin, 0
    if stream.horizon:
        late = round(
            pd.Timedelta(hours=stream.horizon) / pd.to_datetime(table["time"]).diff().median()
        )
    loss = "l1" if stream.regression else "binary"
    said = pd.Series(np.nan, table.index)
    for start in range(len(table) // (10 * REFIT) * REFIT, len(table), REFIT):
        known = y[: start - late].tail(WINDOW).dropna()
        data = lightgbm.Dataset(x.loc[known.index], known)
        model = lightgbm.train({"objective": loss, "num_threads": 1, "verbose": -1}, data, TREES)
        said[start : start + REFIT] = model.predict(x[start : start + REFIT])
    return said + origin if stream.regression else (said > 0.5).where(said.notna())


def ours(folder: Path, stream: Stream) -> pd.Series:
    horizon = [f"{stream.horizon}h"] * bool(stream.horizon)
    pipeline = headrace.infer(folder / stream.file, stream.target, horizon=horizon)
    said = headrace.replay(pipeline, stream.read(folder)).predictions
    return said[f"{stream.target}.prediction"]


def error(said: pd.Series, y: pd.Series) -> float:
    """The MAE, which for two classes is the share of mistakes, after the first tenth."""
    y = y[len(y) // 10 :].dropna()
    return float((said.astype(float)[y.index] - y).abs().mean(skipna=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--streams", choices=STREAMS, default="main")
    arguments = parser.parse_args()
    lines = {}
    for stream in STREAMS[arguments.streams]:
        y, line = truth(stream.read(arguments.folder), stream), {}
        for name, predict in ("batch", batch), ("headrace", ours):
            began = time.process_time()
            said = predict(arguments.folder, stream)
            line |= {f"{name} CPU s": time.process_time() - began, name: error(said, y)}
        lines[str(stream)] = line | {"ratio": line["headrace"] / line["batch"]}
    table = pd.DataFrame(lines).T
    print(table.to_string(float_format="{:.4g}".format))
    print(f"geometric mean of the ratios: {np.exp(np.log(table['ratio']).mean()):.3f}")
    print(table.filter(like="CPU").sum().round().to_string())


if __name__ == "__main__":
    main()
