"""Matching detections with ground truth: the toolbox's ``bbGt('evalRes')`` (thesis 7.1)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from msped_core.boxes import FIRST, UNION, best_first, overlap
from msped_core.errors import InputError

MATCHED, UNMATCHED, IGNORED = 1, 0, -1
MAX_PAIRS = 10**8  # Detections times labelled boxes, in one image.
_PAIRS_AT_ONCE = 2**16
_CROWD = 8  # Labelled boxes in an image.


@dataclass(frozen=True, eq=False)
class Matches:
    """What became of each box: `MATCHED` (1), `UNMATCHED` (0) or `IGNORED` (-1).

    Boxes are in order of their image. Within one, `gt` has the persons before the ignore regions
    and `dt` runs from the best score down; otherwise both keep the order in which they came.
    `n_duplicates` counts the false positives that lie on a person who was already taken.
    """

    n_images: int
    gt_image: np.ndarray
    gt: np.ndarray
    gt_match: np.ndarray
    dt_image: np.ndarray
    dt: np.ndarray
    dt_match: np.ndarray
    n_duplicates: int


def match(
    n_images: int,
    gt_image: np.ndarray,
    gt: np.ndarray,
    ignore: np.ndarray,
    dt_image: np.ndarray,
    dt: np.ndarray,
    iou: float = 0.5,
) -> Matches:
    """Match the detections `dt` (x, y, w, h, score) with the boxes `gt` of the same image.

    Each detection in turn takes the free person that it overlaps most, if that is at least `iou`;
    among equals the later person. Failing that, it is ignored if a region marked in `ignore`
    covers at least `iou` of the detection's own area.
    """
    _check_pairs(n_images, gt_image, dt_image)
    by_gt = np.lexsort((ignore, gt_image))
    gt_image, gt, ignore = gt_image[by_gt], gt[by_gt], ignore[by_gt]
    by_dt = _by_image_and_score(dt_image, dt[:, 4])
    dt_image, dt = dt_image[by_dt], dt.take(by_dt, axis=0)
    gt_match = np.where(ignore, IGNORED, UNMATCHED).astype(np.int8)
    dt_match = np.full(len(dt), UNMATCHED, np.int8)

    for detections, _, _ in overlapping(dt_image, dt, gt_image[ignore], gt[ignore], FIRST, iou):
        dt_match[detections] = IGNORED

    persons = np.flatnonzero(~ignore)
    on_a_person = np.zeros(len(dt), bool)
    is_taken = np.zeros(len(persons), bool)
    for detections, near, share in overlapping(
        dt_image, dt, gt_image[persons], gt[persons], UNION, iou
    ):
        on_a_person[detections] = True
        free = ~is_taken[near]
        hits = _take_in_turn(detections[free], near[free], share[free])
        is_taken[list(hits)] = True
        dt_match[list(hits.values())] = MATCHED
    gt_match[persons[is_taken]] = MATCHED
    n_duplicates = int(np.sum(on_a_person & (dt_match == UNMATCHED)))
    return Matches(n_images, gt_image, gt, gt_match, dt_image, dt, dt_match, n_duplicates)


def hits_by_iou(matches: Matches, used: np.ndarray, ious: np.ndarray) -> np.ndarray:
    """How many persons `match` would find at each of `ious`, with only the detections `used`."""
    is_person = matches.gt_match != IGNORED
    truth = matches.gt_image[is_person], matches.gt[is_person]
    is_taken = np.zeros((len(ious), is_person.sum()), bool)
    pairs = overlapping(
        matches.dt_image[used], matches.dt[used], *truth, UNION, ious.min(initial=1)
    )
    for detections, near, share in pairs:
        for iou, taken in zip(ious, is_taken, strict=True):
            free = (share >= iou) & ~taken[near]
            taken[list(_take_in_turn(detections[free], near[free], share[free]))] = True
    return is_taken.sum(axis=1)


def _check_pairs(n_images: int, gt_image: np.ndarray, dt_image: np.ndarray) -> None:
    labelled, found = (np.bincount(image, minlength=n_images) for image in (gt_image, dt_image))
    if (too_many := labelled * found > MAX_PAIRS).any():
        image = too_many.argmax()
        raise InputError(
            f"Frame {image + 1} has {found[image]:,} detections and {labelled[image]:,} labelled "
            f"boxes, which is over the limit of {MAX_PAIRS:,} pairs. Keep only its best detections."
        )


def _take_in_turn(detections: np.ndarray, persons: np.ndarray, share: np.ndarray) -> dict[int, int]:
    """From each person who is found to their detection, given the pairs that overlap enough."""
    in_turn = np.lexsort((-persons, -share, detections))
    hits: dict[int, int] = {}
    served = -1
    for detection, person in zip(
        detections[in_turn].tolist(), persons[in_turn].tolist(), strict=True
    ):
        if detection != served and person not in hits:
            hits[person] = served = detection
    return hits


def _by_image_and_score(image: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A stable order. Most files are in it already, and sorting would be most of the work."""
    steps = np.diff(image)
    if ((steps > 0) | ((steps == 0) & (scores[1:] <= scores[:-1]))).all():
        return np.arange(len(image))
    # On a narrow integer type NumPy's stable sort is a radix sort.
    by_score = best_first(scores)
    narrow = image[by_score].astype(np.min_scalar_type(image.max()))
    return by_score[narrow.argsort(kind="stable")]


