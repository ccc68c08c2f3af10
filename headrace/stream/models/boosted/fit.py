"""Gradient boosting of scikit-learn's extremely randomised trees."""

from collections.abc import Callable

import numpy as np
from numba import njit
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from headrace.stream.columns import Array, Floats
from headrace.stream.models.boosted.forest import Forest, leaves_of
from headrace.stream.models.boosted.linear import fit_start
from headrace.stream.models.boosted.loss import Loss

BINS = 255
# A tree's splits are chosen on at most this many rows and columns. Its values come from all rows.
ROWS, COLUMNS = 3000, 20
SMALLEST_LEAF = 5


def fit(
    x: Array, y: Floats, *, categories: int, width: int, huber: float, trees: int, leaves: int,
    seed: int, grown: Callable[[], None],
) -> Forest:  # fmt: skip
    """A forest for these rows. A classification has a `huber` of 0. Calls `grown` for each tree."""
    loss = Loss(y, width, huber)
    start = fit_start(x, categories, loss)
    wide = start.extend(x)
    edges, ranks = _ranked(wide)
    shape = trees, 2 * leaves - 1
    nodes, thresholds = np.zeros((*shape, 3), np.int32), np.zeros(shape)
    values, counts = np.zeros((*shape, width)), np.zeros(shape)
    random = np.random.RandomState(seed)
    order, size = random.permutation(len(y)), min(len(y) // 2 + 1, ROWS)
    grower = ExtraTreeRegressor(
        max_leaf_nodes=leaves,
        min_samples_leaf=SMALLEST_LEAF,
        max_features=min(round(0.7 * wide.shape[1]), COLUMNS),
        random_state=random,
    )
    # The steps of all the trees add up to the same, so fewer trees are coarser and no weaker.
    total, penalty = (16.0, 3.0) if huber else (8.0, 10.0)
    rate = min(total / trees, 0.3)
    for n in range(trees):
        sample = _sample(
            order, random.random_sample(size), ranks, loss.gradients, loss.usual or 1.0
        )
        with config_context(skip_parameter_validation=True):
            tree = grower.fit(*sample, check_input=False).tree_
        used = slice(tree.node_count)
        nodes[n, used] = np.column_stack([tree.feature, tree.children_left, tree.children_right])
        thresholds[n, used] = edges[tree.feature.clip(0), tree.threshold.clip(0).astype(int)]
        _add(
            wide, nodes, thresholds, n, rate, penalty, loss.gradients, loss.curvatures,
            loss.scores, values[n], counts[n],
        )  # fmt: skip
        loss.update()
        grown()
    # A leaf that is seldom reached has less to go by, and so takes longer steps.
    rates = (len(y) / leaves / (counts + SMALLEST_LEAF)) ** 0.6 / trees
    return Forest(start, nodes, thresholds, values, rates, loss.reach, np.ones(1), np.zeros(1))


def _ranked(x: Floats) -> tuple[Floats, Array]:
    """Each column's quantiles, and how many of them lie below each value.

    A random split of ranks is as good for a column with a long tail as for any other.
    """
    edges, ranks = np.zeros((x.shape[1], BINS + 1)), np.empty(x.shape, np.float32)
    for j, column in enumerate(np.sort(x.T)):
        own = np.unique(column[np.linspace(0, len(x) - 1, BINS).astype(int)])
        edges[j, : len(own)], ranks[:, j] = own, np.searchsorted(own, x[:, j])
    return edges, ranks


@njit(cache=True, nogil=True)
def _sample(
    order: Array, draws: Floats, ranks: Array, gradients: Floats, unit: float
) -> tuple[Array, Floats]:
    """A row for each draw, none twice. To scikit-learn, gradients in tiny units are all alike."""
    for i, draw in enumerate(draws):
        j = i + int(draw * (len(order) - i))
        order[i], order[j] = order[j], order[i]
    rows = order[: len(draws)]
    # The gradients of two classes mirror each other.
    return ranks[rows], gradients[rows, int(gradients.shape[1] == 2) :] / unit


@njit(cache=True, nogil=True)
def _add(
    x: Floats, nodes: Array, thresholds: Floats, tree: int, rate: float, penalty: float,
    gradients: Floats, curvatures: Floats, scores: Floats, values: Floats, counts: Floats,
) -> None:  # fmt: skip
    """Give each leaf of a tree Newton's step as its value, and add the tree to the scores."""
    leaves = leaves_of(nodes[tree : tree + 1], thresholds[tree : tree + 1], x)[0]
    totals = np.full(values.shape, penalty)
    for row, node in enumerate(leaves):
        counts[node] += 1
        for k in range(values.shape[1]):
            values[node, k] += gradients[row, k]
            totals[node, k] += curvatures[row, k]
    values *= rate / totals
    for row in range(len(x)):
        for k in range(values.shape[1]):
            scores[row, k] += values[leaves[row], k]
