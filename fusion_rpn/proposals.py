"""From an RPN's outputs to scored boxes in the original image."""

import numpy as np

from fusion_rpn.anchors import anchors, decode, exclusive, inclusive, rescaled, to_rows
from fusion_rpn.preprocessing import Size, input_size
from fusion_rpn.settings import RpnSettings
from msped_core.boxes import best_first
from msped_core.nms import Nms

MAX_OFFSET = 20.0  # A box that is e^20 anchors high covers any image, and nothing overflows.


def candidates(
    probabilities: np.ndarray, offsets: np.ndarray, size: Size, settings: RpnSettings
) -> np.ndarray:
    """The boxes of all anchors, cut to an image of `size` and without the small ones, best first.

    `probabilities` and `offsets` are the net's outputs. Rows are ``x, y, w, h, probability``.
    """
    count, grid = len(settings.anchor_heights), offsets.shape[2:]
    scores = to_rows(probabilities[:, 1].reshape(1, count, *grid), count)[:, 0]
    boxes = decode(to_rows(np.minimum(offsets, MAX_OFFSET), count), anchors(grid, settings))
    x, y, w, h = rescaled(boxes, input_size(size, settings), size).T
    left, right = x.clip(1, size[1]), (x + w - 1).clip(1, size[1])
    top, bottom = y.clip(1, size[0]), (y + h - 1).clip(1, size[0])
    w, h = right - left, bottom - top
    large = np.flatnonzero((w + 1 >= settings.min_width) & (h + 1 >= settings.min_height))
    return np.column_stack([left, top, w, h, scores])[large[best_first(scores[large])]]


def survivors(boxes: np.ndarray, overlap: float, most: int) -> np.ndarray:
    """The first `most` of these sorted boxes that greedy NMS leaves, with `inclusive` overlaps."""
    if overlap == 1:
        return boxes[:most]
    # No box suppresses an earlier one, so the end of the list is seldom needed.
    count, nms = 4 * most, Nms("maxg", overlap)
    while len(kept := nms.apply(inclusive(boxes[:count]))) < most and count < len(boxes):
        count *= 3
    return exclusive(kept[:most])
