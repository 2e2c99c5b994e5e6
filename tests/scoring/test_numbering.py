"""Files that hold only positions, scored against more or fewer frames than they were made from."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from msped_core.errors import InputError
from msped_eval import evaluate, load_detections, save_detections
from tests.reference import annotations, detections

PERSON = [100, 100, 41, 100]
FRAMES = [f"set06/V000/I000{n}9" for n in (1, 3, 5)]
LABELS = {frame: [[100 * (n + 1), 100, 41, 100]] for n, frame in enumerate(FRAMES)}
LAST_TWO = {frame: [[*LABELS[frame][0], 1]] for frame in FRAMES[1:]}


@pytest.fixture
def kaist(data):
    return annotations("kaist/annotations/test-improved.zip")


def on_part(name, kept):
    """A published file as a run on only the `kept` frames would have numbered it."""
    whole = detections(f"kaist/detections/{name}")
    rows = kept[whole.image]
    return np.column_stack([kept.cumsum()[whole.image[rows]], whole.boxes[rows]])


@pytest.mark.parametrize("name", ["part.txt", "part.mat"])
def test_a_file_of_some_frames_is_refused_for_all(name):
    save_detections(LAST_TWO, name)
    with pytest.raises(InputError, match=f"lacks 1 .*{FRAMES[0]}.*--split {name}.frames"):
        evaluate(name, LABELS)
    assert evaluate(name, LABELS, split=f"{name}.frames").tp == 2


def test_its_frames_are_found_in_any_order_and_number():
    save_detections(LAST_TWO, "part.txt")
    assert evaluate("part.txt", {frame: LABELS[frame] for frame in FRAMES[:0:-1]}).tp == 2
    assert evaluate("part.txt", {FRAMES[2]: LABELS[FRAMES[2]]}).tp == 1
    assert evaluate("part.txt", [LABELS[frame] for frame in FRAMES[1:]]).tp == 2
    with pytest.raises(InputError, match="has 2 frames"):
        evaluate("part.txt", list(LABELS.values()))


def test_the_list_survives_windows(write):
    save_detections(LAST_TWO, "part.txt")
    for path in map(Path, ["part.txt", "part.txt.frames"]):
        write(path, "\ufeff" + path.read_text().replace("\n", " \r\n") + "\r\n")
    assert load_detections("part.txt").frames == tuple(FRAMES[1:])


def test_the_list_of_an_earlier_file_is_not_used(write):
    save_detections(LAST_TWO, "part.txt")
    result = evaluate(write("part.txt", "1,100,100,41,100,1\n"), LABELS)
    assert result.tp == 1
    assert "part.txt.frames lists the frames of other detections" in result.hints[0]
    save_detections([[[*PERSON, 1]]], "part.txt")
    assert not Path("part.txt.frames").exists()


def test_a_whole_test_set_needs_no_list(kaist):
    mlpd = detections("kaist/detections/mlpd.txt")
    save_detections(replace(mlpd, keyed_by="name", frames=kaist.frames), "whole.txt")
    assert not Path("whole.txt.frames").exists()


def test_a_run_on_a_partial_download_is_scored_only_on_that(run, refused, data):
    tree, common = data / "rgbt/kaist", ["--data", data]
    run("detect", "acf-t-2015", "--dataset", tree, "--split", "test-all-20", "-o", "a.txt", *common)
    whole = ["evaluate", "a.txt", "--annotations", "kaist-test-improved", *common]
    assert "made from 14 frames, and lacks 2,238" in refused(*whole)
    own = json.loads(run(*whole, "--split", "a.txt.frames", "--json").out)[0]
    Path("a.txt.frames").unlink()
    assert "end at 14 and its boxes fit no labels" in refused(*whole)
    bare = json.loads(run("evaluate", "a.txt", "--dataset", tree, "--json").out)[0]
    assert (bare["mr"], bare["n_images"]) == (own["mr"], 14)


@pytest.mark.parametrize("name", ["mlpd.txt", "acf-t-thog.mat"])
@pytest.mark.parametrize(
    ("lacking", "evidence"),
    [
        ("set06", "648 frames later"),
        ("set08/V001", "148 frames later"),
        ("set07/V000/I00019", "1 frame later"),
        (("set06", "set07", "set08"), "1,455 frames later"),
    ],
)
def test_without_a_list_the_boxes_tell_of_a_gap(kaist, name, lacking, evidence):
    kept = np.array([not frame.startswith(lacking) for frame in kaist.frames])
    table = on_part(name, kept)
    with pytest.raises(InputError, match=f"seems to count other frames.* {evidence}"):
        evaluate(table, kaist)
    assert evaluate(table, kaist.select(np.array(kaist.frames)[kept].tolist())).mr < 0.6


def test_labels_that_lack_a_frame_are_refused(kaist):
    table = on_part("mlpd.txt", np.arange(2252) < 2240)
    with pytest.raises(InputError, match="1 frame earlier"):
        evaluate(table, kaist.select(kaist.frames[1:]))


def test_a_file_that_only_ends_early_is_scored(kaist):
    day = on_part("mlpd.txt", np.arange(2252) < 1455)
    assert round(100 * evaluate(day, kaist, "devkit-reasonable-day").mr, 2) == 7.95
    assert "numbers end at" in evaluate(day, kaist).hints[0]


@pytest.mark.parametrize(("last", "subset"), [(2250, ""), (1450, "-day")])
def test_a_detector_that_finds_nobody_is_scored(kaist, last, subset):
    table = [[number, 0, 0, 9, 9, 1] for number in range(1, last + 1)]
    assert evaluate(table, kaist, f"devkit-reasonable{subset}").mr == 1
