"""Features as bytes, with one row for each feature: the form in which boosting reads them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from msped_core.errors import InputError
from msped_core.kernels import kernel
from msped_core.threads import run_all

N_BINS = 256
_MARGIN = f32(0.01)  # The range of a feature is widened by this at both ends.
_BLOCK = 64  # Features that are read together.


class Samples(Protocol):
    """N x F features of which columns can be read: an array, an HDF5 data set or `Filtered`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """N and F."""

    def __getitem__(self, index: Any, /) -> np.ndarray: ...


class Bins:
    """The bins of the samples of several `parts`. A feature's start at `low`, `step` apart."""

    def __init__(self, parts: Sequence[Samples]) -> None:
        self.parts = parts
        self.n_samples, self.n_features = sum(part.shape[0] for part in parts), parts[0].shape[1]
        self.low, self.step = np.empty((2, self.n_features), f32)
        self._blocks = [slice(at, at + _BLOCK) for at in range(0, self.n_features, _BLOCK)]

    def threshold(self, fid: int, last_bin: int) -> float:
        """The value below which a feature falls into `last_bin` or a lower one."""
        return float(self.low[fid] + self.step[fid] * f32(last_bin + 0.5))

    def _measure(self, fids: slice) -> list[np.ndarray]:
        """Find the range of these features, and return their values in each part."""
        blocks = [_rows(part[:, fids]) for part in self.parts]
        low = np.min([block.min(axis=1) for block in blocks], axis=0) - _MARGIN
        high = np.max([block.max(axis=1) for block in blocks], axis=0) + _MARGIN
        if not (usable := (low > -1e38) & (high < 1e38)).all():
            fid = fids.start + usable.argmin()
            raise InputError(f"Feature {fid} is NaN or infinite in some sample. Mend or drop it.")
        self.low[fids] = low
        self.step[fids] = np.maximum((high - low) / f32(N_BINS - 1), f32(1e-30))
        return blocks

    def _fill(self, table: np.ndarray, fids: slice) -> None:
        first = 0
        for block in self._measure(fids):
            _quantise(block, self.low[fids], f32(1) / self.step[fids], table, first)
            first += block.shape[1]


class StoredBins(Bins):
    """`Bins` that are made once and kept, in one byte for each feature of each sample."""

    def __init__(self, parts: Sequence[Samples]) -> None:
        super().__init__(parts)
        self.table = np.empty((self.n_features, self.n_samples), np.uint8)
        run_all(lambda block: self._fill(self.table[block], block), self._blocks)

    def row(self, fid: int) -> np.ndarray:
        """The bins of one feature."""
        return self.table[fid]

    def reorder(self, order: np.ndarray) -> None:
        """Put the samples in another order."""
        order = order.astype(np.uint32)
        run_all(lambda block: _permute(self.table[block], order), self._blocks)


def least_error(histograms: np.ndarray, start: int, negatives: int, positives: int) -> int:
    """The error of the best split of the histogram at `start`, whose weights are signed.

    With s the weight on the left of a split, calling the left side positive errs by
    ``positives - s``, and calling it negative by ``negatives + s``. So one histogram is enough.
    """
    left = highest = lowest = 0
    for i in range(N_BINS):
        left += histograms[u64(start + i)]
        highest, lowest = max(highest, left), min(lowest, left)
    return min(positives - highest, negatives + lowest)


def first_bin_with(error: int, histograms: np.ndarray, start: int, totals: np.ndarray) -> int:
    """The last bin on the left of the first split that has this `least_error`."""
    last_bin, left = -1, 0
    while min(totals[1] - left, totals[0] + left) != error:
        last_bin += 1
        left += histograms[start + last_bin]
    return last_bin


def _rows(columns: np.ndarray) -> np.ndarray:
    """The transpose, as contiguous float32. OpenCV copies in tiles, which NumPy does not."""
    import cv2

    columns = np.asarray(columns, f32)
    return columns.T if columns.flags.f_contiguous else cv2.transpose(columns)


@kernel
def _quantise(
    values: np.ndarray, low: np.ndarray, per_step: np.ndarray, table: np.ndarray, first: int
) -> None:
    for row in range(len(values)):
        source, target, start, scale = values[row], table[row, first:], low[row], per_step[row]
        for i in range(len(source)):
            target[i] = min(np.int32((source[i] - start) * scale + f32(0.5)), N_BINS - 1)


@kernel
def _permute(table: np.ndarray, order: np.ndarray) -> None:
    moved = np.empty(len(order), np.uint8)
    for row in range(len(table)):
        for i in range(len(order)):
            moved[i] = table[row, order[i]]
        for i in range(len(order)):
            table[row, i] = moved[i]
