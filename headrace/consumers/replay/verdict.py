"""Whether a replay's scores mean anything."""

from collections import Counter
from collections.abc import Sequence

from headrace.consumers.replay.shards import Shards
from headrace.stream.errors import InputError, nearest
from headrace.stream.repeats import REPEAT
from headrace.stream.view import ShardView


def failure(shards: Shards, before: Sequence[ShardView] = ()) -> InputError | None:
    """Why the input does not fit the pipeline, if so. `before` is the state that was resumed."""
    views = shards.views()
    events = sum(view.events for view in views) - sum(view.events for view in before)
    rejected = _rejected(views) - _rejected(before)
    del rejected[REPEAT]
    healths = [shard.health for shard in shards.in_order()]
    if rejected.total() > events + sum(health.assembled for health in healths) * bool(events):
        [(kind, _)] = rejected.most_common(1)
        recent = (each for view in views for each in view.recent_rejections if each.kind == kind)
        cause = next((f"offset {each.offset}: {each.reason}" for each in recent), kind)
        return InputError(
            f"most records were rejected ({rejected.total():,}, against {events:,} events "
            f"predicted), such as {cause}"
        )
    if not events and not _labels(views) - _labels(before):
        skipping = next((f": {each.skipping()}" for each in healths if each.skipped), "")
        unseen = (
            "".join(f"\n{each}" for each in healths[0].absent(0))
            if skipping and shards.pipeline.input.pivot
            else ""
        )
        return InputError(f"the input has no events{skipping}{unseen}")
    # Unlike a running shard, this knows every shard, and that no more labels will come.
    roles, seen = healths[0].roles, {name for health in healths for name in health.seen}
    others = {name for health in healths for name in (*health.others, *health.named)}
    absent = [
        f"{role} {name!r} is in no record{nearest(name, others - roles.keys())}"
        for name, role in roles.items()
        if name not in seen
    ]
    unjoined = [shard.assembly.absent() for shard in shards.in_order() if shard.events]
    absent += unjoined[0] if unjoined and all(unjoined) else []
    return InputError("\n".join(absent)) if absent else None


def _rejected(views: Sequence[ShardView]) -> Counter[str]:
    return sum((Counter(view.rejected) for view in views), Counter())


def _labels(views: Sequence[ShardView]) -> Counter[str]:
    return sum((Counter(view.labels) for view in views), Counter())
