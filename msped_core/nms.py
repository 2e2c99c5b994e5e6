"""Non-maximum suppression, with every mode of the toolbox's ``bbNms``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msped_core.boxes import (
    SMALLER,
    UNION,
    as_boxes,
    best_first,
    overlap,
    scaled,
    with_aspect_ratio,
)
from msped_core.errors import InputError, check_choice
from msped_core.kernels import kernel

_DENOMINATORS = {"union": UNION, "min": SMALLER}
_MEAN_SHIFT_STOP = 0.01
_SAME_MODE = 1.0  # Modes are one if they are this close in x, y, log2 w and log2 h.


@dataclass(frozen=True)
class Nms:
    """How to merge overlapping boxes. The names and defaults are the toolbox's.

    type:
        ``max`` drops a box that overlaps any better one. ``maxg`` is the usual greedy form, in
        which a dropped box suppresses nothing. ``cover`` repeatedly takes the box whose neighbours
        have the largest total score, and gives it that score. ``ms`` moves the boxes to the modes
        of their density by mean shift. ``none`` returns its input.
    overlap, ovr_dnm:
        Boxes are neighbours if their shared area, over the ``union`` or the ``min`` of their
        areas, is above `overlap`.
    thr:
        Only scores above this take part. The default is 0 for ``ms`` and no limit otherwise.
    maxn:
        More boxes than this are first merged in two halves, which is an approximation.
    radii:
        The bandwidth of ``ms``: for x and y as shares of the box, for w and h in octaves.
    resize:
        Factors for height and width, applied first. With a factor of 0, a third number gives the
        aspect ratio that decides that side.
    separate:
        Boxes with different values in a sixth column do not affect each other.
    """

    type: str = "max"
    overlap: float = 0.5
    ovr_dnm: str = "union"
    thr: float | None = None
    maxn: float = np.inf
    radii: tuple[float, ...] = (0.15, 0.15, 1.0, 1.0)
    resize: tuple[float, ...] = ()
    separate: bool = False

    def __post_init__(self) -> None:
        check_choice("NMS type", self.type, ["max", "maxg", "cover", "ms", "none"])
        check_choice("NMS denominator", self.ovr_dnm, _DENOMINATORS)
        if not 0 <= self.overlap <= 1:
            raise InputError(f"The NMS overlap must be from 0 to 1, not {self.overlap}.")
        if self.maxn < 2:
            raise InputError(f"The NMS setting maxn must be at least 2, not {self.maxn}.")
        if len(self.radii) != 4 or min(self.radii) <= 0:
            raise InputError(f"The NMS radii must be four positive numbers, not {self.radii}.")
        if len(self.resize) and not (
            len(self.resize) in (2, 3) and (min(self.resize[:2]) > 0 or sum(self.resize[2:]) > 0)
        ):
            raise InputError(f"NMS resize needs two factors or an aspect ratio: {self.resize}.")

    @property
    def threshold(self) -> float:
        """`thr`, with its default filled in."""
        if self.thr is not None:
            return self.thr
        return 0.0 if self.type == "ms" else -np.inf

    def apply(self, boxes: ArrayLike) -> np.ndarray:
        """Merge rows of ``x, y, w, h, score``. The result starts with the best box."""
        rows = as_boxes(boxes, (5, 6))
        if self.type == "none":
            return rows
        rows = rows[rows[:, 4] > self.threshold]
        if len(rows) == 0:
            return rows
        if len(self.resize):
            rows = _resized(rows, *self.resize)
        if self.separate and rows.shape[1] == 6:
            groups = [rows[rows[:, 5] == group] for group in np.unique(rows[:, 5])]
            return np.vstack([self._merge(group, axis=0) for group in groups])
        return self._merge(rows, axis=0)

    def _merge(self, boxes: np.ndarray, axis: int) -> np.ndarray:
        if len(boxes) > self.maxn:
            by_centre = boxes[np.argsort(boxes[:, axis] + boxes[:, axis + 2] / 2, kind="stable")]
            halves = np.split(by_centre, [len(boxes) // 2])
            boxes = np.vstack([self._merge(half, 1 - axis) for half in halves])
        over = _DENOMINATORS[self.ovr_dnm]
        if self.type == "ms":
            return _mean_shift(boxes, self.threshold, self.radii)
        if self.type == "cover":
            return _cover(boxes, self.overlap, over)
        boxes = _sorted(boxes)
        greedy = self.type == "maxg"
        return boxes[_survivors(boxes, _grid_cells(boxes), float(self.overlap), over, greedy)]


def nms(boxes: ArrayLike, **settings: Any) -> np.ndarray:
    """Merge rows of ``x, y, w, h, score`` with the settings of `Nms`.

    >>> nms([[0, 0, 10, 10, 1], [1, 0, 10, 10, 2]], type="maxg", overlap=0.5).tolist()
    [[1.0, 0.0, 10.0, 10.0, 2.0]]
    """
    return Nms(**settings).apply(boxes)


def _sorted(boxes: np.ndarray) -> np.ndarray:
    return boxes[best_first(boxes[:, 4])]


def _resized(boxes: np.ndarray, height: float, width: float, ratio: float = 0) -> np.ndarray:
    boxes = scaled(boxes, height or 1, width or 1)
    if height and width:
        return boxes
    if not height:  # The width decides, or with no factor at all the area.
        tall = boxes[:, 2] / ratio if width else np.sqrt(boxes[:, 2] * boxes[:, 3] / ratio)
        boxes[:, 1] -= (tall - boxes[:, 3]) / 2
        boxes[:, 3] = tall
    return with_aspect_ratio(boxes, ratio)


def _grid_cells(boxes: np.ndarray) -> np.ndarray:
    """Each box's cell, counted from 1, in a grid where it can touch only the cells around it."""
    corners, count = (boxes[:, :2] - boxes[:, :2].min(axis=0)).T, int(len(boxes) ** 0.5)
    sides = np.maximum(boxes[:, 2:4].max(axis=0), corners.max(axis=1) / count) + 1
    return (corners / sides[:, None]).astype(np.int64, order="C").clip(0, count) + 1