def overlapping(
    dt_image: np.ndarray,
    dt: np.ndarray,
    gt_image: np.ndarray,
    gt: np.ndarray,
    over: int,
    iou: float,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The pairs within an image that overlap by at least `iou`, in batches of whole detections.

    A batch has the row in `dt`, the row in `gt` and the overlap of each pair. `gt_image` is sorted.
    """
    order, first, count = _within_reach(dt_image, dt, gt_image, gt)
    pairs_before = np.cumsum(count) - count
    cuts = np.searchsorted(pairs_before, np.arange(0, count.sum(), _PAIRS_AT_ONCE))
    left, right = gt[:, 0].copy(), gt[:, 0] + gt[:, 2]
    for batch in map(slice, cuts, [*cuts[1:], len(dt)]):
        repeats = count[batch]
        detections = np.arange(batch.start, batch.stop).repeat(repeats)
        skipped = first[batch] - (np.cumsum(repeats) - repeats)
        boxes = order[np.arange(len(detections)) + skipped.repeat(repeats)]
        # Most pairs lie side by side, which is cheap to see.
        x, width = dt[batch, 0], dt[batch, 2]
        near = (x.repeat(repeats) < right[boxes]) & ((x + width).repeat(repeats) > left[boxes])
        detections, boxes = detections[near], boxes[near]
        share = overlap(dt.take(detections, axis=0).T, gt.take(boxes, axis=0).T, over)
        enough = share >= iou
        yield detections[enough], boxes[enough], share[enough]


def _within_reach(
    dt_image: np.ndarray, dt: np.ndarray, gt_image: np.ndarray, gt: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order of `gt`, and for each detection the start and length of the run that it may touch.

    That is its whole image, or in a crowd the boxes whose left edge is near enough.
    """
    bounds = np.searchsorted(gt_image, np.arange(dt_image.max(initial=0) + 2))
    first, count = bounds[dt_image], np.diff(bounds)[dt_image]
    if count.sum() <= _CROWD * len(dt):
        return np.arange(len(gt)), first, count
    low, high = gt[:, 0].min() - 1, gt[:, 0].max() + 1

    def along(image: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The place on one line, with all images side by side."""
        return image * (2 * (high - low)) + (x.clip(low, high) - low)

    order = np.lexsort((gt[:, 0], gt_image))
    lefts = along(gt_image, gt[:, 0])[order]
    first = lefts.searchsorted(along(dt_image, dt[:, 0] - gt[:, 2].max() - 1))
    last = lefts.searchsorted(along(dt_image, dt[:, 0] + dt[:, 2]), side="right")
    return order, first, np.maximum(last - first, 0)
