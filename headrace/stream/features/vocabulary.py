"""Bounds for river's transformers that remember each word or value that they meet."""

import heapq
from itertools import islice
from typing import Any

from river.feature_extraction import TFIDF, Agg, TargetAgg

# To forget a word that has been in fewer texts hardly changes its weight.
RARE = 5


def trim(transformer: Any, x: dict[str, Any], limit: int) -> bool:
    """Keep a transformer that has just read `x` to the limit. Says whether that lost anything."""
    if isinstance(transformer, TFIDF) and len(counts := transformer.dfs) > limit:
        # A tenth leaves at once, since leaving takes a search. river counts in no fixed order.
        excess = len(counts) - limit + limit // 10
        rarest = heapq.nsmallest(excess, counts, key=lambda word: (counts[word], str(word)))
        return bool(max(map(counts.pop, rarest)) >= RARE)
    if isinstance(transformer, Agg | TargetAgg) and transformer.by:
        # river has no public way to forget a group.
        groups, own = transformer._groups, tuple(x[name] for name in transformer.by)  # noqa: SLF001
        groups[own] = groups.pop(own)
        idlest = (
            list(islice(groups, len(groups) - limit + limit // 100)) if len(groups) > limit else []
        )
        for group in idlest:
            del groups[group]
        return bool(idlest)
    return False
