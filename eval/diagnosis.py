"""Why a detector loses: whom it misses, and what its false alarms cost."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from msped_core.boxes import best_first
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_eval.annotations import MOSTLY_VISIBLE, Annotations
from msped_eval.false_alarms import KINDS, FalseAlarms
from msped_eval.formats.detection_files import DetectionSource
from msped_eval.frames import in_subset
from msped_eval.loading import AnnotationSource, load_annotations
from msped_eval.protocols import OCCLUSION_LEVELS, load_protocol
from msped_eval.result import Result
from msped_eval.scoring import ProtocolSource, default_protocols, evaluate
from msped_eval.selection import ground_truth, visible_share
from piotr_port.matching import IGNORED, MATCHED, match

# Where the devkit's far, medium and near scales meet, with the medium one cut at 55 and at 80.
_HEIGHTS = (45, 55, 80, 115)


class Misses(NamedTuple):
    """A `group` of `persons`. Of those `missed`, the `never_found` have no hit at any score."""

    group: str
    persons: int
    missed: int
    never_found: int


class Alarms(NamedTuple):
    """The `number` of false alarms of one `kind`, and the MR if there were none at any score."""

    kind: str
    number: int
    mended_mr: float


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A result's errors, at the threshold that gives at most `fppi` false positives per image.

    `labels` are those of the scored frames.
    """

    result: Result
    labels: Annotations
    fppi: float

    @cached_property
    def accepted(self) -> np.ndarray:
        """The hits and false alarms down to the threshold, best first, as rows of the matches."""
        matches = self.result.matches
        counted = np.flatnonzero(matches.dt_match != IGNORED)
        reached = np.searchsorted(self.result.curve.fppi, self.fppi, side="right")
        return counted[best_first(matches.dt[counted, 4])[:reached]]

    @property
    def threshold(self) -> float | None:
        """The lowest score that is accepted, if any is."""
        return float(self.result.matches.dt[self.accepted[-1], 4]) if len(self.accepted) else None

    @cached_property
    def missed(self) -> np.ndarray:
        """For each labelled box in the matches, whether it is a person who is missed."""
        m, rows = self.result.matches, np.sort(self.accepted)
        ignore, iou = m.gt_match == IGNORED, self.result.protocol.iou
        found = match(m.n_images, m.gt_image, m.gt, ignore, m.dt_image[rows], m.dt[rows], iou)
        return ~ignore & (found.gt_match != MATCHED)

    @cached_property
    def misses(self) -> dict[str, list[Misses]]:
        """For ``all``, and by ``height``, ``occlusion`` and ``time`` if the labels tell them."""
        matches = self.result.matches
        counts = matches.gt_match != IGNORED
        missed, never = self.missed[counts], matches.gt_match[counts] != MATCHED
        return {
            trait: [
                Misses(name, int(rows.sum()), int(missed[rows].sum()), int(never[rows].sum()))
                for name, rows in groups.items()
                if rows.any()
            ]
            for trait, groups in self._groups(counts).items()
        }

    @cached_property
    def false_alarms(self) -> FalseAlarms:
        """The kind of each false alarm."""
        return FalseAlarms(self.result)

    @cached_property
    def alarms(self) -> list[Alarms]:
        """The false alarms of each kind, and then of ``all`` kinds."""
        accepted = self.false_alarms.kinds[self.accepted]
        return [
            Alarms(name, int(np.isin(accepted, kinds).sum()), self.false_alarms.mended(kinds).mr)
            for name, kinds in ({kind: (kind,) for kind in KINDS} | {"all": KINDS}).items()
        ]

    def summary(self) -> dict[str, Any]:
        """The result's numbers with both tables, ready for JSON."""
        return self.result.summary() | {
            "fppi": self.fppi,
            "threshold": self.threshold,
            "misses": {by: [row._asdict() for row in rows] for by, rows in self.misses.items()},
            "false_alarms": [row._asdict() for row in self.alarms],
        }

    def _groups(self, counts: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        """Which of the persons belong to each group."""
        labels, matches = self.labels, self.result.matches
        image, height = matches.gt_image[counts], matches.gt[counts, 3]
        names = [f"{low} to under {high} px" for low, high in pairwise(_HEIGHTS)]
        names = [f"under {_HEIGHTS[0]} px", *names, f"from {_HEIGHTS[-1]} px"]
        groups = {
            "all": {"all": np.ones(len(image), bool)},
            "height": {name: np.digitize(height, _HEIGHTS) == n for n, name in enumerate(names)},
        }
        if not labels.prefiltered and (levels := self._occlusion_levels()).any():
            groups["occlusion"] = {name: levels == n for n, name in enumerate(OCCLUSION_LEVELS)}
        if labels.times or any(usual.frames != "all" for usual in default_protocols(labels)):
            groups["time"] = {
                time: in_subset(labels.frames, time, labels.times)[image]
                for time in ("day", "night")
            }
        return groups

    def _occlusion_levels(self) -> np.ndarray:
        """Each person's level. Caltech's labels give a visible part, and no level for heavy."""
        labels, protocol = self.labels, self.result.protocol
        share = visible_share(labels, caltech_driver=protocol.height_upper_exclusive)
        levels = np.where(share < MOSTLY_VISIBLE, 2, np.maximum(labels.occlusion, share < 1))
        kept = np.isin(labels.labels, protocol.labels + protocol.ignore_labels)
        image, _, ignore = ground_truth(labels, protocol)
        return levels[kept][~ignore][image[~ignore].argsort(kind="stable")]


def diagnose(
    detections: DetectionSource,
    annotations: AnnotationSource,
    protocol: ProtocolSource = "devkit-reasonable",
    *,
    fppi: float = 0.1,
    split: StrPath | None = None,
    data: StrPath | None = None,
) -> Diagnosis:
    """Score detections as `evaluate` does, and sort their errors.

    The default `fppi` is the middle of the nine points that the MR averages.
    """
    if not 0 <= fppi < math.inf:
        raise InputError(f"fppi must be a number from 0 up, such as 0.1, not {fppi:g}.")
    protocol = load_protocol(protocol)
    labels = load_annotations(annotations, split, data, protocol)
    result = evaluate(detections, labels, protocol, data=data)
    result.check_persons()
    return Diagnosis(result, labels.select(result.frames), fppi)
