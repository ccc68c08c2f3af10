"""How time and memory grow: every feature and file interface, small and ten times larger.

    python -m benchmarks.scale [features] [files] [keys] [cores] [endurance] [memory] [waiting]

The last three take long, and run only when named.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import tomli_w

import headrace
from benchmarks.speed.stock import FEATURES
from benchmarks.speed.workloads import document, events
from benchmarks.waiting import waiting
from headrace.consumers.processes import calm_collector
from headrace.examples import AIRCO
from headrace.producers.fleet import with_late_labels
from headrace.stream import snapshot
from headrace.stream.events.decoder import Decoder
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from headrace.stream.transport.recording import RecordingWriter

SIZES = (3000, 30_000)
HEADRACE = Path(sys.executable).with_name("headrace")
RIDGE = {"type": "ridge"}
Rows = Callable[[int], Iterator[tuple[str, dict[str, Any]]]]


def readings(count: int, units: int = 20) -> Iterator[tuple[str, dict[str, Any]]]:
    for row in headrace.Fleet(units).readings(count):
        yield "events", row | {"cooling": row["mode"] == "cool"}


def late(count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    for source, row in with_late_labels(headrace.Fleet().readings(count), 1000):
        yield source, row | ({"cooling": row["mode"] == "cool"} if "mode" in row else {})


def wide(count: int) -> Iterator[tuple[str, dict[str, Any]]]:
    noise = np.random.default_rng(0).normal(size=(count, 92)).round(3).tolist()
    for (source, row), more in zip(readings(count), noise, strict=True):
        yield source, row | {f"x{j}": value for j, value in enumerate(more)}


def variants() -> dict[str, tuple[dict[str, Any], Rows]]:
    def standard(models: Any = None, **tables: Any) -> dict[str, Any]:
        made = document("scale", "standard") | tables
        for task in made["tasks"].values():
            task["models"] = {n: t | (models or {}).get(n, {}) for n, t in task["models"].items()}
        return made

    numbers = dict.fromkeys(FEATURES, "number")
    each_key = {name: {"per_key": True} for name in ("knn", "tree", "ridge", "logistic")}
    history = {name: {"changes": [1], "means": [12]} for name in FEATURES}
    forecast = standard()
    forecast["tasks"]["beta"]["horizon"] = "1h"
    drafted = headrace.infer(headrace.Fleet().readings(3000), "beta", ignore=["mode", "override"])
    return {
        "light": (document("scale", "light"), readings),
        "standard": (standard(), readings),
        "labels 1,000 late": (standard(labels={"topic": "labels"}), late),
        "forecast": (forecast, readings),
        "per_key": (standard(each_key), readings),
        "kNN window 10,000": (standard({"knn": {"window": 10_000}}), readings),
        "a category": (standard(features=numbers | {"room": "category"}), readings),
        "history, 24 columns": (standard(features=history), readings),
        "100 features": (standard(features=numbers | {f"x{j}": "number" for j in range(92)}), wide),
        "init's pipeline": (drafted.to_dict(), readings),
        "the demo's pipeline": (headrace.Pipeline.load(AIRCO).to_dict(), readings),
    }


def encoded(rows: Iterator[tuple[Any, dict[str, Any]]]) -> Iterator[Record]:
    return (Record(msgspec.json.encode(row), s, 0, i) for i, (s, row) in enumerate(rows))


def apply(shard: Shard, records: Iterator[Record]) -> float:
    """The seconds that decoding and the shard took, without those for making the records."""
    decoder, seconds = Decoder(shard.pipeline), 0.0
    while batch := list(itertools.islice(records, 2048)):
        began = time.process_time()
        shard.apply(decoder.decode(batch))
        seconds += time.process_time() - began
    return seconds


def memory() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def command(*arguments: Any) -> tuple[float, float, float]:
    """Seconds, peak MB, and seconds of CPU."""
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([HEADRACE, *map(str, arguments)], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"headrace {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1e3, usage.ru_utime + usage.ru_stime


def features(folder: Path) -> None:
    for name, (tables, rows) in variants().items():
        pipeline, cells = headrace.Pipeline.from_dict(tables), []
        apply(Shard(pipeline), encoded(rows(50)))
        for size in SIZES:
            shard = Shard(pipeline)
            cells.append(f"{apply(shard, encoded(rows(size))) / size * 1e6:.0f} µs at {size:,}")
        began = time.process_time()
        blob = snapshot.dump(shard)
        saved = f"snapshot {len(blob) / 1e6:.1f} MB in {time.process_time() - began:.3f} s"
        print(name, *cells, saved, sep="; ", flush=True)


def files(folder: Path) -> None:
    light = folder / "light.toml"
    light.write_text(tomli_w.dumps(document("scale", "light")))
    for size in (20_000, 200_000):
        table = pd.DataFrame(row for _, row in readings(size))
        table.to_csv(folder / "t.csv", index=False)
        table.to_csv(folder / "t.csv.gz", index=False)
        table.to_json(folder / "t.jsonl", orient="records", lines=True)
        table.to_parquet(folder / "t.parquet")
        runs = {
            kind: ("replay", light, folder / f"t.{kind}")
            for kind in ("jsonl", "csv", "csv.gz", "parquet")
        }
        runs["--predictions"] = (*runs["jsonl"], "--predictions", folder / "out.jsonl")
        runs["--report"] = (*runs["jsonl"], "--report", folder / "out.html")
        runs["init"] = ("init", folder / "t.csv", "--target", "beta")
        runs["tune"] = ("tune", light, folder / "t.jsonl", "--trials", 2)
        for name, arguments in runs.items():
            print(f"{name}, {size:,} rows: {command(*arguments)[2]:.1f} s of CPU", flush=True)
        began = time.process_time()
        headrace.replay(light, table)
        print(f"DataFrame, {size:,} rows: {time.process_time() - began:.1f} s of CPU")
    learner, began = headrace.Learner(light), time.process_time()
    for row in table[:5000].to_dict("records"):
        learner.feed(row)
    print(f"Learner.feed: {(time.process_time() - began) / 5000 * 1e6:.0f} µs")


def with_keys(units: int) -> tuple[float, float]:
    tables = document("scale", "standard")
    tables["features"] = tables["features"] | {"outdoor_temp": {"changes": [1], "means": [6]}}
    tables["tasks"]["beta"]["history"] = {"lags": [1, 2], "means": [6]}
    shard, records = Shard(headrace.Pipeline.from_dict(tables)), encoded(readings(300_000, units))
    apply(shard, itertools.islice(records, 200_000))
    return 100_000 / apply(shard, records), memory()


def keys(folder: Path) -> None:
    for units in (100, 100_000):
        with ProcessPoolExecutor(1) as pool:
            rate, held = pool.submit(with_keys, units).result()
        print(f"{units:,} keys: {rate:,.0f} events/s, {held:.0f} MB", flush=True)


def cores(folder: Path) -> None:
    pipeline, recording, table = (folder / n for n in ("p.toml", "4.recording", "t.jsonl"))
    pipeline.write_text(tomli_w.dumps(document("scale", "standard")))
    with recording.open("wb") as out, RecordingWriter(out) as writer:
        for i, (key, value) in enumerate(events(400_000)):
            writer.write(Record(value, "events", i % 4, i // 4, key))
    table.write_bytes(b"\n".join(value for _, value in events(12_000)))
    for name, file in (("replay", recording), ("tune", table)):
        one = command(name, pipeline, file, "--json", "--jobs", 1)[0]
        every = command(name, pipeline, file, "--json")[0]
        print(
            f"{name}: {one:.1f} s on one core, {every:.1f} s on all, {one / every:.2f}x", flush=True
        )


def endurance(folder: Path) -> None:
    """The second million is timed again beside the tenth, in turns, so that load cancels out."""
    pipeline, million = headrace.Pipeline.from_dict(document("scale", "standard")), 1_000_000
    old, records = Shard(pipeline), encoded(readings(10 * million))
    for done in range(1, 10):
        apply(old, itertools.islice(records, million))
        if done == 1:
            saved = snapshot.dump(old)
        print(f"after million {done}: {memory():.0f} MB", flush=True)
    young = snapshot.load(saved, pipeline)
    again = encoded(itertools.islice(readings(2 * million), million, None))
    second = tenth = 0.0
    for _ in range(100):
        second += apply(young, itertools.islice(again, million // 100))
        tenth += apply(old, itertools.islice(records, million // 100))
    print(f"the tenth million runs at {second / tenth:.0%} of the second's rate")


def file_memory(folder: Path) -> None:
    light, table = folder / "light.toml", folder / "t.csv"
    light.write_text(tomli_w.dumps(document("scale", "light")).replace("cooling", "override"))
    for size in (500_000, 5_000_000):
        command("simulate", "--events", size, "--out", table)
        print(f"{size:,} rows: {command('replay', light, table)[1]:.0f} MB at most", flush=True)


PARTS = {each.__name__: each for each in (features, files, keys, cores, endurance)}
PARTS |= {"memory": file_memory, "waiting": waiting}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[:4])
    calm_collector()
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder))


if __name__ == "__main__":
    main()
