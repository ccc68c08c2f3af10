"""`make bench`: headrace against what users would build instead, on one broker and one backlog."""

import argparse
import json
import os
import platform
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.speed.track import SHAPES, WARM_UP, Lap, Track
from benchmarks.speed.workloads import KINDS, MODELS
from tools.broker import Broker
from tools.registry import Registry

NAMES = {
    "confluent-kafka": "headrace on librdkafka",
    "kafka-python": "headrace on kafka-python",
    "partitions": "headrace, keyless on 24 partitions",
    "avro": "headrace, Avro",
    "join": "headrace, with a source",
    "replay": "headrace replay",
    "quix": "Quix Streams and river",
    "loop": "kafka-python loop and river",
    "river": "river without Kafka",
    "bare": "bare librdkafka loop and river",
}
OURS = ("confluent-kafka", *SHAPES, "kafka-python", "replay")
# Events to time, some seconds' worth. The slow read less, and so meet smaller trees than headrace.
COUNTS = {
    "standard": dict.fromkeys(OURS, 40_000) | dict.fromkeys(["quix", "loop", "river"], 5000),
    "light": {
        "confluent-kafka": 400_000,
        "bare": 400_000,
        "quix": 120_000,
        "kafka-python": 60_000,
        "loop": 60_000,
    },
}
# A workload, what is compared, and the two contenders whose figures are divided.
RATIOS = [
    ("standard", "events/s", "confluent-kafka", "quix"),
    ("standard", "events/s", "kafka-python", "quix"),
    ("standard", "events/s", "replay", "river"),
    *(("standard", "events/s", shape, "confluent-kafka") for shape in SHAPES),
    ("light", "events/s", "confluent-kafka", "quix"),
    ("light", "time", "confluent-kafka", "bare"),
]
# headrace clips scaled features and rounds those of a regression tree, so the two differ a little.
TOLERANCE = {"mae": 0.05, "accuracy": 0.02}


def race(track: Track, counts: dict[str, int], workload: str, rounds: int) -> dict[str, Any]:
    """Each round has every contender, in the opposite order to the last round."""
    # Not quite the smallest count, since transaction markers count as outputs while timing.
    common, laps = min(counts.values()) * 9 // 10, defaultdict(list)
    for number in range(rounds):
        for contender in list(counts)[:: -1 if number % 2 else 1]:
            laps[contender].append(lap := track.lap(contender, workload, counts[contender], common))
            said = f"{workload}, round {number + 1}: {NAMES[contender]}, {lap.rate:,.0f} events/s"
            print(said, file=sys.stderr)
    scores = compare_scores(workload, *track.scores(workload, common))
    faults = disagreements(laps, common)
    faults += [f"{each['model']} differs from river's" for each in scores if not each["agrees"]]
    rates = {name: spread([lap.rate for lap in laps[name]]) for name in counts}
    return {"events": counts, "rates": rates, "scores": scores, "faults": faults}


def disagreements(laps: dict[str, list[Lap]], count: int) -> list[str]:
    """Each side must say just the same on every lap, so that its scores stand for all of them."""
    faults, first = [], {}
    for contender, its in laps.items():
        for lap in its:
            said = [(each["id"], each["tasks"]) for each in map(json.loads, lap.outputs)]
            if len(dict(said)) != count:
                faults.append(f"{NAMES[contender]} did not answer each event once")
            if said != first.setdefault(
                contender if contender == "join" else contender in OURS, said
            ):
                faults.append(f"{NAMES[contender]} predicts otherwise than the rest of its side")
    return faults


def compare_scores(workload: str, summary: Any, stock: Any) -> list[dict[str, Any]]:
    rows = []
    for task, models in MODELS[workload].items():
        metric = "mae" if KINDS[task] == "regression" else "accuracy"
        for model in models:
            ours = summary["tasks"][task]["models"][model]["rolling"][metric]
            theirs = stock[task][model]
            agrees = abs(ours - theirs) <= TOLERANCE[metric] * theirs
            row = {"metric": metric, "headrace": ours, "river": theirs, "agrees": agrees}
            rows.append({"model": f"{task}.{model}", **row})
    return rows


def spread(values: list[float]) -> dict[str, Any]:
    return {
        "median": statistics.median(values),
        "low": min(values),
        "high": max(values),
        "rounds": values,
    }


def ratios(results: dict[str, Any]) -> list[dict[str, Any]]:
    """Taken within each round."""
    rows = []
    for workload, figure, ours, theirs in RATIOS:
        if workload in results:
            pairs = zip(
                *(results[workload]["rates"][n]["rounds"] for n in (ours, theirs)), strict=True
            )
            row = {"workload": workload, "figure": figure, "of": ours, "to": theirs}
            rows.append(row | spread([b / a if figure == "time" else a / b for a, b in pairs]))
    return rows


def show(report: dict[str, Any]) -> None:
    speed = Table("pipeline", "contender", "events/s", "range", "µs an event", box=None)
    scores = Table("pipeline", "model", "rolling", "headrace", "river", box=None)
    ahead = Table("pipeline", "figure", "of", "divided by that of", "ratio", "range", box=None)
    for workload, result in report["workloads"].items():
        for name, rate in result["rates"].items():
            median, ends = rate["median"], f"{rate['low']:,.0f}–{rate['high']:,.0f}"
            speed.add_row(workload, NAMES[name], f"{median:,.0f}", ends, f"{1e6 / median:.1f}")
        for row in result["scores"]:
            pair = f"{row['headrace']:.4f}", f"{row['river']:.4f}"
            scores.add_row(workload, row["model"], row["metric"], *pair)
    for row in report["ratios"]:
        figures = f"{row['median']:.2f}", f"{row['low']:.2f}–{row['high']:.2f}"
        ahead.add_row(row["workload"], row["figure"], NAMES[row["of"]], NAMES[row["to"]], *figures)
    Console(width=120).print(speed, "", scores, "", ahead)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of events")
    parser.add_argument("--workload", choices=COUNTS, action="append", help="default: both")
    parser.add_argument("--broker", help="default: start one. Its speed-* topics are left behind")
    parser.add_argument("--json", type=Path, default=Path("build/speed.json"), metavar="OUT")
    options = parser.parse_args()
    counts = {
        workload: {n: max(2 * WARM_UP, int(c * options.scale)) for n, c in COUNTS[workload].items()}
        for workload in options.workload or COUNTS
    }
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="headrace-speed-")))
        broker = options.broker or stack.enter_context(Broker(folder / "kafka", warm=True)).address
        registry = stack.enter_context(Registry(folder)).url
        # With more than anyone reads, so that all are timed in mid-stream.
        track = Track(
            broker, registry, folder, max(max(each.values()) for each in counts.values()) + 200_000
        )
        results = {name: race(track, counts[name], name, options.rounds) for name in counts}
    machine = {"system": platform.platform(), "cores": os.cpu_count(), "python": sys.version}
    report = {"machine": machine, "workloads": results, "ratios": ratios(results)}
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(report, indent=2))
    show(report)
    print(f"\nAs JSON: {options.json}")
    if faults := [fault for result in results.values() for fault in result["faults"]]:
        sys.exit("\n".join(["The comparison does not hold:", *dict.fromkeys(faults)]))


if __name__ == "__main__":
    main()
