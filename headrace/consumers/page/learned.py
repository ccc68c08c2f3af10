"""What models have learned, cut to a size that the page and the report can hold."""

from collections.abc import Sequence
from typing import Any

from headrace.stream.explain.shards import explanation, most_informed
from headrace.stream.explain.views import Effects
from headrace.stream.shard import Shard
from headrace.stream.view import Explanation, ShardView

FEATURES, ROWS = 30, 200


def learned(shards: Sequence[Shard], task: str) -> dict[str, Any]:
    """A card for the champion, and for each other model but the baselines, from one shard."""
    shard = most_informed(shards)
    spec, champion = shard.pipeline.tasks[task], shard.tasks[task].selector.champion
    others = [name for name in spec.contenders if name not in (champion, *spec.baselines)]
    cards = [
        {"model": model, "served": model == champion, **_shortened(each)}
        for model in (champion, *others)
        if (each := explanation(shard, task, model)).effects
    ]
    return {"partition": shard.partition, "learned": cards}


def served_effects(views: Sequence[ShardView], task: str) -> dict[str, Any] | None:
    """Those of the busiest shard that has any."""
    busiest_first = sorted(views, key=lambda view: -view.events)
    return _largest(next(filter(None, (v.tasks[task].effects for v in busiest_first)), None))


def _largest(effects: Effects | None) -> dict[str, Any] | None:
    """Features as pairs: JavaScript reorders an object's keys when they look like numbers."""
    if effects is None:
        return None
    return {
        "model": effects.model,
        "events": effects.events,
        "features": [*effects.features.items()][:FEATURES],
        "total": sum(effects.features.values()),
        "omitted": max(len(effects.features) - FEATURES, 0),
    }


def _shortened(explained: Explanation) -> dict[str, Any]:
    """The first rules and levels and the largest weights, with a count of what was left out."""
    largest = set(sorted(explained.weights, key=lambda name: -abs(explained.weights[name]))[:ROWS])
    rules, levels = explained.rules, [*explained.levels.items()]
    return {
        "note": explained.note,
        "effects": _largest(explained.effects),
        "rules": rules[:ROWS],
        "weights": [each for each in explained.weights.items() if each[0] in largest],
        "levels": levels[:ROWS],
        "omitted": len(rules[ROWS:]) + len(levels[ROWS:]) + len(explained.weights) - len(largest),
    }
