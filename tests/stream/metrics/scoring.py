"""Made-up scored rows, and scoreboards filled with them."""

import msgspec
import numpy as np

from headrace.stream.columns import floats, objects
from headrace.stream.metrics.scoreboard import Scoreboard, ScoreboardView
from headrace.stream.metrics.scores import Scores
from headrace.stream.pipeline.schema import Limits
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.tasks.objective import DECISION, INTERVAL, LABEL, SERVED

MODELS = ["good", "poor"]


def regression_rows(count, seed=0, offset=20.0):
    """`good` is served, with an interval. `poor` abstains from every seventh row."""
    random = np.random.default_rng(seed)
    labels = offset + random.normal(0, 3, count)
    good, poor = (labels + random.normal(0, noise, count) for noise in (1, 2))
    columns = zip(labels.tolist(), good.tolist(), poor.tolist(), strict=True)
    return [
        (f"key-{n % 5}", 60.0 * n, y, a, (a - 1.5, a + 1.5), [a, b if n % 7 else None])
        for n, (y, a, b) in enumerate(columns)
    ]


def classification_rows(count, classes, seed=0):
    """`good` is served. `poor` votes in tenths, so it ties, and abstains from every seventh row."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.ones(classes), count)
    labels = random.multinomial(1, shares).argmax(axis=1).tolist()
    votes = (random.multinomial(10, shares) / 10).tolist()
    return [
        (f"key-{n % 5}", 60.0 * n, y, int(np.argmax(a)), a, [a, b if n % 7 else None])
        for n, (y, a, b) in enumerate(zip(labels, shares.tolist(), votes, strict=True))
    ]


def extend(board, rows, models, classes=(), positive=None):
    """Rows of key, time, label, decision, interval or probabilities, and each model's opinion."""
    board.name_classes(classes, positive)
    spec = TaskSpec(kind=board.kind, target="y", **{"classes": list(classes)} if classes else {})
    objective = spec.objective("y", spec, Limits())

    def table(values, width):
        padded = [
            np.r_[each, [0] * width][:width] if each is not None else [np.nan] * width
            for each in values
        ]
        return np.array(padded, float)

    if rows:
        keys, times, labels, decisions, details, said = zip(*rows, strict=True)
        outcomes = {LABEL: floats(labels), DECISION: floats(decisions)}
        outcomes |= (
            {SERVED: table(details, len(classes))} if classes else {INTERVAL: table(details, 2)}
        )
        outcomes |= {
            n: table([each[m] for each in said], objective.width) for m, n in enumerate(models)
        }
        board.extend(objects(keys), floats(times), objective.measure(outcomes, board.models[1:]))


def filled(rows, classes=(), positive=None, window=200, models=MODELS):
    board = Scoreboard("classification" if classes else "regression", window, models)
    for start in range(0, max(len(rows), 1), 256):
        extend(board, rows[start : start + 256], models, classes, positive)
    return board


def scores(*boards):
    """By way of bytes, as views travel."""
    blobs = [msgspec.msgpack.encode(board.view(detail=True)) for board in boards]
    return Scores([msgspec.msgpack.decode(blob, type=ScoreboardView) for blob in blobs])


def opinions(rows, model):
    """The labels that a model was scored on, and what it said."""
    pairs = [(row[2], row[5][MODELS.index(model)]) for row in rows]
    return [
        np.array(column) for column in zip(*(p for p in pairs if p[1] is not None), strict=True)
    ]
