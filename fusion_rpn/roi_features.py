"""The deep features of a box: some of the net's blobs, pooled to 7 x 7 (Figures 6.9 and 6.10)."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from caffe_port.layers.rcnn import pool_rois
from caffe_port.model import Model
from fusion_rpn.a_trous import SUFFIX, ATrous, block_of
from fusion_rpn.preprocessing import Size
from fusion_rpn.rpn import STREAMS, strides
from fusion_rpn.runner import Runner
from msped_core.boxes import to_corners
from msped_core.errors import InputError, check_choice
from msped_core.rounding import round_half_away

GRID = (7, 7)


class Part(NamedTuple):
    """A pooled map: the net's `blob`, or what `a_trous` makes of it. It has `length` features."""

    blob: str
    a_trous: ATrous | None
    stride: int
    length: int


class RoiFeatures:
    """The features from `layers` of `net`: layer by layer, then by channel, row and column."""

    def __init__(self, net: Runner, layers: Sequence[str]) -> None:
        steps, shapes = strides(net.model), net.model.shapes
        self.parts = []
        for blob, is_a_trous in pooled_blobs(net.model, layers):
            a_trous = ATrous(net, blob) if is_a_trous else None
            source = a_trous.source if a_trous else blob
            length = shapes[blob][1] * math.prod(GRID)
            self.parts.append(Part(source, a_trous, steps[source], length))
        self.blobs = list(dict.fromkeys(part.blob for part in self.parts))
        self.length = sum(part.length for part in self.parts)

    def __call__(self, maps: Mapping[str, np.ndarray], rois: np.ndarray) -> np.ndarray:
        """One row of float32 for each of `rois`, from the `maps` of one pass that gave `blobs`."""
        features, first = np.empty((len(rois), self.length), np.float32), 0
        for blob, a_trous, stride, length in self.parts if len(rois) else ():
            values = maps[blob]
            if a_trous:
                # A last bin can end one cell late, where float32 makes its edge a little too large.
                cells = round_half_away(rois[:, 1:] / stride).astype(int)
                values = a_trous(values, np.add(cells, (0, 0, 2, 2)))
            pool_rois(values, rois, 1 / stride, GRID, features, first)
            first += length
        return features


def pooled_blobs(model: Model, layers: Sequence[str]) -> list[tuple[str, bool]]:
    """The blobs that `layers` stand for, each with whether it is taken à trous.

    It refuses those that cannot be pooled, and needs no weights for that.
    """
    found = []
    for name in layers:
        for blob in _streams(name.removesuffix(SUFFIX), list(model.shapes)):
            if len(model.shapes[blob]) != 4:
                raise InputError(f"{blob} is no feature map, and cannot be pooled.")
            if name.endswith(SUFFIX):
                block_of(model, blob)
            found.append((blob, name.endswith(SUFFIX)))
    return found


def to_rois(boxes: np.ndarray, size: Size, scale: float) -> np.ndarray:
    """Boxes in an image of `size` as Caffe's RoIs in the enlarged one: image 0, x1, y1, x2, y2.

    As in the RPN+BF code, only the left and the lower side are cut to the image, and the corners
    are rounded here and once more by the pooling.
    """
    low, high = (0, -np.inf, 0, -np.inf), (np.inf, np.inf, np.inf, size[0] - 1)
    # In float32, x + w is exactly the image's border again, which often lies on a half.
    corners = to_corners(boxes[:, :4]).clip(low, high).astype(np.float32)
    return np.pad(round_half_away(corners * scale).astype(np.float32), [(0, 0), (1, 0)])


def _streams(name: str, blobs: list[str]) -> list[str]:
    if name not in blobs and set(both := [name + stream for stream in STREAMS]) <= set(blobs):
        return both
    check_choice("blob", name, blobs)
    return [name]
