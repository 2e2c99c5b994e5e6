"""The search for the split of least weighted error, which is nearly all the work of boosting.

Weights are whole numbers here, so sums are exact, and the result depends neither on the order of
the samples nor on the number of threads. The heaviest samples are counted first. A feature that
errs on them as much as the best one does on all samples cannot win, and is dropped (Appel et al.
2013, "Quickly boosting decision trees").
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u64

from msped_core.kernels import kernel
from msped_core.threads import get_threads, run_all
from piotr_port.binning import N_BINS, StoredBins, first_bin_with, least_error
from piotr_port.filtered_bins import FilteredBins

_UNITS = 2.0**30  # The weight of a node.
_TIER_SHARES = (0.75, 0.9, 0.97, 0.995)  # A tier ends once this share of the weight is counted,
_SMALLEST_TIER = 400  # unless it has too few samples to be worth a look at the histograms.
_GROUP, _FEW = 8, 3  # Features share one pass over the samples, until only a few are left.
_CACHED_BYTES = 2**22  # All nodes of a level take their turn on this much of the table.
_FILTERED_TOGETHER = 512  # Features that share the cells gathered for them.


class Split(NamedTuple):
    """Samples whose feature `fid` is in `last_bin` or below go left. The least tuple is best."""

    error: int
    fid: int
    last_bin: int


def best_splits(
    bins: StoredBins | FilteredBins,
    weights: np.ndarray,
    members: Sequence[np.ndarray],
    candidates: Sequence[np.ndarray],
) -> list[Split | None]:
    """For each node, the first best split, or None if no split lowers its error.

    A node has the samples `members` and may use the features `candidates`, both sorted.
    `weights` are positive for positives and negative for negatives.
    """
    nodes = [_in_tiers(samples, weights) for samples in members]
    count = len(candidates[0])
    is_stored = isinstance(bins, StoredBins)
    blocks = count * bins.n_samples // _CACHED_BYTES if is_stored else count // _FILTERED_TOGETHER
    threads = get_threads()
    each = max(blocks // threads, 1)
    size = -(-count // (threads * each))
    unsplit = [Split(min(totals[-1].tolist()), -1, 0) for *_, totals in nodes]

    def search(start: int) -> list[Split]:
        """Each thread takes a run of blocks, and carries its best splits from one to the next."""
        best = list(unsplit)
        for first in range(start, min(start + each * size, count), size):
            for k, node in enumerate(nodes):
                fids = candidates[k][first : first + size]
                if isinstance(bins, StoredBins):
                    error, place, last_bin = _search(bins.table, fids, *node, best[k].error)
                else:
                    error, place, last_bin = bins.search(fids, node, best[k].error)
                if place >= 0:
                    best[k] = Split(error, fids[place], last_bin)
        return best

    winners = map(min, zip(*run_all(search, range(0, count, each * size)), strict=True))
    return [split if split.fid >= 0 else None for split in winners]


@kernel
def _in_tiers(samples: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """A node's samples from heavy to light, their whole weights, and the tiers.

    For each tier there is its end, and the weights of all negatives and positives up to there.
    """
    total = 0.0
    for sample in samples:
        total += abs(weights[sample])
    units = np.empty(len(samples), np.int32)
    for i in range(len(samples)):
        units[i] = np.rint(weights[samples[i]] * (_UNITS / total))
    # A counting sort by the exponent. What has been rounded to zero comes last, and is left out.
    ranks = 31 - np.maximum((np.abs(units).astype(np.float32).view(np.int32) >> 23) - 126, 0)
    places = np.zeros(33, np.int64)
    for rank in ranks:
        places[rank + 1] += 1
    for rank in range(32):
        places[rank + 1] += places[rank]
    ordered, ordered_units = np.empty_like(samples), np.empty_like(units)
    for i in range(len(samples)):
        place = places[ranks[i]]
        ordered[place], ordered_units[place] = samples[i], units[i]
        places[ranks[i]] += 1

    ends, totals = np.empty(32, np.int64), np.empty((32, 2), np.int64)
    count = start = negative = positive = share = 0
    for rank in range(31):
        for i in range(places[rank - 1] if rank else 0, places[rank]):
            negative, positive = (
                negative - min(ordered_units[i], 0),
                positive + max(ordered_units[i], 0),
            )
        is_due = share < len(_TIER_SHARES) and negative + positive >= _TIER_SHARES[share] * _UNITS
        has_room = min(places[rank] - start, places[30] - places[rank]) >= _SMALLEST_TIER
        if rank == 30 or (is_due and has_room):
            ends[count], totals[count, 0], totals[count, 1] = places[rank], negative, positive
            count, start = count + 1, places[rank]
            while share < len(_TIER_SHARES) and negative + positive >= _TIER_SHARES[share] * _UNITS:
                share += 1
    return ordered, ordered_units, ends[:count], totals[:count]


@kernel
def _search(
    table: np.ndarray,
    rows: np.ndarray,
    samples: np.ndarray,
    units: np.ndarray,
    ends: np.ndarray,
    totals: np.ndarray,
    least: int,
) -> tuple[int, int, int]:
    """The error, the place in `rows` and the bin of the first best split below `least`."""
    histograms, errors = np.empty(_GROUP * N_BINS, np.int32), np.empty(_GROUP, np.int64)
    group, best, best_bin = np.empty(_GROUP, np.int64), -1, 0
    for first in range(0, len(rows), _GROUP):
        histograms[:], errors[:], n_alive = 0, 0, _GROUP
        for k in range(_GROUP):
            group[k] = rows[min(first + k, len(rows) - 1)]
        for tier in range(len(ends)):
            span = u64(ends[tier - 1] if tier else 0), u64(ends[tier])
            if n_alive > _FEW:
                _count_group(histograms, table, group, samples, units, span)
            else:
                for k in range(_GROUP):
                    if errors[k] < least:
                        _count_one(histograms, k, table, group[k], samples, units, span)
            negatives, positives = totals[tier, 0], totals[tier, 1]
            if min(negatives, positives) < least:  # No feature can be dropped yet.
                continue
            n_alive = 0
            for k in range(_GROUP):
                if errors[k] < least:
                    errors[k] = least_error(histograms, k * N_BINS, negatives, positives)
                    n_alive += errors[k] < least
            if not n_alive:
                break
        for k in range(_GROUP):
            if errors[k] < least:
                least, best = errors[k], first + k
                best_bin = first_bin_with(least, histograms, k * N_BINS, totals[-1])
    return least, best, best_bin


def _count_group(
    histograms: np.ndarray,
    table: np.ndarray,
    group: np.ndarray,
    samples: np.ndarray,
    units: np.ndarray,
    span: tuple[u64, u64],
) -> None:
    a, b, c, d = table[group[0]], table[group[1]], table[group[2]], table[group[3]]
    e, f, g, h = table[group[4]], table[group[5]], table[group[6]], table[group[7]]
    for i in range(span[0], span[1]):
        sample, weight = samples[i], units[i]
        histograms[a[sample]] += weight
        histograms[b[sample] + u64(N_BINS)] += weight
        histograms[c[sample] + u64(2 * N_BINS)] += weight
        histograms[d[sample] + u64(3 * N_BINS)] += weight
        histograms[e[sample] + u64(4 * N_BINS)] += weight
        histograms[f[sample] + u64(5 * N_BINS)] += weight
        histograms[g[sample] + u64(6 * N_BINS)] += weight
        histograms[h[sample] + u64(7 * N_BINS)] += weight


def _count_one(
    histograms: np.ndarray,
    k: int,
    table: np.ndarray,
    fid: int,
    samples: np.ndarray,
    units: np.ndarray,
    span: tuple[u64, u64],
) -> None:
    own, bins = histograms[k * N_BINS :], table[fid]
    for i in range(span[0], span[1]):
        own[bins[samples[i]]] += units[i]
