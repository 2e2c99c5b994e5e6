"""Anchors, and boxes as offsets from them.

The RPN+BF code keeps 1-based corners and counts both ends, so it takes a box from x to x + w for
w + 1 pixels wide. Boxes here are ``x, y, w, h`` with w and h counted that way, which makes plain
`msped_core.boxes.overlap` that code's overlap. `inclusive` and `exclusive` convert.
"""

from functools import lru_cache

import numpy as np

from fusion_rpn.preprocessing import Size
from fusion_rpn.settings import RpnSettings

STRIDE = 16


def inclusive(boxes: np.ndarray) -> np.ndarray:
    """Labels or detections as the RPN sees them, a pixel wider and higher. Further columns stay."""
    return boxes + _is_size(boxes)


def exclusive(boxes: np.ndarray) -> np.ndarray:
    """The inverse of `inclusive`."""
    return boxes - _is_size(boxes)


def rescaled(boxes: np.ndarray, size: Size, new_size: Size) -> np.ndarray:
    """N x 4 boxes in a resized image. The first and the last pixel map to the first and last."""
    height, width = (np.subtract(new_size, 1) / np.maximum(np.subtract(size, 1), 1)).tolist()
    return (boxes - 1) * (width, height, width, height) + 1


def anchor_sizes(settings: RpnSettings) -> np.ndarray:
    """The width and height of each anchor of a cell."""
    return np.outer(settings.anchor_heights, (settings.anchor_ratio, 1))


@lru_cache(maxsize=8)
def anchors(grid: Size, settings: RpnSettings) -> np.ndarray:
    """The anchors of a map of `grid` cells, read-only. The anchor runs fastest, then y, then x."""
    sizes = anchor_sizes(settings)
    cells = np.indices(grid[::-1]).transpose(1, 2, 0).reshape(-1, 1, 2)
    corners = cells * STRIDE + 1 + (STRIDE - sizes) / 2
    boxes = np.dstack([corners, np.broadcast_to(sizes, corners.shape)]).reshape(-1, 4)
    boxes.flags.writeable = False
    return boxes


def to_rows(blob: np.ndarray, n_anchors: int) -> np.ndarray:
    """A 1 x (A K) x H x W blob as one row of K values for each anchor, in `anchors`' order."""
    return blob[0].T.reshape(-1, blob.shape[1] // n_anchors)


def to_blob(rows: np.ndarray, grid: Size) -> np.ndarray:
    """The inverse of `to_rows`. A vector counts as rows of one value."""
    return rows.reshape(grid[1], grid[0], -1).T[None]


def encode(boxes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The shift of each box's centre over its anchor's size, and the log ratios of their sizes."""
    sizes = anchors[:, 2:]
    shift = boxes[:, :2] - anchors[:, :2] + (boxes[:, 2:4] - sizes) / 2
    return np.hstack([shift / sizes, np.log(boxes[:, 2:4] / sizes)])


def decode(offsets: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The inverse of `encode`."""
    offsets, old = offsets.astype(np.float64), anchors[:, 2:]
    sizes = old * np.exp(offsets[:, 2:])
    return np.hstack([anchors[:, :2] + offsets[:, :2] * old + (old - sizes) / 2, sizes])


def _is_size(boxes: np.ndarray) -> np.ndarray:
    """For each column, whether it is the width or the height."""
    return np.isin(np.arange(boxes.shape[1]), (2, 3))
