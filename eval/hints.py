"""Spots results that more likely come from a mistake in a file than from a poor detector."""

from collections.abc import Iterator

import numpy as np

from msped_eval.annotations import Annotations
from msped_eval.protocols import Protocol
from piotr_port.matching import IGNORED, MATCHED, UNMATCHED, Matches

_ENOUGH = 50  # Persons and detections. With fewer, a poor result says little.
_LOW_FPPI = 0.1  # The middle of the range that the MR averages.


def about_detections(boxes: np.ndarray, matches: Matches) -> Iterator[str]:
    """Hints on the `boxes` as they were given."""
    hits = int(np.sum(matches.gt_match == MATCHED))
    persons = np.count_nonzero(matches.gt_match != IGNORED)
    alarms = np.count_nonzero(matches.dt_match == UNMATCHED)
    if not len(boxes):
        yield "It holds no detections."
    elif hits < persons / 2:
        if np.abs(boxes[:, :4]).max() <= 2:
            yield "The boxes look like fractions of the image. They must be in pixels."
        elif (boxes[:, 2:4] > boxes[:, :2]).all():
            yield (
                "In every box w > x and h > y, so these may be corners x1, y1, x2, y2. "
                "They must be x, y, w, h."
            )
        elif (possible := min(persons, alarms)) >= _ENOUGH and hits < possible / 5:
            yield (
                "Hardly a box meets a person. Check that x, y is the top left corner in pixels of "
                "the original image, and that the frames are numbered as in the labels (see --ids)."
            )
    if hits >= _ENOUGH and hits < persons and 0 < alarms < _LOW_FPPI * matches.n_images:
        yield (
            f"Its false alarms end at {alarms / matches.n_images:.2g} per image, but the MR is "
            "averaged up to 1. If boxes with low scores were dropped, keep them."
        )
    if matches.n_duplicates > max(2 * hits, 5):
        yield (
            f"{matches.n_duplicates:,} false alarms are duplicates of a person already found. "
            "The file looks unsuppressed: apply NMS first."
        )


def about_labels(labels: Annotations, protocol: Protocol, n_gt: int) -> Iterator[str]:
    """Hints on the `labels` of the scored frames."""
    if n_gt == 0:
        yield f"No person counts under {protocol.name}, so the miss rate means nothing."
    known = {*protocol.labels, *protocol.ignore_labels}
    for label in sorted(set(labels.labels) - known):
        if label.lower() in map(str.lower, known):
            yield f"Objects labelled {label!r} were deleted: labels must match in letter case."
    outside = (labels.boxes[:, :2] > (protocol.x_range[1], protocol.y_range[1])).any(axis=1)
    if outside.sum() > len(labels.boxes) / 20:
        yield (
            f"{outside.sum():,} boxes lie beyond the borders of {protocol.name}, which is meant "
            "for images 640 pixels wide, and are ignored. The protocol reasonable fits any size."
        )
