"""Whatever is wrong with a file, it is read or refused: no other error, warning or hang."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from msped_core import InputError
from msped_eval import (
    Annotations,
    check,
    diagnose,
    evaluate,
    load_annotations,
    load_detections,
    save_annotations,
    save_detections,
)
from msped_eval.annotations import Labelled
from msped_eval.formats import yolo
from tests.damage import capped, damaged, full_disk
from tests.made_up import save_vbb

pytestmark = pytest.mark.filterwarnings("error")
FRAMES = ["set06/V000/I00019", "set06/V000/I00039"]
BOX = (100, 100, 41, 100)
LABELS = Annotations.from_objects(
    {f: [Labelled("person", BOX, 1, (100, 100, 41, 90))] * 2 for f in FRAMES}
)
FOUND = {frame: [[*BOX, 0.9], [20.5, 30, 41, 100, 0.5]] for frame in FRAMES}
PROTOCOL = {"base": "reasonable", "height_range": [50, None], "image_size": [640, 512], "iou": 0.5}
PROTOCOL |= {"border": 5, "gt_aspect_ratio": 0.41, "dt_min_height": 40, "labels": ["person"]}
BASELINE = """msped_format = 1
annotations = "gt.json"
tolerance = 0.5
[[check]]
detections = "ids.json"
ids = 0
category = 1
protocol = { base = "plain", iou = 0.7, x_range = [5, 600] }
mr_percent = 7.5
persons = 2
"""


def write_samples():
    """One small, sound file of each kind, in the working folder."""
    for name, format in [("dt.txt", None), ("dt.json", None), ("dt.mat", None), ("dt", None)]:
        save_detections(FOUND, name, format)
    save_detections(FOUND, "videos", "per-video")
    Path("header.csv").write_text("Run 7\nscore;image;x;y;w;h;class\n0,5;1;100;100;41;100;a\n")
    Path("dt.txt.gz").write_bytes(gzip.compress(Path("dt.txt").read_bytes(), mtime=0))
    entry = {"image_id": 1, "category_id": 1, "bbox": BOX, "score": 0.5, "segmentation": [[1, 2]]}
    Path("ids.json").write_text(json.dumps([entry, entry | {"image_id": 0, "category_id": 2}]))
    for format in ("bbgt", "kaist-xml", "voc"):
        save_annotations(LABELS, format, format)
    save_annotations(LABELS, "gt.json", "coco", (640, 512))
    save_vbb(
        Path("vbb/set06/V000.vbb"),
        [[(1, BOX, 0)] if n % 20 == 19 else [] for n in range(40)],
        ["person"],
    )
    cells, images = np.empty((2, 1, 2), object)
    for n in range(2):
        cells[0, n] = np.array([[*BOX, 0]], float)
        images[0, n] = {"im_name": f"{n}.png", "bbs": np.array([[1, *BOX, 7, *BOX]])}
    scipy.io.savemat("gt.mat", {"gt": cells})
    scipy.io.savemat("anno_val.mat", {"anno_val_aligned": images})
    for packing in ("zip", "tar", "gztar", "xztar", "bztar"):
        shutil.make_archive("bbgt", packing, "bbgt")
    Path("yolo.txt").write_text("0 0.5 0.5 0.1 0.2\n1 0.25 0.5 0.1 0.2\n")
    Path("data.yaml").write_text("path: a\nnames:\n  0: person\n  1: car\nnc: 2\n")
    Path("list.txt").write_text("\n".join(FRAMES))
    Path("rules.json").write_text(json.dumps(PROTOCOL))
    Path("baseline.toml").write_text(BASELINE)


def as_detections(path):
    found = load_detections(path)
    json.dumps(diagnose(found, LABELS).summary(), allow_nan=False)
    save_detections(found, "out.json")


def as_labels(path):
    labels = load_annotations(path)
    for protocol in ("plain", "tokyo-reasonable", "caltech-all"):
        json.dumps(evaluate([[1, *BOX, 1]], labels, protocol).summary(), allow_nan=False)
    for format in ("coco", "voc", "bbgt"):
        save_annotations(labels, "out.zip", format)


def as_yolo(path):
    classes = yolo.read_classes(Path("data.yaml").read_bytes(), "data.yaml")
    objects = yolo.read_objects(Path("yolo.txt").read_bytes(), "yolo.txt", (640, 512), classes)
    Annotations.from_objects({"a": objects})


USES = {
    **dict.fromkeys(["dt.txt", "header.csv", "dt.txt.gz", "dt.json", "ids.json"], as_detections),
    **dict.fromkeys(["dt.mat", "dt/set06_V000_I00019.txt", "videos/set06/V000.txt"], as_detections),
    **dict.fromkeys(["bbgt/set06_V000_I00019.txt", "vbb/set06/V000.vbb"], as_labels),
    **dict.fromkeys(["kaist-xml/set06_V000_I00019.xml", "voc/set06_V000_I00019.xml"], as_labels),
    **dict.fromkeys(["gt.json", "gt.mat", "anno_val.mat", "bbgt.zip", "bbgt.tar"], as_labels),
    **dict.fromkeys(["bbgt.tar.gz", "bbgt.tar.xz", "bbgt.tar.bz2"], as_labels),
    **dict.fromkeys(["yolo.txt", "data.yaml"], as_yolo),
    "dt.txt.frames": lambda _: as_detections("dt.txt"),
    "list.txt": lambda path: evaluate(FOUND, LABELS, split=path),
    "rules.json": lambda path: diagnose(FOUND, LABELS, path).summary(),
    "baseline.toml": lambda path: check(path, update=True),
}


def test_damaged_files_are_read_or_refused():
    write_samples()
    refusals = 0
    for name, use in USES.items():
        sound, source = Path(name).read_bytes(), name.partition("/")[0]
        use(source)
        for content in damaged(sound, 25):
            Path(name).write_bytes(content)
            try:
                with capped():
                    use(source)
            except (InputError, FileNotFoundError):
                refusals += 1
        Path(name).write_bytes(sound)
    assert refusals > 10 * len(USES)


@pytest.mark.parametrize("fault", ["cut", "header"])
def test_a_tar_file_that_breaks_off_is_not_taken_for_fewer_frames(write, fault):
    write_samples()
    content = Path("bbgt.tar").read_bytes()
    second = content.index(b"./set06_V000_I00039")
    write(
        "bbgt.tar",
        content[:second] + b"x" * (fault == "header") + content[second + 1 :] * (fault == "header"),
    )
    with pytest.raises(InputError, match="cannot be read or unpacked"):
        load_annotations("bbgt.tar")


@pytest.mark.parametrize("path", ["dt.txt", "dt.json", "dt.mat", "dt.zip", "dt"])
def test_a_full_disk_leaves_the_earlier_detections(path):
    save_detections(FOUND, path)
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    # As text, these take less room than their list of frames.
    with full_disk(32), pytest.raises(OSError, match="too large"):
        save_detections({FRAMES[0]: [], FRAMES[1]: [[*BOX, 1]]}, path)
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


@pytest.mark.parametrize(("path", "format"), [("gt", "bbgt"), ("a.zip", "voc"), ("a.json", "coco")])
def test_a_full_disk_leaves_no_half_written_labels(path, format):
    with full_disk(32), pytest.raises(OSError, match="too large"):
        save_annotations(LABELS, path, format)
    assert not list(Path().iterdir())
