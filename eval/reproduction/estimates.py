"""Rough times of steps on two CPU cores: the work that their settings imply, at measured rates.

`settings` are by kind of recipe. A forest's are under ``bdf``, with its net's under ``rpn``.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from msped_eval.datasets import Dataset
from msped_eval.reproduction.cells import Subset

# In a second, on two cores of an AMD EPYC (Zen 3).
_PRODUCTS_DETECTING, _PRODUCTS_TRAINING = 2.4e11, 1.6e11
_PIXELS_COMPUTED, _PIXELS_SEARCHED = 4e7, 2e8  # Of a channel pyramid.
_VALUES_BOOSTED = 2e9  # Samples x features x levels of trees.

# Thousands of products for each input pixel, in VGG-16's five blocks and the proposal layer.
_BLOCKS = (38.6, 55.3, 92.2, 92.2, 27.6, 9.2)
_CHANNELS, _CHECKERBOARDS = 43, 39  # Those of ACF+T+THOG, and the filters on each.
_POOLED_FEATURES = 50_176
_SIZES = {"kaist": (512, 640), "citypersons": (1024, 2048)}
_USUAL_SIZE = (480, 640)


class Extent(NamedTuple):
    """A number of `frames`, and their height and width."""

    frames: int
    size: tuple[int, int]

    @classmethod
    def printed(cls, subset: Subset) -> "Extent":
        """As the papers have it."""
        return cls(subset.frames, _SIZES.get(subset.dataset, _USUAL_SIZE))

    @classmethod
    def of(cls, frames: Dataset) -> "Extent":
        """The first frame stands for all."""
        height, width, *_ = frames[0].images()[0].shape
        return cls(len(frames), (height, width))


def detection_seconds(settings: Mapping[str, Any], extent: Extent) -> float:
    """To run a model on some frames."""
    if acf := settings.get("channels"):
        return extent.frames * _pyramid_seconds(acf, extent)
    rpn = settings["rpn"]
    a_trous = _BLOCKS[3] * 1000 * rpn.width**2 if "bdf" in settings else 0
    return extent.frames * _pixels(rpn, extent) * (_products(rpn) + a_trous) / _PRODUCTS_DETECTING


def training_seconds(settings: Mapping[str, Any], extent: Extent) -> float:
    """To train a model whose needs are there."""
    if acf := settings.get("channels"):
        cells = math.prod(acf.model_ds_pad) / acf.shrink**2
        features = cells * _CHANNELS * (_CHECKERBOARDS if acf.filters == "checkerboards" else 1)
        mining = (len(acf.n_weak) - 1) * detection_seconds(settings, extent)
        return mining + _boosting_seconds(acf, acf, acf.n_neg, features)
    rpn = settings["rpn"]
    if bdf := settings.get("bdf"):
        passes = len(bdf.n_weak) + 1  # Unless the features of all frames fit the cache.
        if extent.frames * bdf.train_proposals * 2 * _POOLED_FEATURES <= bdf.cache_gb * 1e9:
            passes = 2
        boosting = _boosting_seconds(bdf, bdf.boosting, bdf.n_first_neg, _POOLED_FEATURES)
        return passes * detection_seconds(settings, extent) + boosting
    pixels = rpn.crops * rpn.crop**2 or _pixels(rpn, extent)
    products = _products(rpn) + 2 * _products(rpn, rpn.frozen_blocks)
    return rpn.max_iter * pixels * products / _PRODUCTS_TRAINING


def _pyramid_seconds(acf: Any, extent: Extent) -> float:
    def pixels(every: int) -> float:
        """In every so-manyth level: a geometric series."""
        return math.prod(extent.size) * 4**acf.n_oct_up / (1 - 4 ** (-every / acf.n_per_oct))

    plain = pixels(acf.n_approx + 1) / _PIXELS_COMPUTED + pixels(1) / _PIXELS_SEARCHED
    return plain * (1 if acf.filters == "none" else 2)


def _boosting_seconds(stages: Any, trees: Any, first: int, features: float) -> float:
    samples = (min(first + n * stages.n_neg, stages.n_acc_neg) for n in range(len(stages.n_weak)))
    tree_samples = sum(map(math.prod, zip(stages.n_weak, samples, strict=True)))
    return tree_samples * trees.max_depth * trees.frac_ftrs * features / _VALUES_BOOSTED


def _pixels(rpn: Any, extent: Extent) -> float:
    from fusion_rpn.preprocessing import scale_of

    return math.prod(extent.size) * scale_of(extent.size, rpn) ** 2


def _products(rpn: Any, skipped: int = 0) -> float:
    """For each pixel, after the `skipped` blocks. Those before a fusion are there twice."""
    twice = _BLOCKS[skipped : rpn.architecture.fuse_after or 0]
    return 1000 * rpn.width**2 * (sum(_BLOCKS[skipped:]) + sum(twice))
