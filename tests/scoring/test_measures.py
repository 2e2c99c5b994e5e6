from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msped_core.boxes import FIRST, overlap
from msped_eval import evaluate, figure, plot
from msped_eval.plots import CURVES
from piotr_port import matching

box = st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(4, 8), st.just(10))
truths = st.lists(st.lists(st.tuples(box, st.booleans()), max_size=5), min_size=3, max_size=3).map(
    lambda frames: [[[*box, ignore] for box, ignore in frame] for frame in frames]
)
found = st.lists(st.tuples(st.integers(1, 3), box, st.integers(0, 5)), max_size=20).map(
    lambda rows: np.array([[image, *box, score] for image, box, score in rows]).reshape(-1, 6)
)


def _match_one_by_one(truth, detections):
    free = [box for box in truth if not box[4]]
    for detection in sorted(detections.tolist(), key=lambda row: -row[4]):
        best = max([(overlap(detection, box), i) for i, box in enumerate(free)], default=(0, 0))
        if best[0] >= 0.5:
            del free[best[1]]
            yield 1
        else:
            yield -any(box[4] and overlap(detection, box, FIRST) >= 0.5 for box in truth)


@given(truths, found, st.sampled_from([1, 7, 1000]))
def test_matching_agrees_with_the_plain_loop(truth, table, batch):
    with mock.patch.object(matching, "_PAIRS_AT_ONCE", batch):
        ours = evaluate(table, truth, "plain").matches.dt_match
    plain = [_match_one_by_one(truth[i], table[table[:, 0] == i + 1, 1:]) for i in range(3)]
    assert ours.tolist() == [flag for frame in plain for flag in frame]


@given(truths, found, st.randoms())
def test_row_order_does_not_matter_if_scores_differ(truth, table, random):
    table[:, 5] = np.arange(len(table))
    shuffled = table[random.sample(range(len(table)), len(table))]
    assert evaluate(table, truth, "plain").summary() == evaluate(shuffled, truth, "plain").summary()


@given(truths, found, st.integers(1, 5))
def test_both_recall_curves_agree_where_they_meet(truth, table, top):
    result = evaluate(table, truth, "plain")
    np.testing.assert_array_equal(result.recall_by_iou([0.5], top), result.recall_by_proposals(top))


@pytest.fixture
def result():
    """Three persons. By falling score: a hit, a false alarm, and a hit at an IoU of 0.6."""
    truth = [[[x, 100, 40, 100] for x in (100, 200, 300)]]
    boxes = [[100, 100, 40, 100, 3], [500, 100, 40, 100, 2], [200, 100, 40, 60, 1]]
    return evaluate([boxes], truth, "plain")


def test_average_precision(result):
    assert result.ap == pytest.approx((1 + 2 / 3) / 3)
    assert result.ap9 == pytest.approx((7 * 1 + 2 / 3 + 0) / 9)


def test_recall_curves(result):
    assert (result.recall_by_iou([0.5, 0.6, 0.65, 1]) * 3).tolist() == [2, 2, 1, 1]
    assert (result.recall_by_proposals([1, 2, 3, 99]) * 3).tolist() == [1, 1, 2, 2]


def test_the_miss_rate_plot_is_log_log_with_the_mr_in_its_legend(result):
    (axes,) = figure([result]).axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert axes.get_legend().get_texts()[0].get_text().startswith(f"{result.mr:.2%}")
    assert "plain: 1 frames, 3 persons" in axes.get_title()


def test_other_protocols_get_other_panels():
    results = [
        evaluate([], [[[99, 99, 41, 99]]], name) for name in ("plain", "thesis-all", "plain")
    ]
    assert [len(axes.lines) for axes in figure(results).axes] == [2, 1]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_every_curve_in_every_file_type(write, suffix, start):
    path = write(r"_odd $\name{$.txt", "1,100,100,41,100,1\n")
    results = [evaluate(path, [[[100, 100, 41, 100]]]), evaluate([], [[]], "plain")]
    plot(results, f"plot.{suffix}", list(CURVES))
    assert Path(f"plot.{suffix}").read_bytes().startswith(start)
