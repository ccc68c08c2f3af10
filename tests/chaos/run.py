"""`make chaos`: faults on three real brokers, then an independent check of the topics."""

import argparse
import itertools
import random
import statistics
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

from headrace.stream.transport.kafka.connection import CLIENTS
from tests.chaos import faults
from tests.chaos.arena import Arena
from tests.chaos.nodes import SETTINGS, Nodes
from tests.chaos.verifier import FLAWS
from tools.broker import Cluster
from tools.registry import Registry

COUNTS = ("events", "labels", "defaults", "alerts", "edits")


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--faults", type=int, default=100, help="at least this many, in all")
    add("--arenas", type=int, default=4, help="pipelines at once, each with a seed of its own")
    add("--seed", type=int, default=0, help="that of the first arena")
    add("--client", choices=CLIENTS, action="append", help="default: the arenas take turns")
    add("--rate", type=int, default=50, help="events a second in each arena")
    add("--session-timeout", type=float, default=2.0, help="the product's is 8")
    add("--without", choices=["fencing", "relearning"], help="to see it fail")
    add("--only", choices=[*faults.OF_WORKERS, *faults.OUTAGES], action="append")
    return parser.parse_args()


def main():
    options, began = arguments(), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="headrace-chaos-"))
    print(f"The workers' logs are in {folder}", file=sys.stderr)
    tally = faults.Tally(options.faults, say=lambda line: print(line, file=sys.stderr))
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(options.arenas))
        data = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        cluster = stack.enter_context(Cluster(data, SETTINGS))
        registry = stack.enter_context(Registry(data)).url
        arenas = [stack.enter_context(each) for each in make(options, cluster, registry, folder)]
        stack.callback(tally.stop)
        nodes, outages = Nodes(cluster), faults.outages(random.Random(options.seed))

        def torment(arena):
            deck = faults.deck(arena.random, outages, nodes)
            names = itertools.cycle(options.only) if options.only else deck
            try:
                faults.torment(arena, names, tally, nodes)
            except Exception as error:
                print(f"{arena.name} has stopped: {error!r}", file=sys.stderr)
                raise

        wait(runs := [pool.submit(torment, arena) for arena in arenas])
        nodes.wait()
        ends = [
            run if run.exception() else pool.submit(arena.finish)
            for arena, run in zip(arenas, runs, strict=True)
        ]
        passed = [report(arena, end) for arena, end in zip(arenas, ends, strict=True)]
    print(
        f"\nSeconds until every shard predicts again (session timeout {options.session_timeout:g}):"
    )
    for name, seconds in sorted(tally.times.items()):
        median, worst = statistics.median(seconds), max(seconds)
        print(f"  {name:30} {len(seconds):3} times, median {median:4.1f}, worst {worst:4.1f}")
    verdict = "passed" if all(passed) else "FAILED"
    print(f"{tally.faults} faults in {time.monotonic() - began:.0f} s: {verdict}")
    sys.exit(not all(passed))


def make(options, cluster, registry, folder):
    settings = {key: vars(options)[key] for key in ("rate", "session_timeout", "without")}
    seeds = range(options.seed, options.seed + options.arenas)
    for seed, client in zip(seeds, itertools.cycle(options.client or CLIENTS)):
        name = f"{client}-{seed}"
        yield Arena(cluster, registry, client, name, folder / f"{name}.log", seed=seed, **settings)


def report(arena, end):
    """Whether the arena passed. One that raised no alert has shown nothing about alerts."""
    if error := end.exception():
        print(f"\n{arena.name} did not finish:\n{''.join(traceback.format_exception(error))}")
        return False
    found = end.result()
    print(f"\n{arena.name}: {', '.join(f'{found[each]:,} {each}' for each in COUNTS)}")
    print("  " + ", ".join(f"{found[flaw]} {flaw}" for flaw in FLAWS))
    print("  The longest wait was {:.1f} s, for {}.".format(*arena.longest_wait), flush=True)
    return found["alerts"] > 0 and not any(found[flaw] for flaw in FLAWS)


if __name__ == "__main__":
    main()
