"""The sliding-window detector: the toolbox's ``acfDetect``."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from msped_core.errors import InputError
from msped_core.nms import Nms
from msped_core.settings import check_range
from piotr_port.checkerboards import Checkerboards, Taps
from piotr_port.decorrelation import cell_side, ldcf
from piotr_port.forest import Forest
from piotr_port.modifying import modify
from piotr_port.padding import pad
from piotr_port.pyramid import Level, Pyramid

MAX_SIDE = 4096
MAX_FILTER_SIDE, MAX_FILTERS = 32, 256


@dataclass(frozen=True, eq=False)
class Detector:
    """A forest that slides over a pyramid of channels. Sizes are (height, width) in pixels.

    model_ds, model_ds_pad:
        The size of the person, and of the window around it that gives the features. Feature
        ``row + rows * (column + columns * channel)`` is one cell of that window.
    stride:
        The step between windows.
    casc_thr:
        A window is dropped as soon as its score is no longer above this.
    filters:
        The filters of an LDCF model (see `ldcf`), or None.
    checkerboards:
        The bank of a Checkerboards model, ``intended`` or ``released``, or None. Its features are
        those of `Checkerboards`.
    """

    forest: Forest
    pyramid: Pyramid
    model_ds: tuple[float, float]
    model_ds_pad: tuple[int, int]
    stride: int = 4
    casc_thr: float = -1
    nms: Nms = field(default_factory=lambda: Nms("maxg", 0.65, "min"))
    filters: np.ndarray | None = None
    checkerboards: str | None = None

    def __post_init__(self) -> None:
        check_range(self, model_ds=(1, MAX_SIDE), model_ds_pad=(self.cell, MAX_SIDE))
        check_range(self, stride=(1, MAX_SIDE), casc_thr=(-np.inf, 10**9))
        if self.filters is not None:
            _check_filters(self.filters, self.pyramid.channels.depth)
            if self.checkerboards:
                raise InputError("A model has either LDCF filters or checkerboards, not both.")
        length = self.forest.length
        if self.forest.n_features > self.n_features or length not in (None, self.n_features):
            raise InputError(
                f"The forest reads {length or self.forest.n_features} features, but a window of "
                f"these channels has {self.n_features}."
            )

    @property
    def n_features(self) -> int:
        """The number of features in a window."""
        if self._layout:
            return self._layout.n_features
        return self._depth * self.window[0] * self.window[1]

    @property
    def cell(self) -> int:
        """The side of a feature's cell in pixels."""
        return cell_side(self.pyramid.channels.shrink, self.filters is not None)

    @property
    def window(self) -> tuple[int, int]:
        """The rows and columns of cells in a window."""
        return self.model_ds_pad[0] // self.cell, self.model_ds_pad[1] // self.cell

    @property
    def needs_thermal(self) -> bool:
        """Whether `detect` needs a thermal image."""
        return bool(self.pyramid.channels.thermal)

    def detect(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """Find persons in uint8 images, as stored: RGB or grey, and an aligned thermal image.

        Returns rows of ``x, y, w, h, score``, best first. As in the toolbox, boxes are not
        clipped to the image and no 1 is added to x and y.
        """
        return self.nms.apply(self.scan(visible, thermal))

    def scan(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """Every window that passes the cascade, before NMS, in the order level, x, y."""
        return np.vstack([np.empty((0, 5)), *self.pyramid.map(self.scan_level, visible, thermal)])

    def scan_level(self, level: Level) -> np.ndarray:
        """The windows of one level that pass the cascade, as boxes in the original image."""
        channels = level.channels if self.filters is None else ldcf(level.channels, self.filters)
        height, width, _ = channels.shape
        ys = np.arange(0, height * self.cell - self.model_ds_pad[0] + 1, self.stride)
        xs = np.arange(0, width * self.cell - self.model_ds_pad[1] + 1, self.stride)
        if self._layout:
            channels = pad(channels, self._layout.margin)
            height, width, _ = channels.shape
        starts = (xs // self.cell * height)[:, None] + ys // self.cell
        forest, (channel, column, row), weights = self._reading
        passed, scores = forest.cascade(
            channels.ravel(order="F"),
            starts.ravel(),
            row + height * (column + width * channel),
            self.casc_thr,
            None if weights is None else Taps(weights, height),
        )
        corners = np.stack(np.divmod(passed, height), axis=1) * self.cell
        margin = np.subtract(self.model_ds_pad, self.model_ds) / 2 - self.pyramid.pad
        boxes = np.empty((len(scores), 5))
        boxes[:, :2] = (corners + margin[::-1]) / level.scale_hw[::-1]
        boxes[:, 2:4] = np.divide(self.model_ds[::-1], level.scale)
        boxes[:, 4] = scores
        return boxes

    def modify(self, **settings: Any) -> "Detector":
        """A copy with other test-time settings. The names are ``acfModify``'s, in snake case.

        n_per_oct, n_oct_up, n_approx, lambdas, pad, min_ds:
            See `Pyramid`. `pad` is rounded to whole cells.
        stride, casc_thr:
            See `Detector`. `stride` is rounded to whole cells.
        casc_cal:
            Added to every tree, on each call. More finds more persons and takes longer.
        nms:
            An `Nms`, or a dictionary of the settings in which it differs from the present one.
        rescale:
            Makes a model for persons this many times as tall, by moving its features.
        """
        return modify(self, settings)

    @property
    def _depth(self) -> int:
        return self.pyramid.channels.depth * (1 if self.filters is None else self.filters.shape[3])

    @cached_property
    def _layout(self) -> Checkerboards | None:
        if not self.checkerboards:
            return None
        return Checkerboards(self.checkerboards, *self.window, self._depth)

    @cached_property
    def _reading(self) -> tuple[Forest, Sequence[np.ndarray], np.ndarray | None]:
        """The forest on the features that it uses; their channel, column and row; their taps."""
        used, forest = self.forest.compact()
        if not self._layout:
            return forest, np.unravel_index(used, (self._depth, *self.window[::-1])), None
        filters, *place = self._layout.locate(used)
        return forest, place, self._layout.taps[filters]


def _check_filters(filters: np.ndarray, depth: int) -> None:
    if filters.ndim != 4 or filters.shape[2] != depth or filters.size == 0:
        raise InputError(f"Filters must be h x w x {depth} x F, not {filters.shape}.")
    if max(filters.shape[:2]) > MAX_FILTER_SIDE or filters.shape[3] > MAX_FILTERS:
        raise InputError(
            f"A channel may have {MAX_FILTERS} filters with sides of {MAX_FILTER_SIDE}, "
            f"unlike {filters.shape}."
        )
    if filters.dtype.kind not in "iuf" or not (np.abs(filters) < 1e9).all():
        raise InputError("The filters are damaged: a weight is not a finite number.")
