from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from msped_core.errors import InputError
from msped_eval import diagnose, draw_gallery, evaluate, open_dataset, open_pairs
from msped_eval.false_alarms import KINDS, FalseAlarms
from msped_eval.gallery import worst_cases
from tests.made_up import bbgt, warm_figure
from tests.reference import annotations, detections
from tests.scoring.simulated import scenes


def box(x, *last, height=100):
    return [x, 100, 41, height, *last]


TRUTH = [[box(0), box(200), box(400)]] + [[]] * 9
FOUND = [[box(0, 9), box(2, 8), box(225, 7), box(600, 6), box(400, 5)]] + [[]] * 9


def test_each_kind_of_false_alarm_and_what_mending_it_gives():
    alarms = FalseAlarms(evaluate(FOUND, TRUTH, "plain"))
    assert alarms.kinds.tolist() == ["", "duplicate", "badly placed", "background", ""]
    by_hand = {
        "duplicate": [box(0, 9), box(225, 7), box(600, 6), box(400, 5)],
        "badly placed": [box(0, 9), box(2, 8), box(200, 7), box(600, 6), box(400, 5)],
        "background": [box(0, 9), box(2, 8), box(225, 7), box(400, 5)],
    }
    for kind, boxes in by_hand.items():
        mended, expected = alarms.mended([kind]), evaluate([boxes, *FOUND[1:]], TRUTH, "plain")
        assert (mended.mr, mended.tp, mended.fp) == (expected.mr, expected.tp, expected.fp)
    assert alarms.mended(KINDS).mr == 0
    with pytest.raises(InputError, match="Did you mean duplicate"):
        alarms.mended(["duplicates"])


def test_a_box_moved_onto_a_found_person_makes_no_duplicate():
    mended = FalseAlarms(evaluate([[box(25, 9), box(0, 1)]], [[box(0)]], "plain")).mended(KINDS)
    assert (mended.tp, mended.fp, mended.curve.scores.tolist()) == (1, 0, [9])


@pytest.mark.parametrize(
    ("fppi", "threshold", "missed", "alarms"),
    [(0, 9, 2, [0, 0, 0, 0]), (0.2, 7, 2, [1, 1, 0, 2]), (1, 5, 1, [1, 1, 1, 3])],
)
def test_errors_are_counted_at_the_rate_asked_for(fppi, threshold, missed, alarms):
    diagnosis = diagnose(FOUND, TRUTH, "plain", fppi=fppi)
    assert diagnosis.threshold == threshold
    assert diagnosis.misses["all"] == [("all", 3, missed, 1)]
    assert [row.number for row in diagnosis.alarms] == alarms


@given(scenes(), st.sampled_from([0, 0.3, 1, 100]))
def test_the_parts_add_up_and_mending_never_hurts(scene, fppi):
    truth, found = scene
    assume(any(not row[4] for rows in truth for row in rows))
    diagnosis = diagnose(found, truth, "plain", fppi=fppi)
    result, alarms = diagnosis.result, diagnosis.false_alarms
    kept = [[row for row in rows if row[4] >= (diagnosis.threshold or 0)] for rows in found]
    cut = evaluate([[]] * len(found) if diagnosis.threshold is None else kept, truth, "plain")
    assert diagnosis.alarms[-1].number == cut.fp <= fppi * len(truth)
    for rows in diagnosis.misses.values():
        totals = np.sum([row[1:] for row in rows], axis=0).tolist()
        assert totals == [result.n_gt, result.n_gt - cut.tp, result.n_gt - result.tp]
    assert np.sum(alarms.kinds == "duplicate") == result.matches.n_duplicates
    assert (alarms.mended([]).mr, alarms.mended(KINDS).fp) == (result.mr, 0)
    for kinds in (*combinations(KINDS, 1), *combinations(KINDS, 2)):
        assert alarms.mended(KINDS).mr <= alarms.mended(kinds).mr <= result.mr


