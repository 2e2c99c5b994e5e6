"""CityPersons, CVC-09, OSU, Tokyo and MSRS."""

import json
import shutil

import numpy as np
import pytest

from msped_core.errors import InputError, MissingFileError
from msped_eval import load_annotations, load_protocol, open_dataset, red_channel
from msped_eval.datasets.tokyo import person_regions
from msped_eval.selection import ground_truth
from msped_eval.statistics import count_under
from tests.datasets.files import bbgt, image


def one_based(boxes):
    return sorted([x + 1, y + 1, w, h] for x, y, w, h in boxes)


def test_citypersons_mat_and_json_count_the_same_persons(data):
    frames = open_dataset(data / "benchmarks/citypersons")
    assert (frames.kind, frames.split, len(frames)) == ("citypersons", "val", 500)
    from_json = load_annotations(data / "benchmarks/citypersons/val_gt.json")
    for protocol in ("citypersons-reasonable", frames.training_protocol):
        assert count_under(frames.annotations, protocol) == count_under(from_json, protocol) > 1000


def test_citypersons_finds_its_images_and_names_those_that_lack(data, write):
    write(
        "city/annotations/anno_val.mat", (data / "benchmarks/citypersons/anno_val.mat").read_bytes()
    )
    name = "frankfurt_000000_000294_leftImg8bit"
    write(f"city/leftImg8bit/val/frankfurt/{name}.png", image((7, 8, 9)))
    frames = open_dataset("city").then(red_channel)
    assert (frames[0].name, frames[0].images()[0][0, 0].tolist()) == (name, [7, 7, 7])
    with pytest.raises(MissingFileError, match="such a gap: 499"):
        frames.check_images()


def test_citypersons_trains_on_those_who_are_70_percent_visible(write):
    rows = [f"person 9 9 40 100 1 9 9 40 {visible} 0 0" for visible in (69, 70)]
    labels = load_annotations(write("a.txt", "\n".join(["% bbGt version=3", *rows])))
    assert ground_truth(labels, load_protocol("citypersons-train"))[2].tolist() == [True, False]


def test_cvc09(write):
    for folder in ("DayTime/Train", "DayTime/Test", "NightTime/Test"):
        for number in range(1, 41):
            write(f"cvc/{folder}/FramesPos/{number:06}.png", image(number, depth=1))
    write("cvc/NightTime/Test/Annotations/000040.txt", "100 200 20 60 1 0 0 0 0 7 0\r\n")
    sizes = {"train": 2, "train10x": 20, "test": 4, "test-day": 2}
    assert {split: len(open_dataset("cvc", split)) for split in sizes} == sizes
    frame = open_dataset("cvc")[-1]
    assert (frame.time, frame.boxes.tolist()) == ("night", [[90, 170, 20, 60]])
    assert [each.max() for each in frame.images()] == [40, 40]


def test_osu_doubles_images_and_labels(write):
    for number in range(40):
        for video in "14":
            write(f"osu/{video}a/img_{2 * number:05}.bmp", image(number, depth=1, kind=".bmp"))
            write(f"osu/{video}b/img_{2 * number + 1:05}.bmp", image(number, kind=".bmp"))
        write(f"labels/4b/img_{2 * number + 1:05}.txt", bbgt((11, 6, 10, 25)))
    frames = open_dataset("osu", annotations="labels")
    assert frames.names == ["4b/img_00039", "4b/img_00079"]
    assert [(each.shape[:2], each.max()) for each in frames[0].images()] == [((96, 128), 19)] * 2
    assert frames[0].boxes.tolist() == [[21, 11, 20, 50]]
    assert len(open_dataset("osu", "train10x")) == 20
    write("osu/4a/extra.bmp", image(kind=".bmp"))
    with pytest.raises(InputError, match="4a has 41 images, but 4b has 40"):
        open_dataset("osu")


def test_tokyo_has_four_channels_and_boxes_from_masks(data, write):
    root = data / "formats/tokyo-mfnet"
    facts = json.loads((root / "facts.json").read_text())["files"]
    frames = open_dataset(root, write("list.txt", "\n".join(facts)))
    assert len(frames) == len(facts)
    for frame in frames:
        visible, thermal = frame.images()
        assert [*visible[240, 320], thermal[240, 320]] == facts[frame.name][
            "pixel_row240_col320_RGBT"
        ]
        assert sorted(frame.boxes.tolist()) == one_based(facts[frame.name]["person_boxes"])


def test_flipped_copies_never_reach_a_test_split(data, write):
    for folder in ("images", "labels"):
        shutil.copytree(data / "formats/tokyo-mfnet" / folder, f"tokyo/{folder}")
    write("tokyo/train.txt", "00105D\n00105D_flip\n")
    write("tokyo/val.txt", "00733N\n00105D_flip\n")
    write("tokyo/test.txt", "01508D\n")
    assert open_dataset("tokyo", "train").names == ["00105D", "00105D_flip"]
    assert open_dataset("tokyo").names == ["00733N", "01508D"]
    assert open_dataset("tokyo", "testval-night").names == ["00733N"]


@pytest.mark.parametrize(("width", "ignore"), [(9, True), (10, False), (30, False), (31, True)])
def test_a_region_that_is_not_upright_is_ignored(width, ignore):
    mask = np.zeros((60, 60), np.uint8)
    mask[4:54, 2 : 2 + width] = 2
    assert [(o.box, o.ignore) for o in person_regions(mask)] == [((3, 5, width, 50), ignore)]


def test_msrs_boxes_and_masks(data):
    root = data / "rgbt/msrs"
    frames = open_dataset(root)
    assert (frames.kind, len(frames)) == ("msrs", 297)
    assert count_under(frames.annotations, "thesis-reasonable") == 342
    recorded = json.loads((root / "mask_boxes.json").read_text())["test"]
    for frame in open_dataset(root, annotations="masks"):
        assert sorted(frame.boxes.tolist()) == one_based(recorded[frame.name.split("/")[-1]])


def test_the_border_follows_the_image(write):
    for name, width in (("narrow", 100), ("wide", 200)):
        write(f"own/{name}.png", image(size=(width, 100)))
        write(f"own/{name}.txt", bbgt((70, 10, 28, 60)))
    ignore = ground_truth(open_dataset("own").annotations, load_protocol("reasonable"))[2]
    assert ignore.tolist() == [True, False]
