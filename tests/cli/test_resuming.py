"""A command that is killed, or meets a full disk, loses nothing that it had finished."""

import os
import time
from pathlib import Path

import cv2
import pytest
import scipy.io

import fusion_rpn
from msped_eval import cache
from piotr_port import Detector
from tests.damage import full_disk, kill_when
from tests.made_up import bbgt, warm_figure, warm_figure_model
from tests.rpn import narrow

DETECT = "detect", "warm.mat", "--dataset", "own", "--threads", "1", "-o"
JOURNALS = Path(".cache/detections")


def save_pair(name, x):
    for folder, image in zip(("rgb", "ir"), warm_figure(x), strict=True):
        Path("own", folder).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"own/{folder}/{name}.bmp", image)


@pytest.fixture(autouse=True)
def own(mirror):
    scipy.io.savemat("warm.mat", warm_figure_model())
    for number in range(12):
        save_pair(number, 10 + 8 * number)


@pytest.fixture
def calls(monkeypatch):
    """One entry for each frame that a detector really works on."""
    calls, detect = [], Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda *given: calls.append(1) or detect(*given))
    return calls


def finished_frames():
    return sum(file.read_bytes().count(b"\n") for file in JOURNALS.glob("*/*"))


def test_a_killed_detection_goes_on_to_the_same_file(run, calls):
    slowly = "--set", "n_approx=0", "--set", "n_oct_up=1"
    kill_when(lambda: finished_frames() >= 3, *DETECT, "a.txt", *slowly)
    assert not Path("a.txt").exists()
    left = 12 - finished_frames()
    assert "Going on" in run(*DETECT, "a.txt", *slowly).err
    assert len(calls) == left
    run(*DETECT, "b.txt", *slowly)
    assert Path("a.txt").read_text() == Path("b.txt").read_text()
    assert not any(JOURNALS.iterdir())


def test_a_full_disk_keeps_the_earlier_result_and_the_finished_frames(run, refused, calls):
    run(*DETECT, "a.json")
    whole = Path("a.json").read_text()
    with full_disk(len(whole) // 2):
        assert "a.json" in refused(*DETECT, "a.json")
    assert Path("a.json").read_text() == whole
    calls.clear()
    run(*DETECT, "a.json")
    assert 0 < len(calls) < 12  # The journal ends in a line that was cut short.
    assert Path("a.json").read_text() == whole


@pytest.mark.parametrize(
    ("change", "options", "count"),
    [
        (lambda: None, [], 1),
        (lambda: save_pair(0, 50), [], 1),  # It now equals a finished frame.
        (lambda: save_pair(0, 51), [], 2),
        (lambda: scipy.io.savemat("warm.mat", warm_figure_model("imread")), [], 12),
        (lambda: None, ["--set", "casc_cal=0.5"], 12),
        (lambda: None, ["--thermal-range", "0", "200"], 12),
    ],
)
def test_only_what_is_unchanged_is_reused(run, refused, calls, change, options, count):
    last = Path("own/rgb/9.bmp")
    last.write_bytes(last.read_bytes()[:2000])
    assert "9.bmp is damaged" in refused(*DETECT, "a.txt")
    save_pair(9, 82)
    change()
    calls.clear()
    run(*DETECT, "a.txt", *options)
    assert len(calls) == count


def test_a_cache_that_cannot_be_written_costs_nothing(run, write):
    write(".cache", "a file")
    assert "12 frames" in run(*DETECT, "a.txt").out


def test_old_work_leaves_the_cache(run, write):
    old, recent = (write(JOURNALS / name / "file", "").parent for name in ("old", "recent"))
    os.utime(old, (0, time.time() - (cache.DAYS_KEPT + 1) * 24 * 3600))
    run(*DETECT, "a.txt")
    assert list(JOURNALS.iterdir()) == [recent]


def test_a_conversion_leaves_no_half_of_a_folder(run, refused, write):
    for number in range(12):
        write(f"own/labels/{number}.txt", bbgt(*[("person", 1, 2, 3, 4)] * number))
    command = "data", "convert", "own", "--to", "voc", "-o", "out/voc"
    with full_disk(1000):
        assert "out/voc" in refused(*command)
    assert not any(Path("out").iterdir())
    run(*command)
    assert len(list(Path("out/voc").iterdir())) == 12


def test_a_net_goes_on_too_until_its_weights_change(run, refused, write, monkeypatch):
    calls, detect = [], fusion_rpn.RpnDetector.detect
    monkeypatch.setattr(
        fusion_rpn.RpnDetector, "detect", lambda *given: calls.append(1) or detect(*given)
    )
    fusion_rpn.save_detector(narrow.rpn(), "net")
    command = (
        "detect",
        "net",
        "--dataset",
        "own",
        "--split",
        write("few", "0\n1\n2\n"),
        "-o",
        "a.txt",
    )
    for changes_weights, count in ((False, 1), (True, 3)):
        write("own/rgb/2.bmp", Path("own/rgb/2.bmp").read_bytes()[:2000])
        refused(*command)
        save_pair(2, 26)
        if changes_weights:
            fusion_rpn.save_detector(narrow.rpn(), "net")
        calls.clear()
        run(*command)
        assert len(calls) == count
