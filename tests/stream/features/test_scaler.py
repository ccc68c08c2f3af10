import numpy as np
import pytest

from headrace.stream.features.scaler import STANDARD, Scaler


def scaled(values):
    scaler = Scaler({"x": STANDARD})
    scaler.run(values[:, None])
    return scaler


@pytest.mark.parametrize("level", [0, -1e6])
@pytest.mark.parametrize("outlier", [1e3, -1e9, 1e100])
@pytest.mark.parametrize("places", [[100, 2000], [0], [1, 2, 29]])
def test_the_view_has_the_moments_of_the_data_while_scaling_resists_outliers(
    level, outlier, places
):
    values = level + np.random.default_rng(0).normal(size=3000)
    values[places] += outlier
    scaler, restored = scaled(values), Scaler({"x": STANDARD})
    restored.restore(scaler.state())
    field = restored.view()["x"]
    assert (field.mean, field.deviation) == pytest.approx((values.mean(), values.std()))
    assert scaler.units()["x"][1] < 3


def test_a_stuck_sensor_widens_the_scale_no_more_than_its_first_reading():
    values = np.random.default_rng(0).normal(size=3000)
    values[1500:2400:3] = 65535
    scaler = scaled(values)
    assert scaler.units()["x"][1] < 1.5
    assert scaler.view()["x"].deviation == pytest.approx(values.std())


def test_the_scale_follows_values_that_move_far():
    values = np.random.default_rng(0).normal(size=3000)
    values[1500:] += 65535
    assert scaled(values).units()["x"][1] == pytest.approx(values.std(), rel=0.05)
