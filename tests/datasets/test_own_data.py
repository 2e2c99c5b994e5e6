"""Users' own folders and videos, and the steps that change a data set's images."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from msped_core.errors import InputError, MissingFileError
from msped_eval import Detections, evaluate, open_dataset, save_detections
from msped_eval.datasets import HistogramMatching, open_pairs
from msped_eval.datasets.images import stored_thermal
from msped_eval.datasets.thermal_range import misfit
from tests.datasets.files import bbgt, coco, image

VOC = (
    "<annotation><object><name>Person</name><bndbox><xmin>17</xmin><ymin>13</ymin>"
    "<xmax>33</xmax><ymax>37</ymax></bndbox></object></annotation>"
)
COCO = {
    "images": [{"id": 5, "file_name": "visible/a.png"}],
    "annotations": [{"image_id": 5, "category_id": 1, "bbox": [17, 13, 16, 24]}],
    "categories": [{"id": 1, "name": "person"}],
}


@pytest.fixture
def own(write):
    write("own/visible/a.png", image(10))
    write("own/thermal/a.PNG", image(20, depth=1))
    for stray in (".DS_Store", "Thumbs.db", "visible/._a.png"):
        write(f"own/{stray}", b"\x00\xff")
    return Path("own")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels/a.txt", "0 0.375 0.5 0.25 0.5\n"),
        ("labels/a.TXT", "\ufeff\r\n0\t0.375\t0.5\t0.25\t0.5\r\n\r\n"),
        ("labels/a.txt", "class;x;y;w;h\n0;0,375;0,5;0,25;0,5\n"),
        ("labels/a.txt", bbgt((17, 13, 16, 24))),
        ("Annotations/a.xml", VOC),
        ("labels.json", json.dumps(COCO)),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_every_label_format_gives_the_same_frame(own, write, name, content, zipped):
    write(own / name, content)
    (frame,) = open_dataset(shutil.make_archive("mine", "zip", own) if zipped else own)
    assert (frame.labels.tolist(), frame.boxes.tolist()) == (["person"], [[17, 13, 16, 24]])
    assert [each.max() for each in frame.images()] == [10, 20]


def test_real_yolo_files_give_their_source_boxes_plus_one(data):
    facts = json.loads((data / "formats/kaist-yolo/facts.json").read_text())
    frames = open_dataset(data / "formats/kaist-yolo")
    assert len(frames) == len(facts)
    for frame, name in zip(frames, sorted(facts), strict=True):
        expected = np.reshape(facts[name]["class_x_y_w_h_pixels"], (-1, 5))[:, 1:]
        np.testing.assert_allclose(frame.boxes - (1, 1, 0, 0), expected, atol=0.01)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"visible/b.png": image()}, "b.png has no partner"),
        ({"visible/b.png": image(), "thermal/b.png": image(size=(32, 24))}, "thermal/b.png"),
    ],
)
def test_a_bad_pair_is_named_before_the_model_is_even_loaded(own, write, refused, files, message):
    for name, content in files.items():
        write(own / name, content)
    assert message in refused("detect", "absent.mat", "--dataset", own, "-o", "boxes.txt")


def test_a_label_for_no_image_is_named(own, write):
    write(own / "labels/b.txt", "0 0.5 0.5 0.1 0.1")
    with pytest.raises(MissingFileError, match=r"b\.txt labels no image"):
        open_dataset(own).check_images()


@pytest.mark.parametrize(
    ("name", "content"), [("labels/a.txt", "0 .375 .5 .25 .5"), ("labels.json", json.dumps(COCO))]
)
def test_notes_beside_the_labels_change_nothing(own, write, name, content):
    write(own / "about.txt", "Taken in May.")
    open_dataset(own).check_images()
    write(own / name, content)
    assert open_dataset(own)[0].boxes.tolist() == [[17, 13, 16, 24]]


def test_a_listed_frame_without_images_is_named(own, write):
    write(own / "test.txt", "a\nb7\n")
    with pytest.raises(MissingFileError, match="b7, but no image"):
        open_dataset(own).check_images()


def test_sixteen_bits(write):
    write("own/rgb/a.bmp", image(kind=".bmp"))
    write("own/ir/a.tiff", image(7200, depth=1, kind=".tiff", dtype=np.uint16))
    assert open_dataset("own", thermal_range=(7000, 8000))[0].images()[1].max() == 51


def test_a_pair_of_videos():
    for name, levels in {"rgb": [0, 50, 100], "ir": [100, 150, 200], "short": [0]}.items():
        writer = cv2.VideoWriter(f"{name}.avi", cv2.VideoWriter.fourcc(*"MJPG"), 20, (64, 48))
        for level in levels:
            writer.write(np.full((48, 64, 3), level, np.uint8))
        writer.release()
    frames = open_pairs("rgb.avi", "ir.avi")
    levels = [[each.mean() for each in frames[index].images()] for index in (2, 0)]
    np.testing.assert_allclose(levels, [[100, 200], [0, 100]], atol=3)
    with pytest.raises(InputError, match=r"has 3 frames, but short\.avi has 1"):
        open_pairs("rgb.avi", "short.avi")


@given(arrays(np.uint8, (6, 7)), st.integers(0, 200))
def test_matching_undoes_a_change_of_brightness(thermal, offset):
    thermal = thermal // 5
    matching = HistogramMatching(np.bincount(thermal.ravel(), minlength=256) / thermal.size)
    np.testing.assert_array_equal(matching(None, thermal + np.uint8(offset))[1], thermal)


def test_a_reference_is_an_average_and_can_be_saved(own, write, run):
    write(own / "visible/b.png", image(size=(8, 8)))
    write(own / "thermal/b.png", image(200, size=(8, 8), depth=1))
    run("data", "histogram", own, "-o", "reference.json")
    matching = HistogramMatching.load("reference.json")
    assert matching.histogram[[20, 200]].tolist() == [0.5, 0.5]
    assert matching(None, np.uint8([[1, 2]]))[1].tolist() == [[20, 200]]
    with pytest.raises(InputError, match="format version 2"):
        HistogramMatching.load(write("new.json", '{"msped_format": 2, "histogram": []}'))


def heights(*arguments, **options):
    frames = open_dataset(*arguments, **options)
    return {frame.name: frame.boxes[0, 3] for frame in frames}


@pytest.mark.parametrize(
    "paths",
    [
        ("RGB/walk 1.jpg", "TIR/walk 1.png"),
        ("rgb_images/walk 1.jpg", "thermal_images/walk 1.png"),
        ("images_rgb/walk 1.jpg", "images_ir/walk 1.png"),
        ("walk 1 rgb.jpg", "walk 1 IR.png"),
        ("rgb/rgb_001.jpg", "thermal/ir_001.png"),
        ("visible/color_chart.jpg", "thermal/color_chart.png"),
        ("rgb/10.5.walk.jpg", "thermal/10.5.walk.png"),
    ],
)
def test_the_ways_in_which_people_name_a_pair(write, paths):
    for path, level in zip(paths, (10, 20), strict=True):
        write(f"own/{path}", image(level))
    (frame,) = frames = open_dataset("own")
    assert [each.max() for each in frame.images()] == [10, 20]
    write(f"own/labels/{frame.name}.txt", "0 .5 .5 .25 .5")
    found = Detections.from_frames({frames.names[0]: [[25, 13, 16, 24, 1]]})
    for file in ("a.txt", "a.json", "a.zip"):
        save_detections(found, file)
        assert evaluate(file, "own", "plain").tp == 1


def test_splits_that_reuse_names_each_get_their_own_coco_file(write):
    for part, height in (("Training", 10), ("valid", 20)):
        write(f"own/{part}/rgb/1.png", image())
        write(f"own/annotations/instances_{part}.json", coco({"1.png": height}))
    assert heights("own") == heights("own", "valid") == {"valid/1": 20}
    assert heights("own", "all") == {"Training/1": 10, "valid/1": 20}


def test_coco_files_can_be_all_that_tells_the_splits(write):
    for name, part in zip("abc", ("test", "train", "val"), strict=True):
        write(f"own/{name}.png", image())
        write(f"own/{part}.json", coco({f"{name}.png": 10}))
    write("own/found-test.json", "[]")
    assert [open_dataset("own", part).names for part in ("test", "train")] == [["a"], ["b"]]


def test_numbered_images_keep_their_labels_and_the_last_third_is_for_testing(write):
    for number in range(1, 13):
        write(f"own/{number}.png", image())
    write("own/labels.json", coco({f"{number}.png": number for number in range(1, 13)}))
    expected = {str(number): number for number in range(1, 13)}
    assert heights("own") == heights("own", annotations="own/labels.json") == expected
    assert sorted(heights("own", "test").values()) == [9, 10, 11, 12]
    assert sorted(heights("own", "train").values()) == [1, 2, 3, 4, 5, 6, 7, 8]


def test_labels_on_smaller_thermal_images_grow_with_them(own, write):
    write(own / "thermal/a.PNG", image(20, size=(32, 24)))
    write(own / "labels.json", coco({"a.png": 10}, size=(32, 24)))
    (frame,) = open_dataset(own, resize_thermal=True)
    assert (frame.boxes.tolist(), frame.images()[1].shape[:2]) == ([[4, 4, 8, 20]], (48, 64))
    write(own / "labels.json", coco({"a.png": 10}, size=(100, 75)))
    with pytest.raises(InputError, match="is 100x75, but it is 64x48"):
        heights(own)


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_the_proposed_range_covers_all_frames_and_no_dead_pixel(write, dtype):
    for name, low in (("a", 7000), ("b", 8000)):
        counts = np.tile(np.linspace(low + 20, low + 980, 64), (48, 1)).astype(dtype)
        counts[5, 5], counts[:, 30] = 0, 16383
        write(f"own/rgb/{name}.png", image())
        write(f"own/ir/{name}.tiff", cv2.imencode(".tiff", counts)[1].tobytes())
    with pytest.raises(InputError, match="--thermal-range 7000 9000 "):
        open_dataset("own").check_images()
    images = [stored_thermal(entry.thermal) for entry in open_dataset("own").entries]
    assert misfit((6500, 9500), images) is None
    assert all("7000 and 9000" in misfit(wrong, images) for wrong in [(0, 16383), (0, 255)])
