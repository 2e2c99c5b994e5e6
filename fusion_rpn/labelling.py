"""What each anchor should say, and which of them a step learns from."""

from typing import NamedTuple

import numpy as np

from fusion_rpn.anchors import STRIDE, anchors, encode, to_blob
from fusion_rpn.preprocessing import Size
from fusion_rpn.training_settings import TrainingSettings
from msped_core.boxes import FIRST, overlap

LABEL_INPUTS = ("labels", "labels_weights", "bbox_targets", "bbox_loss_weights")


class Labels(NamedTuple):
    """The anchors of each kind, by their indices, and every anchor's offsets to its person.

    `near` anchors are neither positive nor negative, but lie on a person.
    """

    grid: Size
    positive: np.ndarray
    near: np.ndarray
    negative: np.ndarray
    offsets: np.ndarray


class Normalisation(NamedTuple):
    """The mean and the standard deviation of the four offsets. The net learns them scaled."""

    mean: np.ndarray
    deviation: np.ndarray


def label(truth: np.ndarray, size: Size, settings: TrainingSettings) -> Labels:
    """Label the anchors of a net's input of this `size`.

    `truth` has rows of ``x, y, w, h, ignore`` in that input's pixels, counted inclusively.
    """
    grid = -(-size[0] // STRIDE), -(-size[1] // STRIDE)
    boxes = anchors(grid, settings)
    is_person = truth[:, 4] == 0
    overlaps = overlap(boxes.T[:, :, None], truth.T)
    with_persons = overlaps[:, is_person]
    closest = with_persons.max(axis=1, initial=0)

    is_best = ((with_persons == with_persons.max(axis=0)) & (with_persons > 0)).any(axis=1)
    is_positive = (is_best & settings.best_anchors) | (closest >= settings.foreground_overlap)
    is_negative = ~is_positive & (overlaps.max(axis=1, initial=0) < settings.background_overlap)
    if settings.respect_ignored:
        is_negative &= (overlap(boxes.T[:, :, None], truth[~is_person].T, FIRST) < 0.5).all(axis=1)
    elif not is_person.any():  # The code does not look at the ignore regions of such a frame.
        is_negative[:] = True

    is_on_person = is_positive | (closest >= settings.background_overlap)
    if not settings.cross_border:
        last = boxes[:, :2] + boxes[:, 2:] - 1
        is_on_person &= ((boxes[:, :2] >= 1) & (last <= size[::-1])).all(axis=1)
    offsets = np.zeros_like(boxes)
    if is_on_person.any():
        persons = truth[is_person][with_persons[is_on_person].argmax(axis=1)]
        offsets[is_on_person] = encode(persons, boxes[is_on_person])
    kinds = is_on_person & is_positive, is_on_person & ~is_positive, is_negative
    positive, near, negative = map(np.flatnonzero, kinds)
    return Labels(grid, positive, near, negative, offsets)


def sample(
    labels: Labels,
    scores: np.ndarray,
    normalisation: Normalisation,
    settings: TrainingSettings,
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    """The four `LABEL_INPUTS` for one image. `scores` rank the anchors as the net does just now.

    Missing positives are not replaced by negatives: the others weigh more, in both losses.
    """
    positive = random.permutation(labels.positive)[: settings.positives]
    n_hard = round(settings.hard_share * settings.negatives)
    negative = labels.negative
    if n_hard:
        negative = negative[np.argsort(-scores[negative], kind="stable")]
    drawn = random.permutation(negative[n_hard:])[: settings.negatives - n_hard]

    classes, class_weights = np.zeros((2, len(labels.offsets)), np.float32)
    targets, box_weights = np.zeros((2, *labels.offsets.shape), np.float32)
    weight = settings.positives / max(len(positive), 1)
    boxed = [*positive, *labels.near]  # The anchors that learn a box.
    classes[positive], class_weights[positive] = 1, weight
    class_weights[[*negative[:n_hard], *drawn]] = 1
    targets[boxed] = (labels.offsets[boxed] - normalisation.mean) / normalisation.deviation
    box_weights[boxed] = weight
    rows = classes, class_weights, targets, box_weights
    return {name: to_blob(each, labels.grid) for name, each in zip(LABEL_INPUTS, rows, strict=True)}
