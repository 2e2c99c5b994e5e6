"""KAIST and Caltech, and their .seq videos."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from msped_core.errors import InputError, MissingFileError
from msped_core.images import decode_image
from msped_eval import label_cache, load_annotations, open_dataset
from msped_eval.datasets import open_pairs, red_channel
from tests.datasets.files import bbgt, image, seq


def test_each_frame_of_a_real_seq_is_the_jpeg_that_the_toolbox_finds(data):
    path = data / "formats/seq/peds30.seq"
    offsets = json.loads(path.with_name("facts.json").read_text())["offsets"]
    frames, content = open_pairs(path), path.read_bytes()
    assert len(frames) == 30
    for index in (29, 0, 17):
        expected = decode_image(content[offsets[index] + 4 :], "")
        np.testing.assert_array_equal(frames[index].images()[0], expected)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 255), min_size=1, max_size=6), st.sampled_from([8, 16]))
def test_frames_are_found_in_any_order(write, levels, gap):
    frames = open_pairs(write("video.seq", seq(levels, gap)))
    assert [frame.images()[0][0, 0, 0] for frame in frames[::-1]] == levels[::-1]


def test_a_frame_is_read_although_the_others_are_damaged(write):
    frames = open_pairs(write("video.seq", seq([1, 2, 3]).replace(b"PNG", b"???", 2)))
    assert frames[2].images()[0].max() == 3
    with pytest.raises(InputError, match=r"video\.seq, frame 0"):
        frames[0].images()


def test_a_seq_that_is_cut_short_is_named(write):
    with pytest.raises(InputError, match=r"video\.seq is cut short: it has 2 of 3"):
        open_pairs(write("video.seq", seq([1, 2, 3])[:-20]))


@pytest.mark.parametrize("packing", [None, "tar", "zip"])
def test_caltech_as_downloaded(write, data, packing):
    write("caltech/set06/V000.seq", seq([(i, 0, 9) for i in range(60)]))
    write("caltech/set00/V000.seq", seq(range(60)))
    for name in ("set00", "set06") * bool(packing):
        shutil.make_archive(f"caltech/{name}", packing, "caltech", name)
        shutil.rmtree(f"caltech/{name}")
    shutil.copy(data / "benchmarks/caltech/annotations/test-vbb.zip", "caltech/annotations.zip")
    frames = open_dataset("caltech")
    assert (frames.kind, frames.names) == ("caltech", ["set06/V000/I00029", "set06/V000/I00059"])
    assert [len(open_dataset("caltech", split)) for split in ("train", "train10x")] == [2, 20]
    published = load_annotations("caltech-test", data=data).select(frames.names)
    np.testing.assert_array_equal(frames.annotations.boxes, published.boxes)
    assert frames[1].images()[0][0, 0].tolist() == [59, 0, 9]
    assert frames.then(red_channel)[1].images()[0][0, 0].tolist() == [59, 59, 59]


def test_new_caltech_labels_go_under_the_name_that_the_user_gives(write):
    write("caltech/set06/V000.seq", seq(range(30)))
    write("new/set06_V000_I00029.jpg.txt", bbgt((9, 9, 20, 50)))
    labels = open_dataset("caltech", annotations="zhang=new").annotations
    assert (labels.name, labels.boxes.tolist()) == ("zhang", [[9, 9, 20, 50]])


def test_kaist_as_seq_files(write):
    for video in ("set00/V000", "set06/V000", "set09/V000"):
        write(f"kaist/videos/{video}/visible.seq", seq(range(40)))
        write(f"kaist/videos/{video}/lwir.seq", seq(range(100, 140)))
    sizes = {"train": 2, "train10x": 20, "test": 4, "day": 2, "test-night-20": 2}
    assert {split: len(open_dataset("kaist", split)) for split in sizes} == sizes
    frame = open_dataset("kaist")[-1]
    assert (frame.name, frame.video, frame.time) == ("set09/V000/I00039", "set09/V000", "night")
    assert [each.max() for each in frame.images()] == [39, 139]


def test_the_kaist_sample(data):
    frames = open_dataset(data / "rgbt/kaist")
    assert frames.names == open_dataset(data / "rgbt/kaist", "sample-test-20").names
    assert sum(len(frame.boxes) for frame in frames) == len(frames.annotations.boxes) > 0
    assert [each.shape[:2] for each in frames[0].images()] == [(512, 640)] * 2


def test_the_xml_release_is_known_to_carry_the_improved_labels(data):
    release = data / "formats/kaist-xml/all-annotations-and-imageSets.tar.xz"
    labels = open_dataset(release, "test-night").annotations
    assert (labels.name, len(labels.frames)) == ("kaist-test-improved", 797)


def test_a_label_for_no_image_is_named(write):
    for spectrum in ("visible", "lwir"):
        write(f"kaist/images/set06/V000/{spectrum}/I00019.jpg", image(kind=".jpg"))
    for number in (19, 39):
        write(f"kaist/annotations/set06/V000/I000{number}.txt", bbgt())
    with pytest.raises(MissingFileError, match="set06/V000/I00039, but no image"):
        open_dataset("kaist").check_images()


def test_cached_labels_are_used_until_a_file_changes(write, monkeypatch):
    for setting in ("WORTH_KEEPING_SECONDS", "_TICK_NS", "_COARSE_TICK_NS"):
        monkeypatch.setattr(label_cache, setting, 0)
    path = write("kaist/annotations/set06/V000/I00019.txt", bbgt((9, 9, 20, 50)))
    load_annotations("kaist")
    assert list(Path(".cache/labels").iterdir())
    labels, reads = load_annotations(path), []
    for _ in range(2):
        label_cache.cached([str(path)], None, lambda: reads.append(1) or labels)
    assert len(reads) == 1
    write(path, bbgt((9, 9, 20, 51)))
    assert load_annotations("kaist").boxes.tolist() == [[9, 9, 20, 51]]
