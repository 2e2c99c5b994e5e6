import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msped_core import InputError
from msped_core.boxes import FIRST, SMALLER, UNION, best_first, from_corners, overlap, to_corners
from msped_core.nms import nms
from msped_core.rounding import round_half_away
from tests.reference import golden

scored_boxes = st.lists(
    st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(1, 30)] * 2, st.integers(1, 9)),
    min_size=1,
    max_size=25,
).map(lambda rows: np.array(rows, float))


def test_halves_round_away_from_zero():
    values = [0.5, 1.5, 2.5, -0.5, -2.5, 0.49999999999999994]
    assert round_half_away(values).tolist() == [1, 2, 3, -1, -3, 0]


@pytest.mark.parametrize(("over", "expected"), [(UNION, 50 / 250), (FIRST, 0.25), (SMALLER, 0.5)])
def test_overlap(over, expected):
    assert overlap((0, 0, 10, 20), (5, 0, 10, 10), over) == expected


@pytest.mark.parametrize("box", [(5, 5, 0, 5), (5, 5, -3, -3), (10, 0, 10, 10)])
def test_empty_and_touching_boxes_overlap_nothing(box):
    assert overlap(box, (0, 0, 10, 10), FIRST) == 0


@given(scored_boxes)
def test_corners_round_trip(boxes):
    assert np.array_equal(from_corners(to_corners(boxes)), boxes)


def crowd(seed):
    """Small boxes, which lie in many cells of the grid that NMS files them in."""
    return np.random.default_rng(seed).uniform((-30, 0, 4, 8, 0), (30, 60, 7, 11, 1), (90, 5))


@given(scored_boxes | st.integers(0, 9).map(crowd), st.sampled_from(["max", "maxg"]))
def test_a_box_is_dropped_exactly_if_a_rival_overlaps_it(boxes, kind):
    kept, rivals = [], []
    for box in sorted(boxes.tolist(), key=lambda box: -box[4]):
        survives = all(overlap(box, rival) <= 0.4 for rival in rivals)
        kept += [box] * survives
        rivals += [box] * (survives or kind == "max")
    assert nms(boxes, type=kind, overlap=0.4).tolist() == kept


@given(scored_boxes)
def test_cover_hands_every_score_to_one_box(boxes):
    assert nms(boxes, type="cover")[:, 4].sum() == boxes[:, 4].sum()


@pytest.mark.parametrize("kind", ["max", "maxg", "cover", "ms", "none"])
def test_no_boxes_keep_their_shape(kind):
    assert nms([], type=kind).shape == (0, 5)


@pytest.mark.parametrize(
    ("resize", "expected"),
    [
        ((0.5, 2), [-10, 20, 40, 40]),
        ((1, 0, 0.5), [-10, 0, 40, 80]),
        ((0, 1, 0.5), [0, 20, 20, 40]),
        ((0, 0, 1), [-10, 20, 40, 40]),
    ],
)
def test_resize_keeps_the_centre(resize, expected):
    assert nms([[0, 0, 20, 80, 1]], resize=resize)[0, :4].tolist() == expected


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="Did you mean maxg"):
        nms([], type="maxgg")
    with pytest.raises(InputError, match="row 1"):
        nms([[0, 0, 1, 1, np.nan]])


@pytest.mark.parametrize("index", range(33))
def test_every_mode_matches_the_toolbox(data, index):
    case = golden("nms.json")["cases"][index]
    settings = {key.replace("ovrDnm", "ovr_dnm"): value for key, value in case["params"].items()}
    merged = nms(golden("nms.json")["inputs"][case["input"]], **settings)
    if settings["type"] in ("ms", "cover"):  # These add up scores, so the last bit may break a tie.
        ours, theirs = (
            sorted(rows, key=lambda row: (-round(row[4], 9), row[3]))
            for rows in (merged.tolist(), case["output"])
        )
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-10)
        assert (np.diff(merged[:, 4]) <= 0).all()
    else:
        assert merged.tolist() == case["output"]


@pytest.mark.parametrize("distinct", [1, 50, 2**60])
def test_many_equal_scores_keep_their_order(distinct):
    scores = np.random.default_rng(0).integers(distinct, size=5000).astype(float)
    assert best_first(scores).tolist() == sorted(range(5000), key=lambda n: -scores[n])
