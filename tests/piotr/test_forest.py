import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msped_core import InputError
from piotr_port import Forest


def _random_forest(random, n_nodes=15, n_trees=12):
    child = np.zeros((n_nodes, n_trees), np.uint32)
    for tree in child.T:
        used = 1
        for node in range(n_nodes):
            if node < used <= n_nodes - 2 and random.random() < 0.7:
                tree[node], used = used + 1, used + 2
    thrs, hs = random.integers(-3, 4, (2, *child.shape)).astype(np.float32)
    return Forest(random.integers(0, 6, child.shape), thrs, child, hs)


def _running_sums(forest, sample):
    leaves = []
    for tree in range(forest.n_trees):
        node = 0
        while forest.child[node, tree]:
            goes_left = sample[forest.fids[node, tree]] < forest.thrs[node, tree]
            node = int(forest.child[node, tree]) - int(goes_left)
        leaves.append(forest.hs[node, tree])
    return np.cumsum(leaves)


@given(st.integers(0, 1000))
def test_the_cascade_agrees_with_walking_each_tree(seed):
    random = np.random.default_rng(seed)
    forest = _random_forest(random)
    samples = random.integers(-3, 4, (20, 6)).astype(np.float32)  # Ties are common, and go right.
    sums = np.array([_running_sums(forest, sample) for sample in samples])
    assert np.array_equal(forest.apply(samples), sums[:, -1])

    starts, scores = forest.cascade(samples.ravel(), np.arange(20) * 6, np.arange(6), -3)
    survives = (sums > -3).all(axis=1)
    assert np.array_equal(starts // 6, np.flatnonzero(survives))
    assert np.array_equal(scores, sums[survives, -1])


@pytest.mark.parametrize("child", [1, 3, 99])
def test_a_child_out_of_range_is_refused(child):
    zeros = np.zeros((3, 1), int)
    with pytest.raises(InputError, match="out of range"):
        Forest(zeros, zeros, np.array([[child], [0], [0]]), zeros)


def test_too_few_features_are_refused():
    with pytest.raises(InputError, match="reads 6 features, but a sample has 4"):
        _random_forest(np.random.default_rng(0)).apply(np.zeros((1, 4)))
