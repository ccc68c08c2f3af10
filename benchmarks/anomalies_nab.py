"""Anomaly detection on the Numenta Anomaly Benchmark, with `init`'s pipeline unedited.

    python -m benchmarks.anomalies_nab FOLDER [ALERTS.json]

FOLDER has NAB's CSV files, and its labelled windows in windows.json. The score is NAB's standard
profile (Lavin and Ahmad, 2015). ALERTS.json gets each file's alerts as row numbers.
"""

import io
import json
import sys
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

import headrace
from headrace.cli.init import init

FALSE_ALERT = 0.11


def alerts_in(path: Path) -> list[int]:
    with redirect_stdout(io.TextIOWrapper(text := io.BytesIO())), redirect_stderr(io.StringIO()):
        init(file=str(path), anomaly=["value"])
        pipeline = tomllib.loads(text.getvalue().decode())
    alerts = headrace.replay(pipeline, pd.read_csv(path)).predictions["anomaly.alert"]
    return [int(row) for row in alerts.index[alerts]]


def credit(alerts: list[int], windows: list[tuple[int, int]]) -> float:
    """A window's first alert earns up to 1, and a miss costs 1. Other alerts cost up to 0.11."""
    rows, total = np.array(alerts, int), 0.0
    costs = np.full(len(rows), -1.0)
    for first, last in windows:
        inside = rows[(first <= rows) & (rows <= last)]
        early = (last + 1 - inside[0]) / (last + 1 - first) if len(inside) else None
        total += -1 if early is None else np.tanh(2.5 * early) / np.tanh(2.5)
        after = (rows[rows >= first] - last).clip(0) / (last - first)
        costs[rows >= first] = np.where(after > 3, -1, -np.tanh(2.5 * after))
    return float(total + FALSE_ALERT * costs.sum())


def main(folder: Path, out: Path | None) -> None:
    found, total, count = {}, 0.0, 0
    for name, spans in json.loads((folder / "windows.json").read_text()).items():
        times = pd.read_csv(folder / name, parse_dates=["timestamp"])["timestamp"]
        start = min(int(0.15 * len(times)), 750)
        rows = [np.flatnonzero(times.between(*span)) for span in spans]
        windows = [(each[0], each[-1]) for each in rows if each[-1] >= start]
        found[name] = alerts_in(folder / name)
        score = credit([row for row in found[name] if row >= start], windows)
        total, count = total + score, count + len(windows)
        print(f"{name:45} {len(found[name]):3} alerts {score:6.2f} of {len(windows)}")
    print(f"NAB score: {50 * (total + count) / count:.2f}")
    if out:
        out.write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if sys.argv[2:] else None)
