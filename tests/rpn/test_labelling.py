"""Anchor labels, sampling, and what each step sees."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion_rpn.anchors import anchors, decode, to_rows
from fusion_rpn.labelling import Normalisation, label, sample
from fusion_rpn.training_settings import TrainingSettings
from fusion_rpn.views import Views, balanced
from msped_core.boxes import FIRST, overlap
from msped_core.errors import InputError
from msped_core.examples import Example
from tests.rpn.narrow import example

CODE, SIZE, GRID = TrainingSettings(), (320, 400), (20, 25)
ANCHORS = anchors(GRID, CODE)
PERSON, CROWD = [150, 100, 41, 100, 0], [250, 60, 60, 150, 1]
UNSCALED = Normalisation(np.zeros(4), np.ones(4))


def labels_of(*rows, **changes):
    return label(np.array(rows, float).reshape(-1, 5), SIZE, replace(CODE, **changes))


def rows_of(labels, scores=None, normalisation=UNSCALED, **changes):
    random = np.random.default_rng(0)
    blobs = sample(labels, scores, normalisation, replace(CODE, **changes), random)
    return [to_rows(blob, 9).squeeze() for blob in blobs.values()]


def iou(first, second):
    """On inclusive corners, as the RPN+BF code has it."""
    (ax, ay, aw, ah), (bx, by, bw, bh) = first[:4], second[:4]
    width = min(ax + aw - 1, bx + bw - 1) - max(ax, bx) + 1
    height = min(ay + ah - 1, by + bh - 1) - max(ay, by) + 1
    shared = max(width, 0) * max(height, 0)
    return shared / (aw * ah + bw * bh - shared)


BOXES = st.tuples(*[st.integers(-10, 90)] * 2, *[st.integers(10, 70)] * 2, st.integers(0, 1))


@given(st.lists(BOXES, max_size=4))
def test_labels_follow_the_rules_anchor_by_anchor(rows):
    settings = replace(CODE, anchor_heights=(32, 64), anchor_ratio=0.5)
    boxes, persons = anchors((7, 6), settings).tolist(), [row for row in rows if not row[4]]
    best = [max(iou(box, person) for box in boxes) for person in persons]
    positive, negative = [], []
    for index, box in enumerate(boxes):
        fits = any(0 < iou(box, p) >= min(top, 0.5) for p, top in zip(persons, best, strict=True))
        x, y, w, h = box
        if fits and min(x, y) >= 1 and x + w - 1 <= 90 and y + h - 1 <= 100:
            positive.append(index)
        if not persons or not (fits or any(iou(box, row) >= 0.5 for row in rows)):
            negative.append(index)

    labels = label(np.array(rows, float).reshape(-1, 5), (100, 90), settings)
    assert (labels.positive.tolist(), labels.negative.tolist()) == (positive, negative)
    assert not len(labels.near)
    for index, found in zip(
        positive, decode(labels.offsets, np.array(boxes))[positive], strict=True
    ):
        closest = max(persons, key=lambda person: iou(boxes[index], person))
        np.testing.assert_allclose(found, closest[:4], atol=1e-9)


def test_the_code_makes_negatives_of_ignore_regions_where_it_does_not_look():
    on_crowd = set(np.flatnonzero(overlap(ANCHORS.T, CROWD) >= 0.5))
    inside = set(np.flatnonzero(overlap(ANCHORS.T, CROWD, FIRST) >= 0.5)) - on_crowd
    assert on_crowd
    assert inside
    assert on_crowd.isdisjoint(labels_of(PERSON, CROWD).negative)
    assert inside <= set(labels_of(PERSON, CROWD).negative)
    assert len(labels_of(CROWD).negative) == len(ANCHORS)
    assert (on_crowd | inside).isdisjoint(labels_of(CROWD, respect_ignored=True).negative)


def test_a_person_at_the_border_has_positives_only_with_cross_border():
    at_border = [-15, 100, 41, 100, 0]
    assert not len(labels_of(at_border).positive)
    assert len(labels_of(at_border, cross_border=True).positive)


def test_few_positives_weigh_as_twenty_and_no_negatives_replace_them():
    labels = labels_of(PERSON)
    scaling = Normalisation(np.full(4, 0.1), np.full(4, 0.5))
    classes, weights, targets, box_weights = rows_of(labels, normalisation=scaling)
    assert 0 < len(labels.positive) < 20
    assert np.flatnonzero(classes).tolist() == labels.positive.tolist()
    assert weights[classes == 1].sum() == pytest.approx(20)
    assert Counter(weights[labels.negative]) == {1: 100, 0: len(labels.negative) - 100}
    assert weights.sum() == pytest.approx(120)
    np.testing.assert_array_equal(box_weights.T, [weights * classes] * 4)
    found = decode(targets * 0.5 + 0.1, ANCHORS)[labels.positive]
    np.testing.assert_allclose(found, [PERSON[:4]] * len(found), atol=1e-4)


def test_at_most_twenty_positives_are_drawn():
    labels = labels_of([100, 20, 110, 270, 0], [250, 20, 110, 270, 0])
    classes, weights, *_ = rows_of(labels)
    assert len(labels.positive) > 20
    assert (classes.sum(), np.count_nonzero(weights), weights.max()) == (20, 120, 1)


def test_hard_negatives_are_the_highest_scores_and_near_anchors_learn_only_their_box():
    labels = labels_of(PERSON, background_overlap=0.3)
    _, weights, _, box_weights = rows_of(labels, np.arange(len(ANCHORS)), hard_share=0.25)
    assert weights[labels.negative[-25:]].all()
    assert weights[labels.negative].sum() == 100
    assert len(labels.near)
    assert not weights[labels.near].any()
    assert box_weights[labels.near].all()


def test_half_of_an_epoch_has_positives():
    assert balanced(np.array([0, 1, 0, 0, 1], bool)).tolist() == [1, 4, 1, 0, 2, 3]
    assert balanced(np.array([1, 1], bool)).tolist() == [0, 1]


def bright_box(view):
    """The box of a view's labels, and the one of its bright pixels."""
    (image,), labels = view.images.values(), view.labels
    rows, columns = np.nonzero(image[0, 1] > -15)
    seen = columns.min() + 1, rows.min() + 1, np.ptp(columns) + 1, np.ptp(rows) + 1
    return decode(labels.offsets, anchors(labels.grid, CODE))[labels.positive[0]], seen


