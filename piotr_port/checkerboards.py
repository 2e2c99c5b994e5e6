"""The Checkerboards filter bank of Zhang et al. 2015 (thesis 5.1.2).

A response is the mean of a pattern's + cells minus the mean of its - cells. A window has 39 times
as many responses as cells, so they are only ever computed one by one, where they are needed.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from msped_core.errors import check_choice
from msped_core.kernels import kernel

ROWS, COLUMNS = 3, 4  # The size of the largest pattern, in cells.
BANKS = ("intended", "released")


@cache
def patterns(bank: str = "intended") -> list[np.ndarray]:
    """The 39 arrays of signs: for each size a uniform square, the steps and a checkerboard.

    The ``released`` code lists the squares first, and has *scrambled patterns*: it stores the signs
    column by column but reads them row by row. Its trained model needs them that way.
    """
    if bank == "released":
        squares_first = sorted(patterns(), key=lambda signs: signs.min() < 0)
        return [signs.T.reshape(signs.shape) for signs in squares_first]
    found = []
    for columns, rows in np.ndindex(COLUMNS, ROWS):
        y, x = np.indices((rows + 1, columns + 1))
        found += [x >= 0] * (rows == columns)
        found += [x <= edge for edge in range(columns)] + [y <= edge for edge in range(rows)]
        found += [(x + y) % 2 == 0] * (rows > 0 and columns > 0)
    return [np.where(is_plus, 1, -1) for is_plus in found]


def checkerboard_filters(bank: str = "intended") -> np.ndarray:
    """The weights as 3 x 4 x 39. ``intended`` patterns are centred, ``released`` ones top left."""
    filters = np.zeros((ROWS, COLUMNS, len(patterns(bank))), np.float32)
    for k, signs in enumerate(patterns(bank)):
        rows, columns = signs.shape
        top, left = ((ROWS - rows) // 2, (COLUMNS - columns) // 2) if bank == "intended" else (0, 0)
        cells_alike = np.where(signs > 0, (signs > 0).sum(), (signs < 0).sum())
        filters[top : top + rows, left : left + columns, k] = signs / cells_alike
    return filters


@dataclass(frozen=True)
class Checkerboards:
    """The responses of one `bank` in a window of `rows` x `columns` cells with `depth` channels.

    ``intended`` convolves as MATLAB's ``conv2(..., 'same')``, so it reads the cells around the
    window too. Its features go by filter (fastest), row, column and channel. ``released`` lays each
    pattern on the window wherever it fits, and goes by channel (fastest), row, column and filter.
    """

    bank: str
    rows: int
    columns: int
    depth: int

    def __post_init__(self) -> None:
        check_choice("bank of filters", self.bank, BANKS)

    @property
    def margin(self) -> tuple[int, int, int, int]:
        """The cells above, below, left and right of the window that the 3 x 4 `taps` reach."""
        return (1, 1, 1, 2) if self.bank == "intended" else (0, ROWS - 1, 0, COLUMNS - 1)

    @cached_property
    def taps(self) -> np.ndarray:
        """For each filter, the weights of 4 columns of 3 cells."""
        filters = checkerboard_filters(self.bank)
        return np.ascontiguousarray((filters[::-1, ::-1] if self.bank == "intended" else filters).T)

    @property
    def n_features(self) -> int:
        """The number of responses in a window."""
        return int(self._sizes.prod(axis=1).sum()) * self.depth

    @property
    def size(self) -> tuple[int, int]:
        """The rows and columns of a window with its margin."""
        top, bottom, left, right = self.margin
        return top + self.rows + bottom, left + self.columns + right

    def locate(self, fids: np.ndarray) -> tuple[np.ndarray, ...]:
        """The filter, channel, column and row of features; the margin counts from 0."""
        if self.bank == "intended":
            shape = self.depth, self.columns, self.rows, len(self.taps)
            channel, column, row, filters = np.unravel_index(fids, shape)
            return filters, channel, column, row
        counts = self._sizes.prod(axis=1) * self.depth
        filters = counts.cumsum().searchsorted(fids, "right")
        cell, channel = np.divmod(fids - (counts.cumsum() - counts)[filters], self.depth)
        return filters, channel, *np.divmod(cell, self._sizes[filters, 0])

    @cached_property
    def _sizes(self) -> np.ndarray:
        """For each filter, the rows and columns of places that it has."""
        shapes = np.array([signs.shape for signs in patterns(self.bank)])
        return np.maximum((self.rows, self.columns) - (shapes - 1) * (self.bank == "released"), 0)


class Taps(NamedTuple):
    """For each feature, the `weights` of 4 columns of 3 cells. Columns are `height` cells apart."""

    weights: np.ndarray
    height: int

    def reach(self, n_features: int) -> int:
        """How far beyond its first cell a feature reads."""
        if self.weights.shape != (n_features, COLUMNS, ROWS):
            raise ValueError("Each feature needs its own weights.")
        return (COLUMNS - 1) * self.height + ROWS - 1


def feature(values: np.ndarray, at: int, taps: Taps | None, fid: int) -> f32:
    """The value `at` a place, or with `taps` the response there. The forest's kernel calls this."""
    if taps is None:
        return values[at]
    upper = middle = lower = f32(0)
    for x in range(COLUMNS):
        column = at + u64(x * taps.height)
        upper += taps.weights[fid, x, 0] * values[column]
        middle += taps.weights[fid, x, 1] * values[column + u64(1)]
        lower += taps.weights[fid, x, 2] * values[column + u64(2)]
    return upper + middle + lower


