"""AdaBoost with decision trees: the toolbox's ``adaBoostTrain`` and ``binaryTreeTrain``."""

import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msped_core.errors import InputError
from msped_core.kernels import kernel
from msped_core.progress import track
from msped_core.settings import build, check_range
from piotr_port.binning import Samples, StoredBins
from piotr_port.checkerboards import Filtered
from piotr_port.filtered_bins import FilteredBins
from piotr_port.forest import MAX_DEPTH, MAX_TREES, Forest
from piotr_port.splits import best_splits

MAX_STORED_BYTES = 4 * 10**9  # Filtered features that would take more are made on demand.
_PURE = 1e-3  # A node in which one class has less than this share of the weight is a leaf.
_MAX_VALUE, _MAX_ALPHA = 4.0, 5.0
_NO_LOSS = 1e-40
_PASSES_BETWEEN_SORTS = 16

_log = logging.getLogger("msped.training")


@dataclass(frozen=True)
class Boosting:
    """How trees are grown. The names are the toolbox's.

    max_depth, min_weight:
        A node is a leaf at this depth, or if it has less than this share of the weight.
    frac_ftrs:
        The share of the features that each node draws to choose from.
    discrete:
        Discrete AdaBoost gives the leaves of a tree one value with two signs. Real AdaBoost gives
        each leaf half its log-odds.
    casc_cal:
        Added to every tree at the end, so that a soft cascade rejects fewer persons.
    """

    max_depth: int = 2
    min_weight: float = 0.01
    frac_ftrs: float = 1
    discrete: bool = True
    casc_cal: float = 0

    def __post_init__(self) -> None:
        check_range(
            self, max_depth=(1, MAX_DEPTH), min_weight=(0, 1), frac_ftrs=(0, 1), casc_cal=(-4, 4)
        )

    def train(
        self,
        negatives: Samples,
        positives: Samples,
        n_weak: int,
        random: np.random.Generator,
        prior: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Forest:
        """Grow up to `n_weak` trees; see `train_forest`."""
        counts = _checked_counts(negatives, positives, n_weak)
        scores = _starting_scores(prior, counts)
        bins = _bins(negatives, positives)
        signs = np.repeat([-1.0, 1.0], counts)
        shares = signs / np.repeat(counts, counts) / 2  # Each class starts with half the weight.
        sort_every = math.ceil(_PASSES_BETWEEN_SORTS / max(self.frac_ftrs * self.max_depth, 1e-3))

        trees: list[_Tree] = []
        for index in track(range(n_weak), "Boosting"):
            weights = shares * np.exp(-signs * scores)
            if (loss := np.abs(weights).sum()) < _NO_LOSS and trees:
                break
            if index % sort_every == sort_every // 4 and isinstance(bins, StoredBins):
                # With the heavy samples side by side, a search reads only a part of each row.
                order = np.argsort(-np.abs(weights), kind="stable")
                bins.reorder(order)
                signs, shares, scores, weights = (
                    a[order] for a in (signs, shares, scores, weights)
                )
            tree = _Tree(bins, weights / loss, self, random)
            if self.discrete and not tree.make_discrete():
                break
            tree.add_to(scores)
            trees.append(tree)
        if not trees:
            raise InputError("No feature tells the positives from the negatives. Check the labels.")
        if len(trees) < n_weak:
            _log.info("Boosting had nothing left to learn after %d trees.", len(trees))
        return _forest(trees, bins.n_features).calibrated(self.casc_cal)


def train_forest(
    negatives: Samples,
    positives: Samples,
    n_weak: int = 128,
    *,
    prior: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
    **settings: Any,
) -> Forest:
    """Boost `n_weak` trees on N x F features. The `settings` are those of `Boosting`.

    Each feature is cut into 256 even bins, and a split is the first with the least weighted error.
    `prior` holds the scores that the negatives and the positives start from, such as
    `half_log_odds` of another detector; add the same to the result of `Forest.apply`.
    There are fewer trees if the loss falls below 1e-40, or if a tree is no better than chance.
    """
    parts = [
        x if hasattr(x, "shape") else np.asarray(x, np.float32) for x in (negatives, positives)
    ]
    boosting = build(Boosting, settings, "boosting setting")
    return boosting.train(parts[0], parts[1], n_weak, np.random.default_rng(seed), prior)


def half_log_odds(probabilities: ArrayLike) -> np.ndarray:
    """Probabilities as scores of boosting. As in RPN+BF, they are first kept 1e-4 from 0 and 1."""
    clipped = np.clip(np.asarray(probabilities, np.float64), 1e-4, 1 - 1e-4)
    return np.log(clipped / (1 - clipped)) / 2


@dataclass
class _Node:
    members: np.ndarray
    negative: float
    positive: float
    value: float = 0
    fid: int = 0
    threshold: float = 0
    child: int = 0

    def __post_init__(self) -> None:
        odds = max(self.positive, 1e-300) / max(self.negative, 1e-300)
        self.value = min(max(math.log(odds) / 2, -_MAX_VALUE), _MAX_VALUE)

    def may_split(self, min_weight: float) -> bool:
        weight = self.negative + self.positive
        return weight >= min_weight and min(self.negative, self.positive) >= _PURE * weight


class _Tree:
    """One tree, grown level by level on signed `weights` whose sizes sum to 1."""

    def __init__(
        self,
        bins: StoredBins | FilteredBins,
        weights: np.ndarray,
        rules: Boosting,
        random: np.random.Generator,
    ) -> None:
        everyone, balance = np.arange(bins.n_samples, dtype=np.uint32), weights.sum()
        self.nodes = level = [_Node(everyone, (1 - balance) / 2, (1 + balance) / 2)]
        for _ in range(rules.max_depth):
            parents = [node for node in level if node.may_split(rules.min_weight)]
            if not parents:
                break
            candidates = [_draw(bins.n_features, rules.frac_ftrs, random) for _ in parents]
            splits = best_splits(bins, weights, [node.members for node in parents], candidates)
            level = []
            for node, split in zip(parents, splits, strict=True):
                if split:
                    *sides, sums = _divide(
                        node.members, bins.row(split.fid), split.last_bin, weights
                    )
                    node.fid, node.threshold = split.fid, bins.threshold(split.fid, split.last_bin)
                    node.child = len(self.nodes) + len(level) + 1
                    level += [
                        _Node(side, *own) for side, own in zip(sides, sums.tolist(), strict=True)
                    ]
            self.nodes = self.nodes + level

    def make_discrete(self) -> bool:
        """Give each node the value alpha or -alpha. Returns whether the tree beats chance."""
        error = sum(min(node.negative, node.positive) for node in self.nodes if not node.child)
        alpha = min(math.log((1 - error) / max(error, 1e-300)) / 2, _MAX_ALPHA)
        for node in self.nodes:
            node.value = alpha if node.value > 0 else -alpha
        return alpha > 1e-12

    def add_to(self, scores: np.ndarray) -> None:
        """Add each sample's leaf to its score, and forget the samples."""
        for node in self.nodes:
            if not node.child:
                _add(scores, node.members, node.value)
            del node.members


def _bins(negatives: Samples, positives: Samples) -> StoredBins | FilteredBins:
    is_large = (negatives.shape[0] + positives.shape[0]) * negatives.shape[1] > MAX_STORED_BYTES
    if is_large and isinstance(negatives, Filtered) and isinstance(positives, Filtered):
        return FilteredBins([negatives, positives])
    return StoredBins([negatives, positives])


def _draw(n_features: int, share: float, random: np.random.Generator) -> np.ndarray:
    if share == 1:
        return np.arange(n_features)
    return np.sort(random.choice(n_features, max(int(n_features * share), 1), False, shuffle=False))


@kernel
def _divide(
    members: np.ndarray, bins: np.ndarray, last_bin: int, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The samples of the left and the right child, and their negative and positive weights."""
    left, right, sums = np.empty_like(members), np.empty_like(members), np.zeros((2, 2))
    n_left = n_right = 0
    for sample in members:
        side = int(bins[sample] > last_bin)
        left[n_left] = right[n_right] = sample
        n_left, n_right = n_left + 1 - side, n_right + side
        sums[side, np.int64(weights[sample] > 0)] += abs(weights[sample])
    return left[:n_left], right[:n_right], sums


@kernel
def _add(scores: np.ndarray, members: np.ndarray, value: float) -> None:
    for sample in members:
        scores[sample] += value


def _forest(trees: list[_Tree], length: int) -> Forest:
    table = np.zeros((4, max(len(tree.nodes) for tree in trees), len(trees)))
    for k, tree in enumerate(trees):
        rows = [(node.fid, node.threshold, node.child, node.value) for node in tree.nodes]
        table[:, : len(rows), k] = np.transpose(rows)
    (fids, child), (thrs, hs) = table[::2].astype(np.uint32), table[1::2].astype(np.float32)
    return Forest(fids, thrs, child, hs, length)


def _checked_counts(negatives: Samples, positives: Samples, n_weak: int) -> list[int]:
    if not 1 <= n_weak <= MAX_TREES:
        raise InputError(f"n_weak must be from 1 to {MAX_TREES:,}, not {n_weak}.")
    for name, part in (("negatives", negatives), ("positives", positives)):
        if part.shape[:1] == (0,):
            raise InputError(f"Boosting needs both classes, but there are no {name}.")
        if len(part.shape) != 2 or part.shape[1] == 0:
            raise InputError(f"The {name} must have shape (N, F), not {part.shape}.")
    if negatives.shape[1] != positives.shape[1]:
        raise InputError(
            f"The negatives have {negatives.shape[1]} features and the positives "
            f"{positives.shape[1]}. Both need the same."
        )
    return [negatives.shape[0], positives.shape[0]]


def _starting_scores(prior: tuple[ArrayLike, ArrayLike] | None, counts: list[int]) -> np.ndarray:
    if prior is None:
        return np.zeros(sum(counts))
    parts = [np.asarray(part, np.float64) for part in prior]
    if [part.shape for part in parts] != [(count,) for count in counts]:
        raise InputError(
            f"The prior needs {counts[0]} and {counts[1]} scores: one for each sample."
        )
    if not (np.abs(scores := np.concatenate(parts)) <= 50).all():
        raise InputError("A prior score must be a number from -50 to 50.")
    return scores