def test_misses_by_height_occlusion_and_time(write):
    day = [("people", 300, 9, 41, 60), ("person", 9, 9, 41, 55, 1), ("person", 99, 9, 41, 115)]
    write("gt/set06_V000_I00019.txt", bbgt(("dog", 1, 1, 9, 9), *day))
    write("gt/set09_V000_I00019.txt", bbgt(("person", 9, 9, 41, 79), ("person", 99, 9, 9, 30, 2)))
    misses = diagnose([[[99, 9, 41, 115, 1]], [[9, 9, 41, 79, 1]]], "gt").misses
    assert misses["height"] == [("55 to under 80 px", 2, 1, 1), ("from 115 px", 1, 0, 0)]
    assert misses["occlusion"] == [("none", 2, 0, 0), ("partial", 1, 1, 1)]
    assert misses["time"] == [("day", 2, 1, 1), ("night", 1, 0, 0)]
    assert list(diagnose(FOUND, TRUTH, "plain").misses) == ["all", "height"]


def test_groups_count_the_persons_of_the_protocols_for_them(data):
    labels = annotations("kaist/annotations/test-improved.zip")
    found = detections("kaist/detections/mlpd.txt")
    misses = diagnose(found, labels).misses
    changes = {"none": {"occlusion": ["none"]}, "partial": {"occlusion": ["partial"]}}
    changes |= {time: {"frames": time} for time in ("day", "night")}
    for row in misses["occlusion"] + misses["time"]:
        protocol = {"base": "devkit-reasonable", **changes.pop(row.group)}
        assert row.persons == evaluate(found, labels, protocol).n_gt
    assert not changes


def test_caltechs_levels_come_from_the_visible_part(data):
    labels = diagnose([], "caltech-test", "caltech-all", data=data).labels
    rules = {"base": "caltech-all", "visible_range": [0.2, 0.65 - 1e-12]}
    rows = diagnose([], labels, "caltech-all").misses["occlusion"]
    assert [row.group for row in rows] == ["none", "partial", "heavy"]
    assert rows[2].persons == evaluate([], labels, rules).n_gt


def test_bad_input_is_refused():
    for fppi in (-1, float("nan"), float("inf")):
        with pytest.raises(InputError, match="fppi must be"):
            diagnose(FOUND, TRUTH, fppi=fppi)
    with pytest.raises(InputError, match="No person"):
        diagnose([[box(9, 1)]], [[]])


def test_the_worst_cases_come_first_and_one_from_a_frame():
    truth = [[box(0, height=60), box(99, height=90)], [box(0, height=120)], [box(0, height=200)]]
    found = [[box(500, 3), box(600, 4)], [box(500, 5)], [box(500, 9)]]
    cases = worst_cases(diagnose(found, truth, "plain", fppi=9), images=[0, 1])
    assert {kind: [(c.image, c.caption) for c in row] for kind, row in cases.items()} == {
        "missed": [(1, "120 px, never found"), (0, "90 px, never found")],
        "background": [(1, "score 5"), (0, "score 4")],
    }


def test_the_gallery_draws_the_box_around_what_it_holds():
    visible, _ = warm_figure()
    visible[40:88, 60:80] = (255, 0, 0)  # OpenCV's blue.
    cv2.imwrite("$a_^$.png", visible)
    frames = open_pairs("$a_^$.png")
    draw_gallery(diagnose([[]], {frames.names[0]: [[61, 41, 20, 48]]}, "plain"), frames, "g.png")
    picture = cv2.imread("g.png")
    blue, red = (np.argwhere((picture == c).all(axis=2)) for c in [(255, 0, 0), (0, 0, 255)])
    margins = np.append(blue.min(axis=0) - red.min(axis=0), red.max(axis=0) - blue.max(axis=0))
    assert 0 < margins.min() <= margins.max() <= margins.min() + 1 < 7


def test_a_gallery_takes_boxes_outside_the_image_and_no_errors_at_all():
    cv2.imwrite("a.png", warm_figure()[0])
    frames, truth = open_pairs("a.png"), {"a": [[61, 41, 20, 48]]}
    for boxes, title in [([[-900, 900, 0, 0, 1]], "The worst"), ([[61, 41, 20, 48, 1]], "No")]:
        draw_gallery(diagnose([boxes], truth, "plain", fppi=1), frames, "g.svg")
        assert f"{title} errors in 1 of 1 frames" in Path("g.svg").read_text()


def test_a_gallery_needs_an_image_of_a_scored_frame(data):
    with pytest.raises(InputError, match="no image of any scored frame"):
        draw_gallery(diagnose(FOUND, TRUTH, "plain"), open_dataset(data / "rgbt/kaist"), "g.png")
    assert not Path("g.png").exists()
