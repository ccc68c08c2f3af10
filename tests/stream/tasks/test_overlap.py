import numpy as np
import pytest

from headrace.stream.tasks.overlap import Blocks
from headrace.stream.tasks.ranking import Ranking
from tests.shards import apply, records, shard


def forecast(values, hours):
    task, models = {"horizon": f"{hours}h"}, {"m": {"type": "ridge", "solver": "exact"}}
    model = shard(models, task=task, features={"y": "number"}, input={"time": "time"})
    apply(model, records({"time": 1.7e9 + 3600 * i, "y": y} for i, y in enumerate(values.tolist())))
    return model.tasks["y"].selector


def test_the_overlapping_errors_of_a_steady_walk_are_no_drift():
    selector = forecast(np.random.default_rng(0).normal(size=5000).cumsum(), 100)
    assert selector.overlap.span == pytest.approx(100, rel=0.3)
    assert selector.drifts == 0


def test_late_errors_that_are_independent_count_in_full():
    assert forecast(np.random.default_rng(0).normal(size=2500), 100).overlap.span == 1


def test_a_true_drift_is_found_in_overlapping_errors():
    steps = np.random.default_rng(0).normal(size=4000) * np.repeat([1, 5], [3000, 1000])
    [mark] = [mark for mark in forecast(steps.cumsum(), 12).marks if mark[0] == "drift"][:1]
    assert 3000 < mark[3] < 3600


def test_blocks_run_on_across_reviews():
    blocks, values = Blocks(), np.arange(20.0)
    means = np.concatenate([blocks.means(part, 6) for part in np.array_split(values, 7)])
    assert means.tolist() == values[:18].reshape(3, 6).mean(axis=1).tolist()


@pytest.mark.parametrize(("lead", "span", "first"), [(0.01, 1, 0), (0.01, 50, 1), (0.2, 50, 0)])
def test_where_errors_overlap_a_champion_needs_a_clear_lead_over_the_blend(lead, span, first):
    ranking, noise = Ranking(["m", "blend"], 1000, 0), np.tile([-1, 1], 500)
    ranking.add(np.column_stack([np.full(1000, 2), 2 + lead + noise]), span)
    assert ranking.order(0, span)[0] == first
