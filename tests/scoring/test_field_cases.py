"""Inputs on which other tools have let their users down."""

from pathlib import Path

import numpy as np
import pytest

from msped_core import InputError, MissingFileError
from msped_eval import evaluate, load_annotations, load_protocol
from tests.made_up import bbgt, save_vbb

PERSON = [300, 200, 41, 100]


def test_only_the_person_of_55_pixels_counts(write):
    boxes = [(100, 100, 22, 54), (200, 100, 22, 55), (300, 100, 41, 100)]
    write("gt/a.txt", bbgt(("person", *boxes[0]), ("person", *boxes[1]), ("person", *boxes[2], 2)))
    result = evaluate([[[*box, 1] for box in boxes]], "gt", "devkit-reasonable")
    assert (result.n_gt, result.tp, result.fp, result.dt_ignored) == (1, 1, 0, 2)


def test_an_empty_frame_counts(write):
    write("gt/a.txt", bbgt())
    write("gt/b.txt", bbgt(("person", *PERSON)))
    assert evaluate([[1, 10, 10, 41, 100, 0.5]], "gt").curve.fppi.tolist() == [0.5]


def test_occlusion_levels_stay_distinct(write):
    write("gt/a.txt", bbgt(*[("person", *PERSON, *flags) for flags in [(0,), (1,), (2,), (0, 1)]]))
    labels = load_annotations("gt")
    assert labels.occlusion.tolist() == [0, 1, 2, 0]
    assert labels.ignore.tolist() == [False, False, False, True]
    assert evaluate([], labels, "devkit-occ-heavy").n_gt == 1


def test_duplicates_are_false_alarms_with_a_hint():
    result = evaluate([[[*PERSON, 1]] * 20], [[PERSON]])
    assert (result.tp, result.fp) == (1, 19)
    assert "unsuppressed" in result.hints[0]


@pytest.mark.parametrize(
    ("number", "message"), [(3, "frame 3 is outside the 2"), (0, "first frame is 1")]
)
def test_a_frame_outside_the_list_is_an_error(write, number, message):
    with pytest.raises(InputError, match=f"dt.txt.*{message}"):
        evaluate(write("dt.txt", f"{number},1,1,1,1,1"), [[PERSON], []])


@pytest.mark.parametrize(
    ("box", "hint"), [([300, 200, 341, 300], "corners"), ([0.5, 0.4, 0.06, 0.2], "fractions")]
)
def test_boxes_in_another_convention_get_counts_and_a_hint(box, hint):
    result = evaluate([[[*box, 1]]], [[PERSON]])
    assert (result.n_images, result.n_gt, result.tp, result.fp) == (1, 1, 0, 1)
    assert hint in result.hints[0]


@pytest.mark.parametrize(("text", "line"), [("1,2,3,4,5,6\n\n1,2,3,4,5\n", 3), ("1,2,3,4,5\n", 1)])
def test_a_short_row_is_an_error_with_its_line(write, text, line):
    message = f"dt.txt, line {line}: found 5 columns. Expected 6 columns: image, x, y, w, h, score"
    with pytest.raises(InputError, match=message):
        evaluate(write("dt.txt", text), [[PERSON]])


def test_missing_and_empty_results(write):
    with pytest.raises(MissingFileError, match="results/run1: no such file or folder"):
        evaluate("results/run1", [[PERSON]])
    empty = evaluate(write("empty.txt", ""), [[PERSON]])
    assert (empty.mr, empty.hints) == (1, ("empty.txt: It holds no detections.",))
    with pytest.raises(InputError, match="is empty"):
        evaluate(write("failed.json", ""), [[PERSON]])


def test_result_frames_30_60_90_are_images_29_59_89(write):
    frames = [[(1, (100 + index, 100, 41, 100), 0)] for index in range(90)]
    save_vbb(Path("gt/set06/V000.vbb"), frames, ["person"])
    rows = {frame: f"{99 + frame},100,41,100,{frame}\n" for frame in (30, 45, 60, 90)}
    write("res/set06/V000.txt", "".join(f"{frame},{row}" for frame, row in rows.items()))
    write("one.txt", "".join(f"{frame // 30},{rows[frame]}" for frame in (30, 60, 90)))

    per_video, single = (evaluate(dt, "gt", "caltech-reasonable") for dt in ("res", "one.txt"))
    assert per_video.frames == tuple(f"set06/V000/I000{index}" for index in (29, 59, 89))
    assert np.array_equal(per_video.matches.dt[:, :4], per_video.matches.gt)
    assert np.array_equal(per_video.matches.dt, single.matches.dt)
    assert (
        (per_video.tp, per_video.fp, per_video.mr) == (single.tp, single.fp, single.mr) == (3, 0, 0)
    )


def test_kaist_videos_are_sampled_every_20th_frame_and_keep_fractions():
    save_vbb(Path("gt/set06/V000.vbb"), [[(1, (10.5, 20.25, 41, 100), 2)]] * 45, ["person"])
    result = evaluate([], "gt", "devkit-occ-heavy")
    assert result.frames == ("set06/V000/I00019", "set06/V000/I00039")
    assert (result.n_gt, result.matches.gt[0, :2].tolist()) == (2, [10.5, 20.25])


def test_day_is_sets_0_to_2_and_6_to_8():
    labels = {f"set{number:02d}/V000/I00019": [PERSON] for number in range(12)}
    day = evaluate([], labels, "devkit-reasonable-day").frames
    assert [int(frame[3:5]) for frame in day] == [0, 1, 2, 6, 7, 8]
    with pytest.raises(InputError, match="neither day nor night"):
        evaluate([], [[PERSON]], "devkit-reasonable-day")


def test_a_missing_frame_file_shifts_nothing(write):
    labels = {f"set06/V000/I000{index}": [PERSON] for index in (19, 39, 59)}
    write("dt/set06_V000_I00019.txt", "")
    write("dt/set06_V000_I00059.txt", "person 299 199 340 299 0.5\n")
    result = evaluate("dt", labels)
    assert result.matches.gt_match.tolist() == [0, 0, 1]
    assert "nothing for 1 of the frames, such as set06/V000/I00039" in result.hints[0]


def test_labels_that_the_protocol_cannot_see_get_a_hint(write):
    write("gt/a.txt", bbgt(("Person", *PERSON), ("person", 1500, 400, 41, 100)))
    _, no_person, case, borders = evaluate([], "gt").hints
    assert "No person counts" in no_person
    assert "'Person'" in case
    assert "beyond the borders" in borders


def test_changed_rules_never_carry_a_known_name(write):
    path = write("thesis-all.json", '{"base": "thesis-all", "iou": 0.75}')
    assert load_protocol(path).name == "thesis-all (modified)"
    assert load_protocol(path).height_range[0] == 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"hight_range": [1, 2]}', "Did you mean height_range"),
        ('{"height_range": 50}', "height_range: Expected `array` of length 2"),
        ('{"height_range": [NaN, 50]}', r"must be \[low, high\]"),
        ('{"labels": [1]}', "labels: Expected `str`"),
        ('{"gt_aspect_ratio": 1e308}', "at most 100"),
        ('{"iou": 50}', "at most 1"),
        ('{"base": "devkit"}', "Unknown protocol"),
        ('{"iou": ', "line 1: not valid JSON"),
    ],
)
def test_bad_protocol_files_are_named(write, text, message):
    with pytest.raises(InputError, match=f"mine.json.*{message}"):
        load_protocol(write("mine.json", text))
