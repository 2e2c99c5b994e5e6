"""The sliding-window detector: the toolbox's ``acfDetect`` and ``acfModify``."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from msped_core.errors import InputError, check_choice
from msped_core.nms import Nms
from msped_core.rounding import round_half_away, round_to_multiple
from msped_core.settings import build, check_range
from piotr_port.checkerboards import Checkerboards, Taps
from piotr_port.forest import Forest
from piotr_port.ldcf import ldcf
from piotr_port.padding import pad
from piotr_port.pyramid import Level, Pyramid

MAX_SIDE = 4096
MAX_FILTER_SIDE, MAX_FILTERS = 32, 256
_LARGEST = 10**9  # No setting needs more, and integers would overflow not far beyond.
# The settings of `modify` that are numbers: how many there are, and whether they are whole.
_NUMERIC_SETTINGS: dict[str, tuple[int | None, bool]] = {
    "n_per_oct": (1, True),
    "n_oct_up": (1, True),
    "n_approx": (1, True),
    "lambdas": (None, False),
    "pad": (2, False),
    "min_ds": (2, False),
    "stride": (1, False),
    "casc_thr": (1, False),
    "casc_cal": (1, False),
    "rescale": (1, False),
}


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
        check_range(self, stride=(1, MAX_SIDE), casc_thr=(-np.inf, _LARGEST))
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
        """The side of a feature's cell in pixels. Filtering doubles it."""
        return self.pyramid.channels.shrink * (1 if self.filters is None else 2)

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
        for name in settings:
            check_choice("detector setting", name, [*_NUMERIC_SETTINGS, "nms"])
        nms = _changed_nms(self.nms, settings.pop("nms", {}))
        values = {name: _numbers(name, value) for name, value in settings.items()}
        forest = self.forest.calibrated(values.pop("casc_cal", 0))
        stride = self._whole_cells(values.pop("stride", self.stride))
        casc_thr, rescale = values.pop("casc_thr", self.casc_thr), values.pop("rescale", 1)
        if "pad" in values:
            shrink = self.pyramid.channels.shrink
            values["pad"] = tuple(round_to_multiple(values["pad"], shrink).tolist())
        pyramid = replace(self.pyramid, **values)
        modified = replace(
            self, forest=forest, pyramid=pyramid, stride=stride, casc_thr=casc_thr, nms=nms
        )
        return modified if rescale == 1 else modified._rescaled(rescale)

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

    def _whole_cells(self, pixels: float) -> int:
        return max(self.cell, int(round_to_multiple(pixels, self.cell)))

    def _rescaled(self, factor: float) -> "Detector":
        """Move each feature to its place in the new window, and scale its threshold to suit."""
        if self.filters is not None or self.checkerboards or not self.pyramid.lambdas:
            raise InputError("rescale needs a model with lambdas and without filters.")
        if not 1 / 16 <= factor <= 16:
            raise InputError(f"rescale must be from 1/16 to 16, not {factor}.")
        height, width = (self._whole_cells(side * factor) for side in self.model_ds_pad)
        stretch = np.divide((height, width), self.model_ds_pad)
        rows, columns = height // self.cell, width // self.cell

        channels, splits = self.pyramid.channels, self.forest.child > 0
        channel, column, row = np.unravel_index(
            self.forest.fids * splits, (channels.depth, *self.window[::-1])
        )
        row = np.minimum(round_to_multiple(row * stretch[0], 1), rows - 1)
        column = np.minimum(round_to_multiple(column * stretch[1], 1), columns - 1)
        gains = channels.per_channel(np.sqrt(stretch.prod()) ** -np.array(self.pyramid.lambdas))
        forest = replace(
            self.forest,
            fids=row + rows * (column + columns * channel),
            thrs=self.forest.thrs * gains[channel].astype(np.float32),
            length=None,
        )
        return replace(
            self,
            forest=forest,
            model_ds=tuple(round_half_away(stretch * self.model_ds).tolist()),
            model_ds_pad=(height, width),
            stride=self._whole_cells(self.stride * factor),
        )


def _check_filters(filters: np.ndarray, depth: int) -> None:
    if filters.ndim != 4 or filters.shape[2] != depth or filters.size == 0:
        raise InputError(f"Filters must be h x w x {depth} x F, not {filters.shape}.")
    if max(filters.shape[:2]) > MAX_FILTER_SIDE or filters.shape[3] > MAX_FILTERS:
        raise InputError(
            f"A channel may have {MAX_FILTERS} filters with sides of {MAX_FILTER_SIDE}, "
            f"unlike {filters.shape}."
        )
    if filters.dtype.kind not in "iuf" or not (np.abs(filters) <= _LARGEST).all():
        raise InputError("The filters are damaged: a weight is not a finite number.")


def _numbers(name: str, value: Any) -> Any:
    """The value of a numeric setting, as one number or a tuple."""
    count, whole = _NUMERIC_SETTINGS[name]
    lowest = -np.inf if name == "casc_thr" else -_LARGEST

    def is_fit(number: Any) -> bool:
        is_number = isinstance(number, Real) and not isinstance(number, bool)
        return is_number and lowest <= number <= _LARGEST and not (whole and number % 1)

    numbers = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if len(numbers) != (count or len(numbers)) or not all(map(is_fit, numbers)):
        amount = {1: "a {}number", 2: "two {}numbers", None: "a list of {}numbers"}[count]
        raise InputError(f"{name} must be {amount.format('whole ' * whole)}, not {value!r}.")
    listed = tuple(map(int if whole else float, numbers))
    return listed[0] if count == 1 else listed


def _changed_nms(present: Nms, change: Nms | Mapping[str, Any]) -> Nms:
    if isinstance(change, Nms):
        return change
    if not isinstance(change, Mapping):
        raise InputError(f"nms must hold settings such as nms.type=none, not {change!r}.")
    return build(Nms, asdict(present) | dict(change), "NMS setting")
