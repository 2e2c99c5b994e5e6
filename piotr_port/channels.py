"""Aggregated channel features at one scale: the toolbox's ``chnsCompute`` (thesis 5.1.1)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from msped_core.errors import InputError, check_choice
from msped_core.settings import check_range
from piotr_port.block_histograms import fhog, hog
from piotr_port.color import COLOR_SPACES, rgb_convert
from piotr_port.gradients import gradient_magnitude
from piotr_port.histograms import BORDER_GAIN, gradient_histogram
from piotr_port.images import prepare_pair
from piotr_port.padding import Fill, check_fill
from piotr_port.planes import to_planes
from piotr_port.resampling import resample_into
from piotr_port.smoothing import conv_tri, triangle
from piotr_port.thermal import THERMAL_CHANNELS


class ChannelType(NamedTuple):
    """A run of channels of one kind. They share a lambda and the way they are padded."""

    name: str
    span: slice
    pad_with: Fill


@dataclass(frozen=True)
class Channels:
    """Which channels to compute. The defaults are the toolbox's: LUV, M and six orientations.

    shrink:
        The side of a cell, in pixels.
    color, magnitude, histogram:
        Whether each of the three kinds of visible channel is kept.
    color_space, color_smooth:
        The arguments of `rgb_convert` and `conv_tri`. Gradients are taken after both.
    color_chn:
        The colour plane that gives the gradients, from 1; 0 stands for the strongest.
    norm_rad, norm_const, full:
        As in `gradient_magnitude`.
    bin_size, n_orients, soft_bin:
        As in `gradient_histogram`; `bin_size` defaults to `shrink`.
    use_hog, clip_hog:
        0 for plain histograms, 1 for `hog` and 2 for `fhog`, with their `clip`.
    thermal:
        Any of ``T``, ``TM``, ``TM+TO`` and ``THOG``, in order.
    thermal_gain:
        What the stored thermal image is multiplied by first.
    thermal_pad_with:
        What the pyramid pads each thermal kind with. The default is zero.
    zhang_2015:
        The channels of the Checkerboards release: colour and magnitude are summed over a cell,
        colour is padded with zero, and the gradients are those of toolbox 3.22.
    """

    shrink: int = 4
    color: bool = True
    color_space: str = "luv"
    color_smooth: float = 1
    magnitude: bool = True
    color_chn: int = 0
    norm_rad: int = 5
    norm_const: float = 0.005
    full: bool = False
    histogram: bool = True
    bin_size: int | None = None
    n_orients: int = 6
    soft_bin: int = 0
    use_hog: int = 0
    clip_hog: float = 0.2
    thermal: tuple[str, ...] = ()
    thermal_gain: float = 1
    thermal_pad_with: tuple[Fill, ...] = ()
    zhang_2015: bool = False

    def __post_init__(self) -> None:
        check_choice("colour space", self.color_space, COLOR_SPACES)
        for name in self.thermal:
            check_choice("thermal channel", name, THERMAL_CHANNELS)
        for fill in self.thermal_pad_with:
            check_fill(fill)
        for radius in (self.color_smooth, self.norm_rad):
            triangle(radius)
        if len(self.thermal_pad_with) not in (0, len(self.thermal)):
            raise InputError("thermal_pad_with needs one value for each thermal channel.")
        if len(set(self.thermal)) < len(self.thermal):
            raise InputError("thermal may name each kind of channel only once.")
        if self.bin_size is not None and (self.bin_size < 1 or self.shrink % self.bin_size):
            raise InputError(f"bin_size must divide shrink, which {self.bin_size} does not.")
        check_range(self, shrink=(1, 64), n_orients=(1, 180), thermal_gain=(1e-3, 255))
        check_range(self, norm_const=(1e-30, 10**6), clip_hog=(0, np.inf))
        if self.use_hog not in (0, 1, 2):
            raise InputError(f"use_hog must be 0, 1 or 2, not {self.use_hog}.")
        if not 0 <= self.color_chn <= (1 if self.color_space == "gray" else 3):
            raise InputError(f"{self.color_space} has no colour plane {self.color_chn}.")
        if not self.types:
            raise InputError("At least one kind of channel must be switched on.")

    @cached_property
    def types(self) -> list[ChannelType]:
        """The kinds of channel, in the order in which they are stacked."""
        orients = (self.n_orients, 4 * self.n_orients, 3 * self.n_orients + 5)[self.use_hog]
        colors = 1 if self.color_space == "gray" else 3
        fills = self.thermal_pad_with or (0,) * len(self.thermal)
        kinds: list[tuple[str, int, Fill]] = [
            ("color", self.color * colors, 0 if self.zhang_2015 else "replicate"),
            ("magnitude", self.magnitude * 1, 0),
            ("histogram", self.histogram * orients, 0),
        ]
        for name, fill in zip(self.thermal, fills, strict=True):
            kinds.append((name, THERMAL_CHANNELS[name].depth, fill))
        types, start = [], 0
        for name, depth, fill in kinds:
            if depth:
                types.append(ChannelType(name, slice(start, start + depth), fill))
                start += depth
        return types

    @property
    def depth(self) -> int:
        """The number of channels."""
        return self.types[-1].span.stop

    def per_channel(self, values: np.ndarray) -> np.ndarray:
        """One value for each channel, from one for each of `types`."""
        return values.repeat([kind.span.stop - kind.span.start for kind in self.types])

    def compute(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """The channels of one image or pair, as stored: H/shrink x W/shrink x `depth`.

        The images are first cut, at the bottom and right, to a whole number of cells.
        """
        return self.of_prepared(*self.prepare(visible, thermal))

    def of_prepared(self, visible: np.ndarray, thermal: np.ndarray | None) -> np.ndarray:
        """`compute`, for images from `prepare` or parts of them."""
        rows, columns = (size // self.shrink for size in visible.shape[:2])
        whole_cells = np.s_[: rows * self.shrink, : columns * self.shrink]
        planes = np.empty((self.depth, columns, rows), np.float32)
        self.fill_visible(planes, rgb_convert(visible[whole_cells], self.color_space))
        if thermal is not None:
            self.fill_thermal(planes, thermal[whole_cells])
        return planes.T

    def prepare(
        self, visible: np.ndarray, thermal: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Check a pair and apply the gain. A thermal image that is not needed becomes None."""
        if self.thermal and thermal is None:
            raise InputError(
                f"This model needs a thermal image for its channels {', '.join(self.thermal)}, "
                "but only a visible image was given."
            )
        return prepare_pair(visible, thermal if self.thermal else None, self.thermal_gain)

    def fill_visible(self, planes: np.ndarray, converted: np.ndarray) -> None:
        """Write the visible channels of an image that is already in `color_space`."""
        color = conv_tri(converted, self.color_smooth)
        gain = self.shrink**2 if self.zhang_2015 else 1
        if self.color:
            self._aggregate(planes, "color", color, gain)
        if not (self.magnitude or self.histogram):
            return
        source = np.atleast_3d(color)[..., self.color_chn - 1] if self.color_chn else color
        magnitude, angle = gradient_magnitude(
            source, self.norm_rad, self.norm_const, self.full, self.zhang_2015
        )
        if self.magnitude:
            self._aggregate(planes, "magnitude", magnitude, gain)
        if self.histogram:
            self._aggregate(planes, "histogram", self._histogram(magnitude, angle))

    def fill_thermal(self, planes: np.ndarray, amplified: np.ndarray) -> None:
        """Write the thermal channels of an image that already has the gain."""
        for name in self.thermal:
            self._aggregate(planes, name, THERMAL_CHANNELS[name].compute(amplified))

    def _histogram(self, magnitude: np.ndarray, angle: np.ndarray) -> np.ndarray:
        grid = (magnitude, angle, self.bin_size or self.shrink, self.n_orients, self.soft_bin)
        if self.use_hog == 2:
            return fhog(*grid, self.clip_hog)
        if self.use_hog == 1:
            return hog(*grid, self.clip_hog, self.full)
        return gradient_histogram(*grid, self.full, 1 if self.zhang_2015 else BORDER_GAIN)

    def _aggregate(self, planes: np.ndarray, name: str, image: np.ndarray, gain: float = 1) -> None:
        """Average `image` onto the grid of cells, into the planes of the kind called `name`."""
        source = to_planes(image)
        for kind in self.types:
            if kind.name == name:
                if source.shape[1:] == planes.shape[1:]:
                    planes[kind.span] = source
                else:
                    resample_into(planes[kind.span], source, gain)
