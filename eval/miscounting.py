"""Refuses frame numbers that count other frames than the labels have.

A file of positions does not say which frames it was made from, and each frame that one side lacks
shifts all that follow. The boxes give that away: on the wrong frames they meet nobody.
"""

from typing import NoReturn

import numpy as np

from msped_core.boxes import best_first, overlap
from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.frames import benchmark_of

_FEWEST, _MOST = 5, 200  # Frames whose best box is taken as evidence.
_BY_CHANCE = 0.1  # On the wrong frames, less than this share of them meets a labelled box.


def ends_early(last: int, n_frames: int) -> bool:
    """Whether more frames follow the `last` with a detection than are likely to have none."""
    return last > 0 and n_frames - last > max(10, n_frames / 10)


def remedy(detections: Detections) -> str:
    """How to say which frames the numbers in a file count."""
    if detections.keyed_by == "id":
        return (
            "Give the COCO file that its ids come from as --ids, or --ids 1 if they count the "
            "frames from 1. If it covers other frames, name those with --split."
        )
    return "Name its own frames with --split or --dataset."


def check_numbering(detections: Detections, labels: Annotations, last_scored: int) -> None:
    """Refuse a benchmark's detections that fit other frames better, or end early and fit none."""
    if not (benchmark := benchmark_of(labels.frames)):
        return
    n_all, last = len(labels.frames), int(detections.image.max(initial=-1)) + 1
    unused_at_start = int(detections.image.min(initial=last))
    shifts = range(min(n_all - len(benchmark.test_frames), -unused_at_start), n_all - last + 1)
    if len(shifts) == 1 or len(rows := _last_best_boxes(detections)) < _FEWEST:
        return
    fits = _fits(detections.image[rows], detections.boxes[rows], labels, shifts)
    as_given, best = fits[shifts.index(0)], shifts[fits.argmax()]
    if fits.max() >= 2 * (as_given + _FEWEST):
        away = f"{abs(best):,} frame{'s' * (abs(best) > 1)} {'later' if best > 0 else 'earlier'}"
        _refuse(detections, labels, f"its last boxes fit the labels {away}")
    ends_with_the_scored = not ends_early(*sorted([last, last_scored]))
    if ends_early(last, n_all) and not ends_with_the_scored and as_given < _BY_CHANCE * len(rows):
        _refuse(detections, labels, f"its numbers end at {last:,} and its boxes fit no labels")


def _last_best_boxes(detections: Detections) -> np.ndarray:
    """The row of each frame's best box, in the later half of the frames that have any."""
    present = np.flatnonzero(np.bincount(detections.image))
    used = present[len(present) // 2 :][-_MOST:]
    rows = np.flatnonzero(np.isin(detections.image, used))
    rows = rows[best_first(detections.boxes[rows, 4])]
    return rows[np.unique(detections.image[rows], return_index=True)[1]]


def _fits(image: np.ndarray, boxes: np.ndarray, labels: Annotations, shifts: range) -> np.ndarray:
    """For each of the `shifts`, how many of the boxes meet a labelled one that many frames on."""
    near = np.flatnonzero(labels.image >= image.min() + shifts.start)
    frames, labelled = labels.image[near], labels.boxes[near].T
    met = [
        np.unique(frames[overlap(box, labelled) >= 0.5]) - own
        for own, box in zip(image, boxes, strict=True)
    ]
    return np.histogram(np.concatenate(met), np.arange(shifts.start, shifts.stop + 1) - 0.5)[0]


def _refuse(detections: Detections, labels: Annotations, evidence: str) -> NoReturn:
    raise InputError(
        f"{detections.name} seems to count other frames than the {len(labels.frames):,} of "
        f"{labels.name}: {evidence}. {remedy(detections)}"
    )