def test_each_epoch_shows_every_frame_and_its_mirror_image_once():
    settings = replace(CODE, spectrum="thermal", flip=True, cross_border=True)
    views = Views([example(seed) for seed in range(3)], ["data"], settings, seed=0)
    pairs = [bright_box(*views.at(step)) for step in range(12)]
    for labelled, seen in pairs:
        np.testing.assert_allclose(labelled, seen, atol=2.5)
    seen = [pair[1] for pair in pairs]
    assert len(set(seen[:6])) == len(set(seen[6:])) == len(set(seen)) == 6
    assert seen[:6] != seen[6:]
    assert views.normalisation.mean[0] == pytest.approx(0, abs=1e-9)


def test_labels_stay_on_the_person_in_zoomed_and_mirrored_crops():
    settings = replace(CODE, spectrum="thermal", flip=True, cross_border=True, person_share=1)
    settings = replace(settings, crop=160, crops=3, zoom=1.3)
    views = Views([example(seed, (200, 260)) for seed in range(3)], ["data"], settings, seed=0)
    crops = [view for step in range(5) for view in views.at(step)]
    for view in crops:
        assert view.images["data"].shape == (1, 3, 160, 160)
        np.testing.assert_allclose(*bright_box(view), atol=3.5)
    assert len({bright_box(view)[1] for view in crops}) == 15
    np.testing.assert_array_equal(views.at(0)[0].images["data"], crops[0].images["data"])


def test_frames_that_cannot_teach_anything_are_refused():
    too_small = example(0)._replace(truth=np.array([[1, 1, 4, 9, 0.0]]))
    with pytest.raises(InputError, match="No anchor fits a person"):
        Views([too_small], ["data"], replace(CODE, anchor_heights=(400,)), seed=0)
    colour = Example(lambda: (example(0).images()[0], None), example(0).truth, "a.png")
    with pytest.raises(InputError, match=r"a\.png.*thermal image"):
        Views([colour], ["data_vis", "data_ir"], CODE, seed=0).at(0)
