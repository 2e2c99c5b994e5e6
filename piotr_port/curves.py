"""Curves and their averages: the toolbox's ``bbGt('compRoc')`` (thesis equations 7.2 to 7.6)."""

import math
from dataclasses import dataclass

import numpy as np

from msped_core.boxes import best_first
from piotr_port.matching import IGNORED, MATCHED, Matches

REFERENCE_FPPI = np.array([10 ** (-2 + step / 4) for step in range(9)])


@dataclass(frozen=True, eq=False)
class Curve:
    """One point for each detection that is not ignored, from the best score down.

    `tp` and `fp` are running counts. Equal scores keep the order of their images.
    """

    scores: np.ndarray
    tp: np.ndarray
    fp: np.ndarray
    n_gt: int
    n_images: int

    @classmethod
    def from_matches(cls, matches: Matches) -> "Curve":
        """The curve of all images together."""
        counted = matches.dt_match != IGNORED
        scores, hit = matches.dt[counted, 4], matches.dt_match[counted] == MATCHED
        order = best_first(scores)
        n_gt = int(np.count_nonzero(matches.gt_match != IGNORED))
        return cls(
            scores[order], hit[order].cumsum(), (~hit[order]).cumsum(), n_gt, matches.n_images
        )

    @property
    def fppi(self) -> np.ndarray:
        """False positives per image, over all images."""
        return self.fp / self.n_images

    @property
    def recall(self) -> np.ndarray:
        """The share of the persons that is found; NaN if there are none."""
        return self.tp / (self.n_gt or np.nan)

    @property
    def precision(self) -> np.ndarray:
        """The share of the detections that is right."""
        return self.tp / (self.tp + self.fp)

    def miss_rates(self, fppi: np.ndarray = REFERENCE_FPPI) -> np.ndarray:
        """The miss rate at the last point that is not beyond each `fppi`, with no interpolation."""
        reached = np.searchsorted(self.fppi, fppi, side="right")
        return 1 - np.append(0.0, self.recall)[reached]

    def average_precision(self) -> float:
        """The area under the curve of precision over recall, made monotonic as in Pascal VOC."""
        best_from_here = np.maximum.accumulate(self.precision[::-1])[::-1]
        hits = np.diff(self.tp, prepend=0) > 0
        return float(best_from_here[hits].sum() / (self.n_gt or np.nan))

    def nine_point_precision(self) -> float:
        """The thesis's AP (7.6): the mean precision where recall first reaches 0.01, ..., 1."""
        if self.n_gt == 0:
            return math.nan
        return float(np.append(self.precision, 0)[self.recall.searchsorted(REFERENCE_FPPI)].mean())


def log_average(miss_rates: np.ndarray, floor: float = 0) -> float:
    """The geometric mean of the miss rates, each raised to `floor` first.

    Without a floor, one zero makes the result zero. A floor *swallows NaN*, as MATLAB's ``max``
    does, so a set without persons gets a number that means nothing.
    """
    with np.errstate(divide="ignore"):
        return float(np.exp(np.log(np.fmax(miss_rates, floor) if floor else miss_rates).mean()))