@dataclass(frozen=True, eq=False)
class Filtered:
    """The N x F responses of many windows, for `train_forest`. Only their `cells` are stored.

    `cells` has one row for each cell of a window with its margin, and one column for each of at
    least `count` windows. They count in the `units` of their channel, so they can be integers.
    """

    layout: Checkerboards
    cells: np.ndarray
    count: int
    units: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """N and F."""
        return self.count, self.layout.n_features

    def __getitem__(self, index: Any) -> np.ndarray:
        samples, fids = index
        if isinstance(fids, slice):
            fids = np.arange(*fids.indices(self.shape[1]))
        responses = np.empty((len(fids), self.count), np.float32)
        _respond_all(self.cells, *self.reading(fids), responses)
        return responses.T[samples]

    def reading(self, fids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each feature, the rows of `cells` at which its four columns start, and its taps."""
        height, width = self.layout.size
        filters, channel, column, row = self.layout.locate(fids)
        corners = row + height * (column + width * channel)
        taps = self.layout.taps[filters] * self.units[channel, None, None]
        return corners[:, None] + height * np.arange(COLUMNS), taps


def respond(
    cells: np.ndarray, starts: np.ndarray, taps: np.ndarray, out: np.ndarray, begin: u64, end: u64
) -> None:
    """One feature's responses in the windows from `begin` to `end`. Kernels call this."""
    for i in range(begin, end):
        out[i] = 0
    for x in range(COLUMNS):
        w0, w1, w2 = taps[x, 0], taps[x, 1], taps[x, 2]
        if w0 or w1 or w2:
            upper, middle, lower = cells[starts[x]], cells[starts[x] + 1], cells[starts[x] + 2]
            for i in range(begin, end):
                out[i] += w0 * f32(upper[i]) + w1 * f32(middle[i]) + w2 * f32(lower[i])


@kernel(fused=True)
def _respond_all(cells: np.ndarray, starts: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Neighbouring features read the same cells, so all take their turn on a few windows."""
    count, block = out.shape[1], 2048
    for begin in range(0, count, block):
        for f in range(len(starts)):
            respond(cells, starts[f], taps[f], out[f], u64(begin), u64(min(begin + block, count)))