@kernel
def _survivors(
    boxes: np.ndarray, cells: np.ndarray, limit: float, over: int, greedy: bool
) -> np.ndarray:
    """Which of the sorted boxes no earlier one suppresses.

    The rivals in a cell are a chain, which starts at `newest` and goes on through `older`.
    """
    kept, older = np.ones(len(boxes), np.bool_), np.empty(len(boxes), np.int32)
    newest = np.full((cells[0].max() + 2, cells[1].max() + 2), -1, np.int32)
    for i in range(len(boxes)):
        box, (x, y) = (boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]), cells[:, i]
        for column in (x, x - 1, x + 1):
            for row in (y, y - 1, y + 1):
                j = newest[column, row]
                while j >= 0 and kept[i]:
                    rival = boxes[j, 0], boxes[j, 1], boxes[j, 2], boxes[j, 3]
                    kept[i], j = not overlap(rival, box, over) > limit, older[j]
        if kept[i] or not greedy:
            older[i], newest[x, y] = newest[x, y], i
    return kept


def _cover(boxes: np.ndarray, limit: float, over: int) -> np.ndarray:
    from scipy.sparse import csr_array

    sides = np.ascontiguousarray(boxes.T)
    near = [
        np.union1d(np.flatnonzero(overlap(box, sides, over) > limit), [i])
        for i, box in enumerate(boxes)
    ]
    starts = np.cumsum([0, *map(len, near)])
    neighbours = csr_array((np.ones(starts[-1]), np.concatenate(near), starts))
    uncovered = np.ones(len(boxes), bool)
    chosen = []
    while uncovered.any():
        totals = np.where(uncovered, neighbours @ (boxes[:, 4] * uncovered), -np.inf)
        best = totals.argmax()
        chosen.append([*boxes[best, :4], totals[best], *boxes[best, 5:]])
        uncovered[near[best]] = False
    return np.array(chosen)


def _mean_shift(boxes: np.ndarray, threshold: float, radii: tuple[float, ...]) -> np.ndarray:
    """The toolbox breaks ties between modes with random noise; here the earlier box wins."""
    if (boxes[:, 2:4] <= 0).any():
        raise InputError("Mean-shift NMS needs boxes of positive width and height.")
    weights = boxes[:, 4] - threshold
    points = np.hstack([boxes[:, :2] + boxes[:, 2:4] / 2, np.log2(boxes[:, 2:4])])
    bandwidths = np.hstack([boxes[:, 2:4], np.ones((len(boxes), 2))]) * radii

    def climb(point: np.ndarray) -> list[float]:
        step = np.inf
        while step >= _MEAN_SHIFT_STOP:
            pull = weights * np.exp(-np.square((points - point) / bandwidths).sum(axis=1))
            pull /= pull.sum()
            point, previous = pull @ points, point
            step = np.abs(point - previous).mean()
        return [*point, pull @ weights + threshold]

    modes = _sorted(np.hstack([[climb(point) for point in points], boxes[:, 5:]]))
    repeated = [
        (np.abs(modes[:i, :4] - mode[:4]) <= _SAME_MODE).all(axis=1).any()
        for i, mode in enumerate(modes)
    ]
    modes = modes[~np.array(repeated)]
    sizes = np.exp2(modes[:, 2:4])
    return np.hstack([modes[:, :2] - sizes / 2, sizes, modes[:, 4:]])
