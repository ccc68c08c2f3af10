from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace.consumers.host import Status
from headrace.consumers.worker.reporter import LATENCY_BOUNDS, count_latencies


@given(st.lists(st.lists(st.integers(-200, 1200) | st.integers(0, 10**6)), min_size=1))
def test_each_latency_is_counted_under_the_first_bound_that_holds_it(commits):
    status, now = Status(), 1_700_000_000
    for ages in commits:
        count_latencies(status, [1000 * now - age for age in ages], now)
    seconds = [max(0, age) / 1000 for ages in commits for age in ages]
    expected = Counter(min(b for b in LATENCY_BOUNDS if each <= b) for each in seconds)
    assert status.latencies == {bound: expected[bound] for bound in LATENCY_BOUNDS}
    assert status.latency_sum == pytest.approx(sum(seconds))
