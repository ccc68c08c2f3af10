"""`make chaos`: faults against a real broker, then an independent check of what was committed."""

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from headrace.stream.transport.kafka.connection import CLIENTS
from tests.chaos.arena import Arena
from tests.chaos.verifier import FLAWS
from tools.broker import Broker
from tools.registry import Registry

FAULTS = {
    "kill -9": lambda arena: arena.kill(),
    "kill -9 in a commit": lambda arena: arena.kill("commit"),
    "kill -9 in a snapshot": lambda arena: arena.kill("snapshot"),
    "kill -9 in a restore": Arena.kill_in_restore,
    "SIGSTOP": lambda arena: arena.freeze(),
    "SIGSTOP before a commit": lambda arena: arena.freeze("before commit"),
    "SIGSTOP in a commit": lambda arena: arena.freeze("commit"),
    "join": Arena.join,
    "clean stop": Arena.leave,
    "reshard": Arena.reshard,
    "all start at once": Arena.start_all_at_once,
}
OUTAGES = {
    "broker restart": lambda arena: arena.restart_broker("stop"),
    "broker kill -9": lambda arena: arena.restart_broker("kill"),
}
OVERLAPPING = ["kill -9", "SIGSTOP", "join", "clean stop"]


def deck(random):
    """Every fault in each round, in a new order, and one kind of outage."""
    for outage in itertools.cycle(OUTAGES):
        yield from random.sample([*FAULTS, outage], len(FAULTS) + 1)


def torment(arena, names, enough, overlap=0.3, say=lambda line: None):
    """Inject faults until there are `enough`. Returns the takeover times by fault."""
    times, count = defaultdict(list), 0
    arena.join()
    for name in names:
        if enough(count):
            break
        while len(arena.workers) > (2 if name in ("join", "kill -9 in a restore") else 3):
            arena.leave()
        while len(arena.workers) < (1 if name == "join" else 2):
            arena.join()
        arena.calm()
        arena.recovery(time.time())
        time.sleep(arena.random.uniform(0, 0.5))
        moment = (FAULTS | OUTAGES)[name](arena)
        count += 1
        if arena.workers and arena.random.random() < overlap:
            time.sleep(arena.random.uniform(0, 2))
            second = arena.random.choice(OVERLAPPING)
            FAULTS[second](arena)
            count += 1
            say(f"    {name}, overlapped by {second}")
            name = "two at once"
        times[name].append(arena.recovery(moment))
        say(f"{count:3} {name}: {times[name][-1]:.1f} s, at {arena.sent.value:,} events")
    return times, count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", choices=CLIENTS, action="append", help="default: each")
    parser.add_argument("--faults", type=int, default=100, help="at least this many")
    parser.add_argument("--events", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--rate", type=int, default=2000, help="events a second")
    parser.add_argument("--session-timeout", type=float, default=2.0, help="the product's is 8")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--without", choices=["fencing", "relearning"], help="to see it fail")
    parser.add_argument("--only", choices=FAULTS | OUTAGES, action="append", help="these faults")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="headrace-chaos-"))
    print(f"The workers' logs are in {folder}", file=sys.stderr)
    passed = [run(client, options, folder) for client in options.client or CLIENTS]
    sys.exit(not all(passed))


def run(client, options, folder):
    began = time.monotonic()
    settings = {key: vars(options)[key] for key in ("rate", "session_timeout", "seed", "without")}
    with (
        tempfile.TemporaryDirectory(dir=folder) as data,
        Broker(Path(data)) as broker,
        Registry(Path(data)) as registry,
        Arena(broker, registry.url, client, "chaos", folder / f"{client}.log", **settings) as arena,
    ):
        times, count = torment(
            arena,
            itertools.cycle(options.only) if options.only else deck(arena.random),
            lambda count: count >= options.faults and arena.sent.value >= options.events,
            say=lambda line: print(line, file=sys.stderr),
        )
        found = arena.finish()
    print(
        f"\n{client}: {count} faults, {found['events']:,} events, {found['labels']:,} late labels, "
        f"{found['defaults']:,} default labels, "
        f"{time.monotonic() - began:.0f} s"
    )
    flaws = {flaw: found[flaw] for flaw in (*FLAWS, "digest mismatches")}
    print(", ".join(f"{number} {flaw}" for flaw, number in flaws.items()))
    print(
        f"Seconds until every shard predicts again (session timeout {options.session_timeout:g}):"
    )
    for name, seconds in sorted(times.items()):
        median, worst = statistics.median(seconds), max(seconds)
        print(f"  {name:24} {len(seconds):3} times, median {median:4.1f}, worst {worst:4.1f}")
    print("FAILED" if any(flaws.values()) else "passed", flush=True)
    return not any(flaws.values())


if __name__ == "__main__":
    main()
