"""The kinds of false alarm, and what the matches would be without each."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from msped_core.boxes import UNION
from msped_core.errors import check_choice
from msped_eval.result import Result
from piotr_port.matching import IGNORED, MATCHED, UNMATCHED, match, overlapping

KINDS = DUPLICATE, BADLY_PLACED, BACKGROUND = ("duplicate", "badly placed", "background")
NEAR = 0.1  # From this IoU a box is about a labelled one, as in Hoiem et al.'s error analysis.


@dataclass(frozen=True)
class FalseAlarms:
    """The false alarms of a result, by kind.

    duplicate:
        Would be a hit, had a detection with a better score not taken the person.
    badly placed:
        Has an IoU of at least 0.1 with a labelled box, but too little for a match.
    background:
        Any other. A person whom the labels leave out is background, too.
    """

    result: Result

    @cached_property
    def kinds(self) -> np.ndarray:
        """The kind of each detection in the result's `matches`; empty if it is no false alarm."""
        _, best, best_person = self._nearest
        is_false = self.result.matches.dt_match == UNMATCHED
        cases = [~is_false, best_person >= self.result.protocol.iou, best >= NEAR]
        return np.select(cases, ["", DUPLICATE, BADLY_PLACED], BACKGROUND)

    def mended(self, kinds: Collection[str]) -> Result:
        """The result without these kinds of false alarm. No score changes.

        Duplicates and background are ignored. A badly placed box is moved onto its labelled box,
        where it may become a hit; of two boxes on one person, only the better then counts.
        """
        for kind in kinds:
            check_choice("kind of false alarm", kind, KINDS)
        before, chosen = self.result.matches, np.isin(self.kinds, list(kinds))
        after, moved = before, chosen & (self.kinds == BADLY_PLACED)
        if moved.any():
            boxes = before.dt.copy()
            boxes[moved, :4] = before.gt[self._nearest[0][moved]]
            truth = before.gt_image, before.gt, before.gt_match == IGNORED
            after = match(before.n_images, *truth, before.dt_image, boxes, self.result.protocol.iou)
        stays_false = (before.dt_match == UNMATCHED) & ~chosen
        outcome = np.where((after.dt_match == MATCHED) | stays_false, after.dt_match, IGNORED)
        return replace(self.result, matches=replace(after, dt_match=outcome))

    @cached_property
    def _nearest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each detection: the labelled box it overlaps most, that IoU, and a person's best.

        An IoU that is too low to matter counts as 0.
        """
        m = self.result.matches
        nearest, best, best_person = np.zeros(len(m.dt), int), *np.zeros((2, len(m.dt)))
        least = min(NEAR, self.result.protocol.iou)
        for dt, gt, share in overlapping(m.dt_image, m.dt, m.gt_image, m.gt, UNION, least):
            is_person = m.gt_match[gt] != IGNORED
            np.maximum.at(best_person, dt[is_person], share[is_person])
            np.maximum.at(best, dt, share)
            closest = np.flatnonzero(share == best[dt])
            rows, first = np.unique(dt[closest], return_index=True)
            nearest[rows] = gt[closest[first]]
        return nearest, best, best_person
