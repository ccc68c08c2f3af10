"""Explanations of the task `y`, as every interface asks for them."""

import pytest

from headrace.stream.explain import shards
from tests.shards import decoded, records


def learned(shard, model=None):
    return shards.explanation(shard, "y", model)


def explained(shard, event):
    batch = decoded(shard, records([event]))
    return shards.preview(shard, batch, shard.predict(batch)[0], explain=True)


def parts(shard, event):
    """By feature, largest first. They must add up."""
    found = explained(shard, event).explanations["y"]
    total = found.base + sum(each.contribution for each in found.features)
    assert total == pytest.approx(found.prediction)
    return {each.feature: each for each in found.features}
