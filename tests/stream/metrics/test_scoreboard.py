import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.stream.metrics.scoreboard import TRACE, Scoreboard
from tests.stream.metrics.scoring import (
    MODELS,
    classification_rows,
    extend,
    filled,
    regression_rows,
    scores,
)

CLASSES = ["a", "b", "c"]
STREAMS = {
    "regression": regression_rows(700, offset=3),
    # The third class turns up late.
    "classification": classification_rows(400, 2) + classification_rows(300, 3),
}


def feed(board, start, end):
    classes = CLASSES[: 2 if end <= 400 else 3] if board.kind == "classification" else []
    extend(board, STREAMS[board.kind][start:end], MODELS, classes, 1 if len(classes) == 2 else None)


def reloaded(board, window=200, models=MODELS):
    fresh = Scoreboard(board.kind, window, models)
    fresh.resume(pickle.loads(pickle.dumps(board.state())))
    return fresh


def bits(state):
    if isinstance(state, dict):
        return {name: bits(part) for name, part in state.items()}
    return (state.dtype, state.shape, state.tobytes()) if isinstance(state, np.ndarray) else state


@pytest.mark.parametrize("kind", STREAMS)
@settings(max_examples=25)
@given(cuts=st.lists(st.integers(0, 700), max_size=12), restarts=st.booleans())
def test_the_state_has_the_same_bits_however_the_rows_are_cut(kind, cuts, restarts):
    whole, cut = Scoreboard(kind, 200, MODELS), Scoreboard(kind, 200, MODELS)
    feed(whole, 0, 700)
    for start, end in pairwise([0, *sorted(cuts), 700]):
        feed(cut, start, end)
        cut = reloaded(cut) if restarts else cut
    assert bits(cut.state()) == bits(whole.state())


@pytest.mark.parametrize("kind", STREAMS)
def test_one_row_at_a_time_gives_the_same_bits_too(kind):
    whole, single = Scoreboard(kind, 200, MODELS), Scoreboard(kind, 200, MODELS)
    feed(whole, 0, 700)
    for start in range(700):
        feed(single, start, start + 1)
    assert bits(single.state()) == bits(whole.state())


@pytest.mark.parametrize("kind", STREAMS)
def test_restoring_keeps_known_models_and_starts_the_others_cold(kind):
    board = Scoreboard(kind, 200, MODELS)
    feed(board, 0, 700)
    before = scores(board)
    after = scores(reloaded(board, models=["new", "poor"]))
    for span in ("overall", "rolling"):
        old, new = getattr(before, span), getattr(after, span)
        assert [new[m].metrics() for m in ("served", "poor")] == [
            old[m].metrics() for m in ("served", "poor")
        ]
        assert new["new"].n == 0
    assert after.timeline().losses["poor"] == before.timeline().losses["poor"]


@pytest.mark.parametrize(("window", "kept"), [(50, 50), (500, 200)])
def test_restoring_into_another_window_keeps_the_newest_rows(window, kept):
    rows = STREAMS["regression"]
    result = scores(reloaded(filled(rows), window)).rolling["served"].metrics()
    assert result["mae"] == pytest.approx(np.mean([abs(r[2] - r[3]) for r in rows[-kept:]]))


def test_opinions_follow_the_names_given_and_extra_ones_are_ignored():
    board = Scoreboard("regression", 10, ["a", "b", "c"])
    extend(board, [("k", None, 0.0, 1.0, None, [3.0, 1.0, 9.0])], ["c", "a"])
    errors = {name: parts.metrics()["mae"] for name, parts in scores(board).overall.items()}
    assert errors == {"served": 1, "a": 1, "b": None, "c": 3}


def test_the_trace_holds_the_last_rows():
    rows = regression_rows(TRACE + 300)
    trace = scores(filled(rows)).traced()
    columns = [trace[name] for name in ("keys", "times", "labels", "predictions")]
    traced = zip(*columns, *trace["intervals"], strict=True)
    assert list(traced) == [(*row[:4], *row[4]) for row in rows[-TRACE:]]


def test_the_trace_skips_abstentions_and_numbers_classes_as_the_merged_scores_do():
    rows = [("k", None, 1, None, None, [None, None]), ("j", 5.0, 0, 1, [0.0, 1.0], [None, None])]
    result = scores(filled(rows, [True, False], 0), filled(rows, [False, True], 1))
    trace = result.traced()
    assert trace["keys"].tolist() == ["j", "j"]
    assert [result.classes[c] for c in trace["labels"]] == ["true", "false"]
    assert [result.classes[c] for c in trace["predictions"]] == ["false", "true"]


def test_the_state_does_not_grow_with_the_stream():
    rows = regression_rows(TRACE)
    short, long = (len(pickle.dumps(filled(rows * times).state())) for times in (1, 10))
    assert long == pytest.approx(short, rel=0.001)
