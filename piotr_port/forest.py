"""Boosted decision trees, evaluated as a soft cascade."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy import uint64 as u64

from msped_core.errors import InputError
from msped_core.kernels import kernel
from piotr_port.checkerboards import Taps, feature

MAX_TREES, MAX_DEPTH = 100_000, 64
_MAX_VALUE = 1e30  # So that no sum overflows.
_BLOCK = 2**14  # Samples that walk together. Their values stay in the cache from tree to tree.
ARRAYS = ("fids", "thrs", "child", "hs")
_NODE = np.dtype([("fid", "u4"), ("thr", "f4"), ("right", "u4"), ("h", "f4")], align=True)


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees in the toolbox's layout: four arrays of shape nodes x trees, with the root first.

    A sample goes left if feature `fids` is below `thrs`, and right otherwise. `child` is the
    1-based number of the left child, the right one is next, and 0 marks a leaf. A sample's score
    is the float32 sum of `hs` over its leaves. `length` is the number of features that it was
    trained on, if that is known.
    """

    fids: np.ndarray
    thrs: np.ndarray
    child: np.ndarray
    hs: np.ndarray
    length: int | None = None

    def __post_init__(self) -> None:
        for name in ARRAYS:  # The kernel trusts what is checked here, so it must not change.
            array = np.array(getattr(self, name))
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        shapes = [getattr(self, name).shape for name in ARRAYS]
        if len(set(shapes)) > 1 or self.fids.ndim != 2 or self.fids.size == 0:
            raise InputError(f"A forest's arrays must all be nodes x trees, not {shapes}.")
        if self.n_trees > MAX_TREES:
            raise InputError(f"A forest may have {MAX_TREES:,} trees, not {self.n_trees:,}.")
        if self.fids.dtype.kind not in "iu" or self.child.dtype.kind not in "iu":
            raise InputError("A forest's fids and child must be integers.")
        if self.thrs.dtype.kind not in "iuf" or self.hs.dtype.kind not in "iuf":
            raise InputError("A forest's thrs and hs must be real numbers.")
        own_number = np.arange(1, len(self.child) + 1)[:, None]
        follows = (self.child > own_number) & (self.child < len(self.child))
        if (
            not (follows | (self.child == 0)).all()
            or not 0 <= self.fids.min() <= self.fids.max() < 2**32
        ):
            raise InputError("The forest is damaged: a child or feature index is out of range.")
        if not (np.abs(self.hs) <= _MAX_VALUE).all() or np.isnan(self.thrs[follows]).any():
            raise InputError("The forest is damaged: a node's value is not a finite number.")
        if self._depths.max() > MAX_DEPTH:
            raise InputError(f"A forest's trees may be {MAX_DEPTH} deep, and one is deeper.")

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return self.fids.shape[1]

    @cached_property
    def n_features(self) -> int:
        """The shortest feature vector that the forest can read."""
        return int(self.fids[self.child > 0].max(initial=0)) + 1

    def calibrated(self, casc_cal: float) -> "Forest":
        """A forest in which every tree adds `casc_cal` more."""
        if not abs(casc_cal) <= _MAX_VALUE:
            raise InputError(f"casc_cal must be a small number, not {casc_cal}.")
        return replace(self, hs=self.hs.astype(np.float32) + np.float32(casc_cal))

    def compact(self) -> tuple[np.ndarray, "Forest"]:
        """The features that the trees read, sorted, and a forest that takes only those."""
        splits = self.child > 0
        used = np.unique(self.fids[splits]) if splits.any() else np.zeros(1, np.uint32)
        fids = used.searchsorted(self.fids) * splits
        return used.astype(np.int64), replace(self, fids=fids, length=len(used))

    def apply(self, features: np.ndarray) -> np.ndarray:
        """The float32 scores of N x F samples, with no early rejection."""
        features = np.ascontiguousarray(features, np.float32)
        if features.ndim != 2:
            raise InputError(f"Features must have shape (N, F), not {features.shape}.")
        count, length = features.shape
        if self.length not in (None, length):
            raise InputError(f"The forest was trained on {self.length} features, not on {length}.")
        return self.cascade(features.ravel(), np.arange(count) * length, np.arange(length))[1]

    def cascade(
        self,
        values: np.ndarray,
        starts: np.ndarray,
        offsets: np.ndarray,
        casc_thr: float = -np.inf,
        taps: Taps | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score samples whose feature f lies at ``values[start + offsets[f]]``.

        A sample is dropped as soon as its sum is no longer above `casc_thr`. Returns the starts of
        the others, in order, and their scores. With `taps`, a feature is a weighted sum of the
        values from that place on.
        """
        if len(offsets) < self.n_features:
            raise InputError(
                f"The forest reads {self.n_features} features, but a sample has {len(offsets)}."
            )
        starts, offsets = starts.astype(u64), offsets.astype(u64, copy=False)
        reach = taps.reach(len(offsets)) if taps else 0
        if len(starts) and int(starts.max()) + int(offsets.max()) + reach >= values.size:
            raise InputError("A sample's features reach beyond the end of the values.")
        scores = np.zeros(len(starts), np.float32)
        fixed = self._nodes, self._depths, values, offsets, taps, np.float32(casc_thr)
        passed = np.zeros(len(starts), bool)
        for first in range(0, len(starts), _BLOCK):
            block = slice(first, first + _BLOCK)
            passed[first : first + _walk(*fixed, starts[block], scores[block])] = True
        return starts[passed].astype(np.int64), scores[passed]

    @cached_property
    def _nodes(self) -> np.ndarray:
        """One row of nodes for each tree. A leaf leads to itself."""
        splits = self.child.T > 0
        nodes = np.empty(splits.shape, _NODE)
        nodes["fid"] = np.where(splits, self.fids.T, 0)
        nodes["thr"] = np.where(splits, self.thrs.T, -np.inf)
        nodes["right"] = np.where(splits, self.child.T, np.arange(splits.shape[1]))
        nodes["h"] = self.hs.T
        return nodes

    @cached_property
    def _depths(self) -> np.ndarray:
        """The depth of each tree, counted no further than is needed to see that it is too deep."""
        child, n_trees = self.child.ravel().astype(np.int64), self.n_trees
        depths, level = np.zeros(n_trees, np.int64), np.arange(n_trees)
        for depth in range(1, MAX_DEPTH + 2):
            if not len(splits := level[child[level] > 0]):
                break
            trees = splits % n_trees
            depths[trees] = depth
            right = child[splits] * n_trees + trees
            level = np.union1d(right - n_trees, right)
        return depths


@kernel
def _walk(
    nodes: np.ndarray,
    depths: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    taps: Taps | None,
    casc_thr: float,
    starts: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Move the survivors to the front of `starts` and `scores`, and return their number.

    All samples take each step together, and no step branches on the data, so the processor
    overlaps their loads and has nothing to mispredict.
    """
    alive = len(starts)
    at = np.empty(alive, np.uint32)
    for tree in range(len(nodes)):
        root = nodes[tree, 0]
        offset, threshold, right = offsets[root.fid], root.thr, root.right
        for i in range(alive):
            value = feature(values, starts[i] + offset, taps, root.fid)
            at[i] = right - np.uint32(value < threshold)
        for _ in range(depths[tree] - 1):
            for i in range(alive):
                node = nodes[tree, at[i]]
                value = feature(values, starts[i] + offsets[node.fid], taps, node.fid)
                at[i] = node.right - np.uint32(value < node.thr)
        kept = u64(0)
        for i in range(alive):
            score = scores[i] + nodes[tree, at[i]].h
            starts[kept], scores[kept] = starts[i], score
            kept += u64(score > casc_thr)
        alive = int(np.int64(kept))
        if alive == 0:
            break
    return alive
