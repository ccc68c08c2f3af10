"""The demo: one shard, fed from memory, with the server beside it and a table in the terminal."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from headrace.consumers.host import Host
from headrace.consumers.http.app import build_app
from headrace.consumers.http.port import Port
from headrace.consumers.http.questions import in_this_process
from headrace.consumers.http.workers import Workers
from headrace.consumers.leaderboard import leaderboard
from headrace.consumers.summary import summarise
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard

Show = Callable[[dict[str, Any]], None]

TABLE_SECONDS, LINE_SECONDS = 0.5, 2.0


def run_demo(
    pipeline: Pipeline,
    readings: Iterable[Mapping[str, Any]],
    drift: Callable[[], None],
    fault: Callable[[], str],
    port: Port,
    stop: threading.Event,
    console: Console,
) -> None:
    """Learn from `readings` as they come, until `stop`."""
    host = Host(pipeline)
    app = build_app(
        pipeline, port.access, Workers([in_this_process(host)]), drift=drift, fault=fault
    )
    period = TABLE_SECONDS if console.is_interactive else LINE_SECONDS
    with port.serving(app, stop), _display(console, pipeline, port.url) as show:
        decoder, shard, due = Decoder(pipeline), Shard(pipeline, timer=time.perf_counter), 0.0
        for offset, reading in enumerate(readings):
            if stop.is_set():
                break
            batch = decoder.decode([Record(reading, offset=offset)])
            with host.turn() as shards:
                shard.apply(batch)
                shards[0], host.status.not_ready = shard, None
                if time.monotonic() < due:
                    continue
                shard.measure()
                view = shard.view()
            show(summarise([view]))
            due = time.monotonic() + period


@contextmanager
def _display(console: Console, pipeline: Pipeline, url: str) -> Iterator[Show]:
    hint = Text(f"Open {url} to watch the charts, inject a drift and break a unit. Ctrl-C stops.")
    if not console.is_interactive:
        console.out(hint)
        yield lambda summary: console.out(_line(summary), highlight=False)
        return
    with Live(Group(hint, "Preparing the models..."), console=console, auto_refresh=False) as live:
        yield lambda summary: live.update(Group(hint, leaderboard(pipeline, summary)), refresh=True)


def _line(summary: dict[str, Any]) -> str:
    parts = [f"{summary['events']:,} events"]
    for name, task in summary["tasks"].items():
        if task["kind"] == "anomaly":
            parts.append(f"{name}: {task['open']} open")
            continue
        metric = "mae" if task["kind"] == "regression" else "roc_auc"
        if (score := task["served"]["rolling"].get(metric)) is not None:
            parts.append(f"{name}: {metric} {score:.3f} ({task['champion']})")
    return "  ".join(parts)
