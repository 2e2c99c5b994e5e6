"""Boosting on Checkerboards responses that are too many to store.

A response is made only for the samples of the node that asks for it, from the heaviest to the
lightest, and only for as long as its feature can still win; see `splits`.
"""

from collections.abc import Sequence

import numpy as np
from numpy import float32 as f32
from numpy import uint64 as u64

from msped_core.kernels import kernel
from msped_core.threads import parallel_map
from piotr_port.binning import N_BINS, Bins, first_bin_with, least_error
from piotr_port.checkerboards import COLUMNS, ROWS, Filtered, respond

_CHUNK = 256  # Samples whose cells are gathered together.


class FilteredBins(Bins):
    """`Bins` of which only the ranges are kept. The `parts` are negatives and positives."""

    def __init__(self, parts: Sequence[Filtered]) -> None:
        super().__init__(parts)
        self._negatives, self._positives = first, second = parts
        if first.layout != second.layout or not np.array_equal(first.units, second.units):
            raise ValueError("Negatives and positives need the same layout and units.")
        for _ in parallel_map(self._measure, self._blocks):
            pass

    def row(self, fid: int) -> np.ndarray:
        """The bins of one feature."""
        table = np.empty((1, self.n_samples), np.uint8)
        self._fill(table, slice(fid, fid + 1))
        return table[0]

    def search(
        self, fids: np.ndarray, node: tuple[np.ndarray, ...], least: int
    ) -> tuple[int, int, int]:
        """The error, the place in `fids` and the bin of the first best split below `least`."""
        cells = self._negatives.cells, self._positives.cells, self._negatives.count
        features = *self._negatives.reading(fids), self.low[fids], f32(1) / self.step[fids]
        return _search(*cells, *features, *node, least)


@kernel(fused=True)
def _search(
    negatives: np.ndarray,
    positives: np.ndarray,
    n_negatives: int,
    starts: np.ndarray,
    taps: np.ndarray,
    low: np.ndarray,
    per_step: np.ndarray,
    samples: np.ndarray,
    units: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
    least: int,
) -> tuple[int, int, int]:
    histograms, errors = np.zeros(len(starts) * N_BINS, np.int32), np.zeros(len(starts), np.int64)
    values, bins = np.empty(_CHUNK, f32), np.empty(_CHUNK, np.uint8)
    alive = np.arange(len(starts))
    for tier in range(len(ends)):
        # 1. The cells that the remaining features read, and where each will be among them.
        is_read = np.zeros(len(negatives), np.bool_)
        for f in alive:
            for x in range(COLUMNS):
                if taps[f, x, 0] or taps[f, x, 1] or taps[f, x, 2]:
                    for y in range(ROWS):
                        is_read[starts[f, x] + y] = True
        rows, places = np.flatnonzero(is_read), np.empty(len(negatives), np.int64)
        for place, row in enumerate(rows):
            places[row] = place
        gathered, own_starts = np.empty((len(rows), _CHUNK), f32), np.empty(COLUMNS, np.int64)

        for first in range(ends[tier - 1] if tier else 0, ends[tier], _CHUNK):
            # 2. Those cells of a few samples, side by side.
            count = min(_CHUNK, ends[tier] - first)
            chosen, weights = samples[first:], units[first:]
            for place, row in enumerate(rows):
                for i in range(count):
                    if chosen[i] < n_negatives:
                        gathered[place, i] = negatives[row, chosen[i]]
                    else:
                        gathered[place, i] = positives[row, u64(chosen[i] - n_negatives)]
            # 3. Each feature's responses, their bins, and its histogram.
            for f in alive:
                for x in range(COLUMNS):
                    own_starts[x] = places[starts[f, x]]
                respond(gathered, own_starts, taps[f], values, u64(0), u64(count))
                start, scale = low[f], per_step[f]
                for i in range(count):  # A loop of its own, so that it rounds as in `StoredBins`.
                    values[i] = (values[i] - start) * scale
                for i in range(count):
                    bins[i] = np.minimum(np.int32(values[i] + f32(0.5)), N_BINS - 1)
                for i in range(count):
                    histograms[u64(f * N_BINS) + bins[i]] += weights[i]

        for f in alive:
            errors[f] = least_error(histograms, int(f) * N_BINS, totals[tier, 0], totals[tier, 1])
        alive = alive[errors[alive] < least]
        if len(alive) == 0:
            return least, -1, 0
    best = alive[errors[alive].argmin()]
    return errors[best], best, first_bin_with(errors[best], histograms, best * N_BINS, totals[-1])
