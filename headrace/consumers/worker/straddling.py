"""Keys and ids that lie in several shards, none of which can see that."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from headrace.stream.events.decoder import Row
from headrace.stream.ownership import shard_of
from headrace.stream.pipeline.pipeline import Pipeline

NAMED = 5


def split_keys(pipeline: Pipeline, rows: Sequence[Row], shards: int) -> list[str]:
    events = [row for row in rows if row.role in ("events", "reading")]
    keys = _in_several(((row.key or "", row) for row in events), shards)
    # Events that have no key are one series only if something looks back along it.
    if not (pipeline.input.pivot or pipeline.input.fill) and not any(
        task.horizon or task.history.model_fields_set for task in pipeline.tasks.values()
    ):
        keys.discard("")
    if keys == {""} and not pipeline.input.key:
        return [
            "with no input.key the records are one series, and it is split over several "
            "shards; set input.key, or run `headrace state reshard --shards 1`"
        ]
    return [
        "some keys have their events in several shards, each of which sees only part of their "
        "history; send each key to one partition, with the key as its Kafka key, or run "
        f"`headrace state reshard --shards 1`. Among them: {_named(keys)}"
    ] * bool(keys)


def shared_ids(rows: Sequence[Row], shards: int) -> list[str]:
    """Labels come long after their events, so the two samples need not have the same ids."""
    events = [row for row in rows if row.role == "events"]
    keyless = any(row.role == "labels" and row.key in (None, "", row.id) for row in rows)
    keys = defaultdict(set)
    for row in events:
        keys[row.id].add(row.key)
    ids = _in_several(((row.id, row) for row in events if len(keys[row.id]) > 1), shards)
    return [
        "some labels have no key, and different keys use the same ids, so several shards learn "
        "one label; give each label its event's key, or run `headrace state reshard --shards 1`. "
        f"Among the ids: {_named(ids)}"
    ] * bool(keyless and ids)


def _in_several(named: Iterable[tuple[str, Row]], shards: int) -> set[str]:
    found = defaultdict(set)
    for name, row in named:
        found[name].add(shard_of(row.record.partition, shards))
    return {name for name, its in found.items() if len(its) > 1}


def _named(names: set[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:NAMED]))
