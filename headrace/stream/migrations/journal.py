"""Journal entries and manifests, as decoded JSON, in today's shape. `format` stays as written.

In format 1 a shard read only the partition of its own number, so neither names one. Data that is
not what its format says raises `LookupError`, `TypeError` or `ValueError`.
"""

import re
from typing import Any


def entry(data: dict[str, Any], shard: int) -> dict[str, Any]:
    """Format 1's order has each record's input by its first letter, with a count for a run."""
    if data["format"] > 1:
        return data
    if not re.fullmatch(r"(?:[elc]\d{0,7})*", data["order"]):
        raise ValueError("the order is not letters and counts")
    stretches = [[name, topic, shard, start, end] for name, topic, start, end in data["stretches"]]
    indexes = {name[0]: index for index, (name, *_) in enumerate(data["stretches"])}
    runs = re.findall(r"(\D)(\d*)", data["order"])
    order = [[indexes[letter], int(count or 1)] for letter, count in runs]
    return data | {"stretches": stretches, "order": order}


def manifest(data: dict[str, Any], shard: int) -> dict[str, Any]:
    """Format 1 has positions by topic, and calls the count of shards `partitions`."""
    if data["format"] > 1:
        return data
    positions = [[topic, shard, offset] for topic, offset in dict(data["positions"]).items()]
    kept = {key: data[key] for key in ("format", "generations")}
    return kept | {"shards": data["partitions"], "positions": positions}
