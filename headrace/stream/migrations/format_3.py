"""What a snapshot of format 3 lacks."""

import zlib
from typing import Any

from headrace.stream.features.layout import Layout
from headrace.stream.features.projection import Projection
from headrace.stream.rowlog import RowLog


def from_format_3(state: dict[str, Any], layouts: dict[str, Layout]) -> list[str]:
    """Bring a shard's state up to date, in place, and say what that loses.

    It has only a checksum of each task's columns, so a model can go on only with today's `layouts`.
    """
    state["parking"], losses = [], []
    state.setdefault("anomalies", {})
    state["health"] = {"skipped": 0, "assembled": 0, "named": {}, "sought": {}} | state["health"]
    for name, task in state["tasks"].items():
        layout = layouts.get(name) or Layout({}, [], {}, [], [])
        checksum = zlib.crc32("\n".join(layout.signature).encode())
        columns = Projection(layout, {}).state()
        task["sample"] = {}
        _waiting(task["waiting"], checksum, columns)
        for model, entry in list(task["ensemble"].items()):
            entry["status"]["suspended"] = None
            entry.get("trial", {})["succession"] = False
            entry |= {"columns": {}, "fingerprint": layout.fingerprint}
            if (read := entry["settings"].pop("features", None)) == checksum:
                entry["columns"] = {"model": columns, "challenger": columns}
            elif read is not None:
                entry["settings"]["features"] = read
                why = "its features changed along with the release; upgrade first, and then edit"
                losses += [f"tasks.{name}.models.{model}: {why}"] * (name in layouts)
    return losses


def _waiting(waiting: dict[str, Any], checksum: int, columns: dict[str, Any]) -> None:
    if waiting.pop("fingerprint") != checksum:
        unreadable = RowLog()
        unreadable.restore(waiting["features"])
        waiting["stale"] = int(unreadable.serials().max(initial=waiting["stale"]))
        waiting["features"] = RowLog().state()
    waiting["features"] = {"log": waiting["features"], "today": columns, "earlier": []}
