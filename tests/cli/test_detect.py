import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.io

from msped_core.images import read_image
from msped_eval import evaluate, load_detections
from msped_eval.drawing import DETECTION, IGNORE_REGION, PERSON
from tests.made_up import bbgt, warm_figure, warm_figure_model

FRAMES = {"set06/V000/I00019": 20, "set09/V000/I00039": 100}
DETECT = "detect", "warm.mat"


def save(path, image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), image)
    return path


@pytest.fixture(autouse=True)
def tree(mirror, write):
    scipy.io.savemat("warm.mat", warm_figure_model())
    for frame, x in FRAMES.items():
        video, name = frame.rsplit("/", 1)
        for side, image in zip(("visible", "lwir"), warm_figure(x), strict=True):
            save(f"kaist/images/{video}/{side}/{name}.png", image)
        rows = ("person", x - 1, 37, 24, 56), ("people", 130, 100, 20, 20)
        write(f"kaist/annotations/{frame}.txt", bbgt(*rows))
    write("kaist/imageSets/both.txt", "\r\n".join(FRAMES))


@pytest.mark.parametrize(
    "output", ["a.txt", "a.json", "a.mat", "a.zip", "folder", "videos --format per-video"]
)
def test_a_tree_in_every_format(run, output):
    for _ in range(2):  # The second run replaces the first one's output.
        run(*DETECT, "--dataset", "kaist", "--split", "both", "-o", *output.split())
    result = evaluate(output.split()[0], "kaist", split="both")
    assert (result.n_images, result.n_gt, result.tp, result.fp) == (2, 2, 2, 0)


def test_pictures_show_both_images_and_three_colours(run):
    run(*DETECT, "--dataset", "kaist", "--split", "both", "-o", "a.txt", "--draw", "pictures")
    picture = read_image(Path("pictures/set06_V000_I00019.boxes.png"))
    assert picture.shape == (128, 320, 3)
    for half in np.hsplit(picture, 2):
        assert {DETECTION, PERSON, IGNORE_REGION} <= set(map(tuple, half.reshape(-1, 3).tolist()))


@pytest.mark.parametrize(
    ("colour", "heat", "folders"),
    [("vi/{}.JPG", "ir/{}.png", ("vi", "ir")), ("x/{}_visible.bmp", "x/{}_lwir.tif", ("x", "x"))],
)
def test_folders_are_paired_by_name(run, refused, write, colour, heat, folders):
    for name, x in (("b", 100), ("a", 20)):
        for pattern, image in zip((colour, heat), warm_figure(x), strict=True):
            save(pattern.format(name), image)
    write(f"{folders[0]}/Thumbs.db", "stray")
    command = *DETECT, "--visible", folders[0], "--thermal", folders[1], "-o", "a.txt"
    assert json.loads(run(*command, "--json").out)["n_images"] == 2
    np.testing.assert_allclose(load_detections("a.txt").boxes[:, 0], [20, 100], atol=5)
    Path(heat.format("b")).unlink()
    assert f"{colour.format('b')} has no partner" in refused(*command)


def test_sixteen_bits_are_never_cut_silently(run, refused):
    visible, thermal = warm_figure()
    pair = (
        "--visible",
        save("v.png", visible),
        "--thermal",
        save("t.png", thermal * np.uint16(20) + 224),
    )
    assert "--thermal-range 600 2700" in refused(*DETECT, *pair, "-o", "a.txt")
    assert not Path("a.txt").exists()
    run(*DETECT, *pair, "-o", "a.txt", "--thermal-range", "224", "5324")
    assert len(load_detections("a.txt").boxes) == 1


def test_a_fourth_channel_is_the_thermal_image(run):
    run(*DETECT, "--visible", save("tokyo.png", np.dstack(warm_figure())), "-o", "a.txt")
    assert len(load_detections("a.txt").boxes) == 1


def test_settings_reach_the_detector(run):
    changes = "--set", "casc_cal=0.5", "--set", "nms.type=none", "--set", "pad=8,8"
    run(*DETECT, "--dataset", "kaist", "--split", "both", "-o", "a.txt", "--threads", "1", *changes)
    scores = load_detections("a.txt").boxes[:, 4]
    assert len(scores) > 2
    assert scores.max() == 12


def test_bad_input_gets_one_message(refused, write):
    visible, thermal = warm_figure()
    start = *DETECT, "-o", "a.txt", "--visible", save("v.png", visible)
    assert "v.png: This model needs a thermal image" in refused(*start)
    assert "t.png is 160x64" in refused(*start, "--thermal", save("t.png", thermal[:64]))
    whole = cv2.imencode(".jpg", visible)[1].tobytes()
    assert "cut.jpg is damaged" in refused(*start, "--thermal", write("cut.jpg", whole[:2000]))
    assert "Did you mean casc_cal?" in refused(*start, "--set", "casc_call=1")
    assert "Give either" in refused(*start, "--dataset", "kaist")
    assert "Did you mean both?" in refused(
        *DETECT, "-o", "a.txt", "--dataset", "kaist", "--split", "bot"
    )
    assert "no earlier result" in refused(*DETECT, "--visible", "v.png", "-o", "kaist")
    assert "no writable folder" in refused(*DETECT, "--visible", "v.png", "-o", "v.png/a.txt")


def test_the_2015_model_on_real_frames_scores_like_its_published_detections(run, data):
    tree = "--split", "sample-test-20", "--data", data
    kaist = data / "rgbt/kaist"
    run(
        "detect",
        "acf-t-thog-2015",
        "--dataset",
        kaist,
        *tree,
        "--set",
        "casc_cal=0.025",
        "-o",
        "a.txt",
    )
    ours = json.loads(run("evaluate", "a.txt", "--annotations", kaist, *tree, "--json").out)
    assert [(row["n_images"], row["n_gt"]) for row in ours] == [(14, 48), (6, 28), (8, 20)]

    everything = evaluate("acf-t-thog", "kaist-test-improved", data=data)
    frames = (kaist / "imageSets/sample-test-20.txt").read_text().split()
    in_sample = np.isin(everything.frames, frames)[everything.matches.gt_image]
    assert abs(ours[0]["tp"] - np.sum(everything.matches.gt_match[in_sample] == 1)) <= 2
