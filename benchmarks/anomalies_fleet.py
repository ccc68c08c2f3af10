"""Anomaly detection on the simulated fleet: what is found, what is false, and what it costs.

python -m benchmarks.anomalies_fleet faults [SEEDS] | season | cost | memory
"""

import resource
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
import numpy as np

from headrace.examples import AIRCO
from headrace.producers.faults import DEVIATIONS, KINDS, READINGS, Fault
from headrace.producers.fleet import Fleet, Reading
from headrace.stream import snapshot
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Record
from headrace.stream.shard import Shard

UNITS, TURNS, EACH, AFTERMATH = 200, 1400, 10, 100
SENSORS = list(DEVIATIONS)
# Only the sun gives a daily shape, and it is all that `solar` follows.
STRUCK = {"shape": ["solar"], "relation": [name for name in SENSORS if name != "solar"]}


def watching(fields: list[str]) -> Pipeline:
    input_, task = (
        {"key": "unit", "time": "time", "id": "id"},
        {"kind": "anomaly", "fields": fields},
    )
    return Pipeline.from_dict({"name": "fleet", "input": input_, "tasks": {"anomaly": task}})


def opened(shard: Shard, readings: Iterable[Reading]) -> Iterator[tuple[int, Alert]]:
    """Each alert that opens an episode, after the number of its event."""
    decoder, rest = Decoder(shard.pipeline), iter(readings)
    while batch := [Record(each, offset=int(each["id"])) for each in islice(rest, 2000)]:
        for output in shard.apply(decoder.decode(batch)):
            if isinstance(output, Alert) and output.state == "open":
                yield output.offset, output


def faults(seeds: str = "10") -> None:
    """Each seed breaks ten units in each way, at a random time and sensor."""
    right, delays, false, again, sound = Counter(), defaultdict(list), 0, 0, 0
    for seed in range(int(seeds)):
        rng = np.random.default_rng(seed)
        plan = {
            f"unit-{unit}": Fault(
                kind, unit, UNITS * rng.integers(400, 1000), rng.choice(STRUCK.get(kind, SENSORS))
            )
            for unit, kind in zip(rng.permutation(UNITS), [*KINDS] * EACH, strict=False)
        }
        fleet, seen = Fleet(UNITS, seed, faults=list(plan.values())), set()
        for event, alert in opened(Shard(watching(SENSORS)), fleet.readings(UNITS * TURNS)):
            fault = plan.get(alert.key)
            if not fault or not 0 <= (delay := (event - fault.at) // UNITS) < _length(fault):
                false += 1
            elif alert.key in seen:
                again += 1
            else:
                seen.add(alert.key)
                delays[fault.kind].append(delay)
                field = None if fault.kind == "silent" else fault.sensor
                right[fault.kind] += alert.reasons[0].field == field
        sound += UNITS * TURNS - sum(map(_length, plan.values()))
    for kind in KINDS:
        print(
            f"{kind:9} found {len(delays[kind])} of {EACH * int(seeds)}, {right[kind]} with the "
            f"right field first, after a median of {np.median(delays[kind]):.0f} readings"
        )
    print(f"{false} false alerts in {sound:,} sound events: {1e4 * false / sound:.2f} in 10,000")
    print(f"{again} further alerts within a fault or the {AFTERMATH} readings after it")


def _length(fault: Fault) -> int:
    return 1 if fault.kind == "spike" else READINGS + AFTERMATH


def season() -> None:
    """After a week, every unit warms by 15 °C outdoors and 3 °C indoors within two weeks."""

    def warmed(reading: Reading) -> Reading:
        share = min(max(int(reading["id"]) / UNITS / 288 - 7, 0) / 14, 1)
        reading["outdoor_temp"] += 15 * share
        reading["indoor_temp"] += 3 * share
        return reading

    readings = map(warmed, Fleet(UNITS).readings(events := UNITS * 288 * 24))
    days = Counter(n // UNITS // 288 for n, _ in opened(Shard(watching(SENSORS)), readings))
    print(
        f"{1e4 * days.total() / events:.2f} alerts in 10,000; by day:", [days[n] for n in range(24)]
    )


def cost() -> None:
    """CPU time from JSON to outputs, for each 30,000 events in turn."""
    records = [Record(msgspec.json.encode(each)) for each in Fleet().readings(120_000)]
    for name, pipeline in (("anomaly", watching(SENSORS)), ("standard", Pipeline.load(AIRCO))):
        shard, decoder, spent = Shard(pipeline), Decoder(pipeline), []
        for start in range(0, len(records), 2000):
            began = time.process_time()
            shard.apply(decoder.decode(records[start : start + 2000]))
            spent.append(time.process_time() - began)
        print(name, np.median(np.reshape(spent, (4, -1)), axis=1) / 2000 * 1e6, "µs an event")


def memory() -> None:
    """10,000 keys, each of which has reported for a day."""
    shard = Shard(watching(SENSORS))
    sum(1 for _ in opened(shard, Fleet(10_000).readings(10_000 * 290)))
    began, size = time.process_time(), len(snapshot.dump(shard))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"peak {peak:.0f} MB; snapshot {size / 1e6:.0f} MB in {time.process_time() - began:.1f} s"
    )


if __name__ == "__main__":
    {each.__name__: each for each in (faults, season, cost, memory)}[sys.argv[1]](*sys.argv[2:])
