"""Channels at many scales: the toolbox's ``chnsPyramid``, after Dollár et al. 2014."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from msped_core.errors import InputError
from msped_core.settings import check_range
from msped_core.threads import submit
from piotr_port.channels import Channels
from piotr_port.color import rgb_convert
from piotr_port.padding import fill_border
from piotr_port.resampling import resample, resample_into
from piotr_port.scales import Scale, pyramid_scales
from piotr_port.smoothing import smooth_into, triangle

R = TypeVar("R")
_Filler = Callable[[np.ndarray, np.ndarray], None]
MAX_PIXELS = 2**29  # In all levels together.
MAX_VALUES = 2**31  # The same, in their channels.


class Level(NamedTuple):
    """One level: its padded `channels`, its nominal `scale` and the true one in y and in x."""

    channels: np.ndarray
    scale: float
    scale_hw: tuple[float, float]


@dataclass(frozen=True)
class Pyramid:
    """How to build a pyramid of `channels`. Sizes are (height, width) in pixels.

    n_per_oct, n_oct_up, min_ds:
        Levels per octave, octaves above the image's own size, and the smallest image.
    n_approx:
        Levels that are approximated between two computed ones: the nearest computed level is
        resampled and multiplied by (ratio of scales) ** -lambda. With 0 the pyramid is exact.
        A negative number stands for one computed level per octave.
    lambdas:
        One exponent for each of ``channels.types``. With none, each image gives its own.
    smooth, pad:
        Each level is blurred with this radius, and then padded by a whole number of cells.
    convert_first:
        The stock toolbox converts the colours once and resamples floats. KAIST's version resamples
        the uint8 image and converts each level, which gives other boxes.
    """

    channels: Channels = field(default_factory=Channels)
    n_per_oct: int = 8
    n_oct_up: int = 0
    n_approx: int = -1
    lambdas: tuple[float, ...] = ()
    pad: tuple[int, int] = (0, 0)
    min_ds: tuple[float, float] = (16, 16)
    smooth: float = 1
    convert_first: bool = True

    def __post_init__(self) -> None:
        triangle(self.smooth)
        check_range(self, n_per_oct=(1, 256), n_oct_up=(-8, 8), lambdas=(-10, 10))
        check_range(self, pad=(0, 1024), min_ds=(0, 2**16))
        if len(self.pad) != 2 or len(self.min_ds) != 2:
            raise InputError("pad and min_ds must each be a height and a width.")
        if any(side % self.channels.shrink for side in self.pad):
            raise InputError(f"pad must be a multiple of shrink, which {self.pad} is not.")
        if len(self.lambdas) not in (0, len(self.channels.types)):
            kinds = ", ".join(kind.name for kind in self.channels.types)
            raise InputError(f"lambdas needs one value for each of {kinds}, unlike {self.lambdas}.")

    @property
    def period(self) -> int:
        """Every `period`-th level is computed, starting with the largest."""
        return self.n_per_oct if self.n_approx < 0 else self.n_approx + 1

    def scales(self, size: tuple[int, int]) -> tuple[Scale, ...]:
        """The scales for an image of this size. No level is smaller than four cells."""
        shrink = self.channels.shrink
        smallest = max(self.min_ds[0], 4 * shrink), max(self.min_ds[1], 4 * shrink)
        scales = pyramid_scales(size, smallest, self.n_per_oct, self.n_oct_up, shrink)
        top, left = self.pad
        pixels = sum((height + 2 * top) * (width + 2 * left) for _, (height, width) in scales)
        if pixels > MAX_PIXELS or pixels // shrink**2 * self.channels.depth > MAX_VALUES:
            raise InputError(
                f"The pyramid would be too large, with {pixels:,} pixels in all its levels. "
                "Lower n_oct_up or n_per_oct, or cut the image into parts."
            )
        return scales

    def compute(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> list[Level]:
        """All levels of one image or pair, as stored, from the largest to the smallest."""
        return self.map(lambda level: level, visible, thermal)

    def map(
        self, function: Callable[[Level], R], visible: np.ndarray, thermal: np.ndarray | None = None
    ) -> list[R]:
        """`function` of each level. Levels are made in parallel and not kept."""
        build = _Build(self, *self.channels.prepare(visible, thermal))
        # The largest level takes longest to compute, so those that wait for it start last.
        order = sorted(range(len(build.scales)), key=lambda index: build.source_of(index) == 0)
        tasks = {index: submit(lambda i: function(build.level(i)), index) for index in order}
        return [tasks[index].result() for index in sorted(tasks)]

    def estimate_lambdas(
        self, visible: np.ndarray, thermal: np.ndarray | None = None
    ) -> np.ndarray:
        """The exponents that this image gives, from the mean of each kind at two levels."""
        return _Build(self, *self.channels.prepare(visible, thermal)).estimate_lambdas()


class _Build:
    """The pyramid of one image while it is made. The computed levels start at once."""

    def __init__(self, pyramid: Pyramid, visible: np.ndarray, thermal: np.ndarray | None) -> None:
        _keep_freed_memory()
        self.pyramid, self.channels = pyramid, pyramid.channels
        self.size = visible.shape[0], visible.shape[1]
        self.scales = pyramid.scales(self.size)
        self.computed = range(0, len(self.scales), pyramid.period)
        self.planes = {index: self._empty(index) for index in self.computed}
        self.tasks: dict[int, list[Future[None]]] = {index: [] for index in self.computed}

        if pyramid.convert_first:
            visible = rgb_convert(visible, self.channels.color_space)
        sources: list[tuple[_Filler, Future[np.ndarray]]] = [(self._fill_visible, _done(visible))]
        if thermal is not None:
            sources.append((self.channels.fill_thermal, _done(thermal)))
        for index in self.computed:
            for kind, (fill, source) in enumerate(sources):
                resized = submit(self._resize, source, index)
                self.tasks[index].append(submit(self._fill, fill, resized, index))
                if self._replaces_the_image(index):
                    sources[kind] = fill, resized

        approximates = len(self.computed) < len(self.scales)
        self.lambdas = pyramid.lambdas or (self.estimate_lambdas() if approximates else ())

    def source_of(self, index: int) -> int:
        """The computed level nearest to a level; the larger one on a tie."""
        period = self.pyramid.period
        return min((index + (period - 1) // 2) // period * period, self.computed[-1])

    def level(self, index: int) -> Level:
        """Approximate a level if it is not computed, then smooth and pad it."""
        source = self.source_of(index)
        planes, scale = self._wait_for(source), self.scales[index]
        if source != index:
            gains = (scale.factor / self.scales[source].factor) ** -np.array(self.lambdas)
            planes, nearest = self._empty(index), planes
            resample_into(planes, nearest, self.channels.per_channel(gains))

        top, left = (side // self.channels.shrink for side in self.pyramid.pad)
        depth, width, height = planes.shape
        padded = np.empty((depth, width + 2 * left, height + 2 * top), np.float32)
        smooth_into(padded, planes, self.pyramid.smooth, top, left)
        for kind in self.channels.types:
            fill_border(padded[kind.span], (top, top, left, left), kind.pad_with)
        true_scale = scale.size[0] / self.size[0], scale.size[1] / self.size[1]
        return Level(padded.T, scale.factor, true_scale)

    def estimate_lambdas(self) -> np.ndarray:
        """Compare two computed levels below the image's own size, or that size and the next."""
        own_size = self.pyramid.n_oct_up * self.pyramid.n_per_oct
        usable = [index for index in self.computed if index >= own_size]
        if len(usable) < 2:
            raise InputError("The image is too small to estimate lambdas. Set them, or n_approx 0.")
        first, second = usable[1:3] if len(usable) > 2 else usable
        means = np.array(
            [
                [planes[kind.span].mean(dtype=np.float64) for kind in self.channels.types]
                for planes in map(self._wait_for, (first, second))
            ]
        )
        means[:, (means <= 0).any(axis=0)] = 1  # A blank kind has no exponent; any will do.
        octaves = math.log2(self.scales[first].factor / self.scales[second].factor)
        return -np.log2(means[0] / means[1]) / octaves

    def _replaces_the_image(self, index: int) -> bool:
        """If a scale is *exactly* a half, the toolbox makes the smaller levels from that image."""
        shortcut = self.pyramid.period > 1 or self.pyramid.n_per_oct == 1
        return shortcut and self.scales[index].factor == 0.5

    def _empty(self, index: int) -> np.ndarray:
        rows, columns = (side // self.channels.shrink for side in self.scales[index].size)
        return np.empty((self.channels.depth, columns, rows), np.float32)

    def _resize(self, source: Future[np.ndarray], index: int) -> np.ndarray:
        return resample(source.result(), self.scales[index].size)

    def _fill(self, fill: _Filler, image: Future[np.ndarray], index: int) -> None:
        fill(self.planes[index], image.result())

    def _fill_visible(self, planes: np.ndarray, image: np.ndarray) -> None:
        if not self.pyramid.convert_first:
            image = rgb_convert(image, self.channels.color_space)
        self.channels.fill_visible(planes, image)

    def _wait_for(self, index: int) -> np.ndarray:
        for task in self.tasks[index]:
            task.result()
        return self.planes[index]


def _done(image: np.ndarray) -> Future[np.ndarray]:
    future: Future[np.ndarray] = Future()
    future.set_result(image)
    return future


@cache
def _keep_freed_memory() -> None:
    """Spare each image the page faults of fresh memory, a fifth of its time.

    glibc gives freed blocks back to the system unless it has seen a larger one freed, up to
    32 MiB; see M_MMAP_THRESHOLD in mallopt(3). Other allocators take no notice.
    """
    np.empty(31 * 2**20, np.uint8)
