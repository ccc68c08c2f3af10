"""An anomaly task's results over all shards, as data and for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import to_builtins

from headrace.stream.anomaly.detection import scores
from headrace.stream.anomaly.episodes import SHOWN
from headrace.stream.anomaly.views import AnomalyView
from headrace.stream.counts import added

LISTED = 5
# Faults of which one value says little.
MOVEMENTS = ("variance", "shape")


def anomaly_summary(shards: Sequence[AnomalyView]) -> dict[str, Any]:
    """`episodes` has the latest that are open, and then the latest that have closed."""
    episodes = sorted((e for s in shards for e in s.episodes), key=lambda e: -(e.since or 0))
    shown = [[each for each in episodes if bool(each.ended) == closed][:SHOWN] for closed in (0, 1)]
    kinds, counts = (
        added(s.opened for s in shards),
        [s.counts for s in shards if s.counts is not None],
    )
    return {
        "kind": "anomaly",
        **{
            n: sum(getattr(s, n) for s in shards) for n in ("keys", "learning", "open", "anomalous")
        },
        "alerts": sum(kinds.values()),
        "kinds": kinds,
        "frozen": all(shard.frozen for shard in shards),
        "scores": scores(added(counts)) if counts else None,
        "episodes": to_builtins(shown[0] + shown[1]),
    }


def anomaly_lines(task: Mapping[str, Any]) -> Iterator[str]:
    """What a summary says, with its latest episodes."""
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in task["kinds"].items())
    yield f"episodes: {task['alerts']:,}{f' ({kinds})' * bool(kinds)}, {task['open']:,} still open"
    if task["learning"]:
        yield f"{task['learning']:,} of {task['keys']:,} keys are still learning what is normal"
    if found := task["scores"]:
        shares = [f"{n} {found[n]:.1%}" for n in ("precision", "recall") if found[n] is not None]
        late = (
            f" after {found['events_to_detection']:.1f} events on average" if found["found"] else ""
        )
        yield ", ".join([f"{found['found']:,} of {found['faults']:,} faults found{late}", *shares])
    for episode in task["episodes"][:LISTED]:
        reason, state = episode["reasons"][0], episode["ended"] or "open"
        what = f"{reason['field']} stopped coming (silent)" if reason["field"] else "silent"
        if reason["kind"] != "silent":
            said = "was {value:.4g}, expected {expected:.4g}"
            said = "moved unusually, at {value:.4g}" if reason["kind"] in MOVEMENTS else said
            said = "stayed at {value:.4g}" if reason["kind"] == "stuck" else said
            what = f"{{field}} {said} ({{kind}})".format(**reason)
        key = f"{episode['key']}: " * bool(episode["key"])
        yield f"  {key}{what}; {episode['events']:,} events, {state}"
