from itertools import pairwise

import numpy as np
import pytest

from tests.stream.metrics.scoring import classification_rows, filled, regression_rows, scores

ROWS = regression_rows(15_010)


def assert_each_point_is_the_mae_since_the_last(timeline, rows, first=0):
    spans = list(pairwise([first, *timeline.labels]))
    assert timeline.times == [rows[end - 1][1] for _, end in spans]
    assert timeline.losses["good"] == pytest.approx(
        [np.mean([abs(row[2] - row[3]) for row in rows[start:end]]) for start, end in spans]
    )


def test_the_whole_stream_fits_a_bounded_timeline():
    timeline = scores(filled(ROWS)).timeline()
    assert 128 < len(timeline.labels) <= 256
    assert timeline.labels[-1] == len(ROWS)
    assert_each_point_is_the_mae_since_the_last(timeline, ROWS)


def test_the_recent_timeline_stays_fine_and_drops_the_start():
    timeline = scores(filled(ROWS)).timeline(recent=True)
    assert timeline.labels[0] > 50
    assert timeline.labels[-3:] == [14_950, 15_000, 15_010]
    assert_each_point_is_the_mae_since_the_last(timeline, ROWS, timeline.labels[0] - 50)


def test_shards_merge_in_order_of_time():
    rows = ROWS[:2000]
    timeline = scores(filled(rows[1::2]), filled([]), filled(rows[::2])).timeline()
    assert_each_point_is_the_mae_since_the_last(timeline, rows)


def test_classification_shows_the_error_rate_with_gaps_for_abstentions():
    rows = classification_rows(8, 2)
    losses = scores(filled(rows, ["a", "b"], 1)).timeline().losses
    assert losses["served"] == [row[2] != row[3] for row in rows]
    assert [n for n, loss in enumerate(losses["poor"]) if loss is None] == [0, 7]


@pytest.mark.parametrize("shift", [-1e9, np.nan])
def test_the_newest_labels_of_several_shards_come_last_whatever_their_times(shift):
    noisy = [(key, time + shift, label + 100, *rest) for key, time, label, *rest in ROWS[900:1200]]
    rows = ROWS[:900] + noisy
    timeline = scores(filled(rows[::3]), filled(rows[1::3]), filled(rows[2::3])).timeline()
    assert [loss > 50 for loss in timeline.losses["good"]] == [n > 900 for n in timeline.labels]
    assert set(timeline.times) == {None}
