"""A snapshot of format 4 remembers recent events whole, and not by their fingerprints."""

from typing import Any

from headrace.stream.fingerprints import fingerprints


def fingerprint_events(state: dict[str, Any]) -> None:
    values = fingerprints(state["repeats"]["recent"])
    state["repeats"] = {
        "recent": {"values": values, "count": len(values)},
        **{name: {"values": values[:0], "count": 0} for name in ("sample", "moments")},
        **{"missed": 0, "tied": 0},
    }
