"""The features of training windows, and where they are kept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from piotr_port.binning import Samples
from piotr_port.checkerboards import Checkerboards, Filtered
from piotr_port.decorrelation import cell_side, ldcf
from piotr_port.smoothing import conv_tri
from piotr_port.windows import Windows, as_pair

_LEVELS = 2**16 - 1
_HEADROOM = 4  # A negative's cell may be this many times the largest among the positives.


@dataclass(frozen=True, eq=False)
class Features:
    """How `windows` become features: channels, blurred by `smooth`, then perhaps filtered."""

    windows: Windows
    smooth: float
    filters: np.ndarray | None = None
    checkerboards: str | None = None

    @cached_property
    def cells(self) -> tuple[int, int]:
        """The rows and columns of the model."""
        cell = cell_side(self.windows.channels.shrink, self.filters is not None)
        return self.windows.model_ds_pad[0] // cell, self.windows.model_ds_pad[1] // cell

    @cached_property
    def layout(self) -> Checkerboards | None:
        """The responses of a Checkerboards model."""
        depth = self.windows.channels.depth
        return Checkerboards(self.checkerboards, *self.cells, depth) if self.checkerboards else None

    def planes(self, window: np.ndarray) -> np.ndarray:
        """The central cells of a window, as C x W x H. Checkerboards adds its margin."""
        channels = conv_tri(self.windows.channels.of_prepared(*as_pair(window)), self.smooth)
        if self.filters is not None:
            channels = ldcf(channels, self.filters)
        (rows, columns), (height, width, _) = self.cells, channels.shape
        top, bottom, left, right = self.layout.margin if self.layout else (0, 0, 0, 0)
        y, x = (height - rows) // 2, (width - columns) // 2
        return channels.T[:, x - left : x + columns + right, y - top : y + rows + bottom].copy()


class Store:
    """Room for the features of `capacity` windows, in numbered slots.

    For Checkerboards it holds the cells before filtering, as 16-bit multiples of `units`: an 80th
    of the memory that the responses would take as floats.
    """

    def __init__(self, features: Features, capacity: int, units: np.ndarray | None) -> None:
        self.features, self.units = features, units
        size = features.planes(np.zeros((*features.windows.size, self._depth), np.uint8)).size
        self._slots: np.ndarray
        if units is None:
            self._slots = np.empty((capacity, size), np.float32)
        else:
            self._slots = np.empty((size, capacity), np.uint16).T

    @property
    def _depth(self) -> int:
        return 4 if self.features.windows.channels.thermal else 3

    def fill(self, slots: np.ndarray, places: np.ndarray, what: str, flip: bool = False) -> None:
        """Put the windows at `places` into `slots`. With `flip`, their mirror images follow."""

        def rows_of(window: np.ndarray) -> list[np.ndarray]:
            return [self._row(view) for view in [window, window[:, ::-1]][: 1 + flip]]

        for rows, features in self.features.windows.map(rows_of, places, what):
            self._slots[slots[rows, None] + np.arange(1 + flip)] = features

    def first(self, count: int) -> Samples:
        """The first `count` slots, as boosting takes them."""
        if self.features.layout and self.units is not None:
            return Filtered(self.features.layout, self._slots.T, count, self.units)
        return self._slots[:count]

    def _row(self, window: np.ndarray) -> np.ndarray:
        planes = self.features.planes(window)
        if self.units is None:
            return planes.ravel()
        return (planes / self.units[:, None, None] + 0.5).clip(0, _LEVELS).astype(np.uint16).ravel()


def fit_units(features: Features, places: np.ndarray) -> np.ndarray | None:
    """What one step of a stored cell stands for, in each channel. Only Checkerboards needs it."""
    if not features.layout:
        return None
    peaks = features.windows.map(lambda w: features.planes(w).max(axis=(1, 2)), places, "Measuring")
    highest = np.max([peak for _, of_frame in peaks for peak in of_frame], axis=0)
    return (np.maximum(highest, 1e-3) * _HEADROOM / _LEVELS).astype(np.float32)
