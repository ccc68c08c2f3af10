import numpy as np
import pytest

from headrace.stream.tasks.stacking import Stacking


def weights(errors):
    stacking = Stacking([str(n) for n in range(len(errors))])
    stacking.add(np.array(errors)[..., None], 1.0)
    return stacking.weights(1 / len(errors[0]))


def test_independent_errors_weigh_by_their_precision_and_a_worse_copy_gets_nothing():
    a, b = np.random.default_rng(0).normal(size=(2, 20_000))
    assert weights([a, 2 * b, 3 * a]) == pytest.approx([0.8, 0.2, 0], abs=0.01)


def test_a_perfect_model_has_all_the_weight_beside_absurd_and_silent_ones():
    noise = np.random.default_rng(0).normal(size=100)
    assert weights([1e119 * noise, 0 * noise, noise * np.nan]) == pytest.approx([0, 1, 0])
