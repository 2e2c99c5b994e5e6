"""Applies a protocol: which boxes take part, which are ignore regions, and in what shape."""

import numpy as np

from msped_core.boxes import with_aspect_ratio
from msped_core.errors import InputError
from msped_eval.annotations import Annotations
from msped_eval.frames import benchmark_of
from msped_eval.protocols import OCCLUSION_LEVELS, Protocol, Range


def ground_truth(labels: Annotations, protocol: Protocol) -> tuple[np.ndarray, ...]:
    """The image, the box and the ignore flag of each object that the protocol keeps."""
    if labels.prefiltered:
        return labels.image, labels.boxes, labels.ignore
    is_ignore_label = np.isin(labels.labels, protocol.ignore_labels)
    kept = is_ignore_label | np.isin(labels.labels, protocol.labels)
    ignore = labels.ignore | is_ignore_label | ~_within_limits(labels, protocol)
    boxes = _upright(labels.boxes, labels.angle)
    if protocol.gt_aspect_ratio:
        boxes[~ignore] = with_aspect_ratio(boxes[~ignore], protocol.gt_aspect_ratio)
    return labels.image[kept], boxes[kept], ignore[kept]


def truth_of_frames(labels: Annotations, protocol: Protocol) -> list[np.ndarray]:
    """`ground_truth` as rows of ``x, y, w, h, ignore`` for each frame."""
    image, boxes, ignore = ground_truth(labels, protocol)
    starts = image.searchsorted(range(1, len(labels.frames)))
    return np.split(np.column_stack([boxes, ignore]), starts)


def scored_detections(
    image: np.ndarray, boxes: np.ndarray, protocol: Protocol
) -> tuple[np.ndarray, np.ndarray]:
    """The image and the box of each detection that the protocol keeps. Image -1 is left out."""
    kept = image >= 0
    if protocol.dt_min_height is not None:
        kept &= boxes[:, 3] >= protocol.dt_min_height
    if protocol.dt_max_height_exclusive is not None:
        kept &= boxes[:, 3] < protocol.dt_max_height_exclusive
    image, boxes = image[kept], boxes.compress(kept, axis=0)
    if protocol.dt_aspect_ratio:
        boxes = with_aspect_ratio(boxes, protocol.dt_aspect_ratio)
    return image, boxes


def _within_limits(labels: Annotations, protocol: Protocol) -> np.ndarray:
    """All limits apply to the box as it was labelled, before it is reshaped."""
    x, y, width, height = labels.boxes.T
    passes = _within(height, protocol.height_range)
    if protocol.height_upper_exclusive:
        passes &= height < protocol.height_range[1]
    passes &= _within(x, protocol.x_range) & _within(x + width, protocol.x_range)
    passes &= _within(y, protocol.y_range) & _within(y + height, protocol.y_range)
    if protocol.border is not None:
        far = _image_sizes(labels, protocol) - protocol.border
        near, sides = labels.boxes[:, :2], labels.boxes[:, 2:]
        passes &= ((near >= protocol.border) & (near + sides <= far)).all(axis=1)
    if protocol.occlusion is not None:
        passes &= np.isin(labels.occlusion, list(map(OCCLUSION_LEVELS.index, protocol.occlusion)))
    if protocol.visible_range is not None:
        share = visible_share(labels, caltech_driver=protocol.height_upper_exclusive)
        passes &= _within(share, protocol.visible_range)
    return passes


def _image_sizes(labels: Annotations, protocol: Protocol) -> np.ndarray:
    """The width and height of each object's image."""
    if labels.sizes is not None:
        return labels.sizes[labels.image]
    benchmark = benchmark_of(labels.frames)
    if not (size := protocol.image_size or (benchmark and benchmark.image_size)):
        raise InputError(
            f"{protocol.name} needs the size of the images, which {labels.name} does not tell. "
            "Pass the data set with --dataset, or a protocol file with image_size."
        )
    return np.array(size)


def _within(values: np.ndarray, limits: Range) -> np.ndarray:
    return ~((values < limits[0]) | (values > limits[1]))


def visible_share(labels: Annotations, caltech_driver: bool = False) -> np.ndarray:
    """How much of each object is visible, by the rule of the text loader or of Caltech's driver."""
    with np.errstate(divide="ignore", invalid="ignore"):
        share = labels.visible[:, 2:].prod(axis=1) / labels.boxes[:, 2:].prod(axis=1)
    unmarked = ~labels.visible.any(axis=1)
    if caltech_driver:
        return np.where(unmarked, np.inf, share)
    # The text loader takes "occluded, and the visible box is the whole box" to mean hidden.
    hidden = (labels.visible == labels.boxes).all(axis=1)
    return np.select([unmarked | (labels.occlusion == 0), hidden], [1, 0], share)


def _upright(boxes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """A turned box is replaced by the extent of the ellipse inside it."""
    upright, turned = boxes.copy(), degrees % 360 != 0
    if turned.any():
        from scipy.special import cosdg, sindg  # Exact at right angles, as MATLAB's are.

        cos, sin = cosdg(degrees[turned, None]), sindg(degrees[turned, None])
        halves = boxes[turned, 2:] / 2
        reach = np.hypot(halves * cos, halves[:, ::-1] * sin)
        upright[turned] = np.hstack([boxes[turned, :2] + halves - reach, 2 * reach])
    return upright
