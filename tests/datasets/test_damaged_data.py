"""A data set with any of its files damaged is refused with one message, or else is read."""

import json
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

from msped_core.errors import InputError, MissingFileError
from msped_eval import HistogramMatching, open_dataset, open_pairs
from tests.damage import capped, damaged
from tests.datasets.files import bbgt, coco, image, seq

SIZE = 16, 12
PAIR = {"rgb/a 1.jpg": image(9, SIZE, kind=".jpg"), "ir/a 1.png": image(9, SIZE, 1)}
SETS = {
    "yolo": {
        "train/rgb/a.bmp": image(9, SIZE, kind=".bmp"),
        "train/ir/a.tiff": image(7200, SIZE, 1, ".tiff", np.uint16),
        "train/labels/a.txt": b"0 0.5 0.5 0.25 0.5\n",
        "data.yaml": b"names:\n  0: person\n  1: car\n",
    },
    "coco": PAIR | {"test.json": coco({"a 1.jpg": 10}, SIZE).encode()},
    "listed": PAIR | {"labels/a 1.txt": bbgt((1, 2, 3, 4)).encode(), "test.txt": b"a 1\n"},
    "videos": {
        "set06/V000.seq": seq([0, 50, 100]),
        "imageSets/some.txt": b"set06/V000/I00001\n",
        "annotations/set06/V000/I00001.txt": bbgt((1, 2, 3, 4)).encode(),
    },
    "masks": {
        "images/00001D.png": image(9, SIZE, 4),
        "labels/00001D.png": image(2, SIZE, 1),
        "test.txt": b"00001D\n",
    },
}


def is_read(root, kind):
    try:
        frames = open_dataset(root, {"videos": "some"}.get(kind), thermal_range=(0, 9000))
        frames.check_images()
        for frame in frames:
            visible, thermal = frame.images()
            assert visible.dtype == np.uint8
            assert thermal is None or thermal.shape[:2] == visible.shape[:2]
            assert frame.boxes.shape[1] == 4
    except (InputError, MissingFileError):
        return False
    return True


def outcomes(kind, write, count):
    """Whether the set is read with each file damaged or gone, and then as a damaged archive."""
    files = {write(f"{kind}/{name}", content): content for name, content in SETS[kind].items()}
    assert is_read(kind, kind)
    archives = [Path(shutil.make_archive(kind, form, kind)) for form in ("zip", "tar", "gztar")]
    for path, content in (files | {each: each.read_bytes() for each in archives}).items():
        root = path if path in archives else kind
        path.unlink()
        yield is_read(root, kind)
        for copy in damaged(content, count):
            path.write_bytes(copy)
            yield is_read(root, kind)
        path.write_bytes(content)
        assert is_read(root, kind)


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize("kind", SETS)
def test_damage_is_refused_or_harmless(write, kind):
    with capped(seconds=20):
        assert set(outcomes(kind, write, 15)) == {False, True}


@pytest.mark.parametrize(
    ("size", "count", "message"),
    [
        ((60_000, 60_000), 1, "60000x60000"),
        ((1, 1), 0, "1,000,001 frames"),
        ((9, 9), 2**31, "2,147"),
    ],
)
def test_a_video_that_claims_too_much_is_refused_quickly(write, size, count, message):
    header, length = bytearray(seq([])), size[0] * size[1]
    struct.pack_into("<9I", header, 548, *size, 8, 8, length, 100, count, 0, length)
    with write("a.seq", header).open("ab") as file:
        file.truncate(2**32)  # Its holes take no room.
    with capped(seconds=3), pytest.raises(InputError, match=message):
        open_pairs("a.seq")


def test_an_image_that_unpacks_without_end_is_refused_quickly():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(1000))
        archive.getinfo("a.png").file_size = 2**30
    with capped(0.2, seconds=3), pytest.raises(InputError, match="Extract it"):
        open_dataset("a.zip")[0].images()


def test_a_damaged_reference_histogram_is_refused_or_harmless(write):
    whole = json.dumps({"msped_format": 1, "histogram": [1] * 256}).encode()
    refusals = 0
    for copy in damaged(whole, 100):
        try:
            assert HistogramMatching.load(write("a.json", copy)).histogram.sum() == pytest.approx(1)
        except InputError:
            refusals += 1
    assert 50 < refusals < 100
