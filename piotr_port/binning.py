"""Features as bytes, with one row for each feature: the form in which boosting reads them."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy import float32 as f32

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
    """The bins of the samples of several `parts`, made anew whenever they are asked for."""

    def __init__(self, parts: Sequence[Samples]) -> None:
        self.parts = parts
        self.n_samples, self.n_features = sum(part.shape[0] for part in parts), parts[0].shape[1]
        self.low, self.step = np.empty((2, self.n_features), f32)

    def fetch(self, wanted: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """A table with the features of all the lists `wanted`, and each list as rows of it."""
        fids = np.unique(np.concatenate(wanted))
        table = np.empty((len(fids), self.n_samples), np.uint8)
        for start in range(0, len(fids), 8):  # Few enough for their floats to stay in the cache.
            self._fill(table[start : start + 8], fids[start : start + 8])
        return table, [fids.searchsorted(own) for own in wanted]

    def threshold(self, fid: int, last_bin: int) -> float:
        """The value below which a fetched feature falls into `last_bin` or a lower one."""
        return float(self.low[fid] + self.step[fid] * f32(last_bin + 0.5))

    def _fill(self, table: np.ndarray, fids: np.ndarray | slice) -> None:
        blocks = [_rows(part[:, fids]) for part in self.parts]
        low = np.min([block.min(axis=1) for block in blocks], axis=0) - _MARGIN
        high = np.max([block.max(axis=1) for block in blocks], axis=0) + _MARGIN
        if not (usable := (low > -1e38) & (high < 1e38)).all():
            fid = np.arange(self.n_features)[fids][usable.argmin()]
            raise InputError(f"Feature {fid} is NaN or infinite in some sample. Mend or drop it.")
        step = np.maximum((high - low) / f32(N_BINS - 1), f32(1e-30))
        self.low[fids], self.step[fids] = low, step
        first = 0
        for block in blocks:
            _quantise(block, low, f32(1) / step, table, first)
            first += block.shape[1]


class StoredBins(Bins):
    """`Bins` that are made once and kept, in one byte for each feature of each sample."""

    def __init__(self, parts: Sequence[Samples]) -> None:
        super().__init__(parts)
        self.table = np.empty((self.n_features, self.n_samples), np.uint8)
        self._blocks = [slice(at, at + _BLOCK) for at in range(0, self.n_features, _BLOCK)]
        run_all(lambda block: self._fill(self.table[block], block), self._blocks)

    def fetch(self, wanted: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The whole table, in which a feature's row is its number."""
        return self.table, wanted

    def reorder(self, order: np.ndarray) -> None:
        """Put the samples in another order."""
        order = order.astype(np.uint32)
        run_all(lambda block: _permute(self.table[block], order), self._blocks)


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
