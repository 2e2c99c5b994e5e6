import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from msped_core import InputError
from msped_eval import evaluate, load_annotations, load_detections, save_detections
from tests.made_up import bbgt, resave_as_7_3

FRAMES = ["set06/V000/I00019", "set06/V000/I00039", "set09/V001/I00019"]
CLEAN = "1,10.5,20,41,100,0.75\n2,30,40.25,41,100,-1\n"
LABELS = bbgt(("person", 10, 20, 41, 100, 1), ("people", 200, 20, 90, 100))
XML = """<annotation><object><name>person</name><occlusion>1</occlusion>
<bndbox><x>10</x><y>20</y><w>41</w><h>100</h></bndbox></object><object><name>people</name>
<bndbox><x>200</x><y>20</y><w>90</w><h>100</h></bndbox></object></annotation>"""

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "empty rows": lambda text: text + ",,,,,\n",
    "no last newline": str.rstrip,
    "title": lambda text: "Results of 2 January 2027\n\n" + text,
}
TABLE_SAVED_AS = SAVED_AS | {
    "spaces": lambda text: text.replace(",", "  "),
    "tabs": lambda text: text.replace(",", "\t"),
    "comma and space": lambda text: text.replace(",", ", "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quotes": lambda text: "".join('"' + row.replace(",", '","') + '"\n' for row in text.split()),
    "header": lambda text: "Frame,X,Y,Width,Height,Score\n" + text,
    "other order": lambda _: "score,image,x,y,w,h\n0.75,1,10.5,20,41,100\n-1,2,30,40.25,41,100\n",
    "pandas": lambda _: ",image,x,y,w,h,score\n0,1,10.5,20,41,100,0.75\n1,2,30,40.25,41,100,-1\n",
    "class column": lambda text: "image,x,y,w,h,score,label\n" + text.replace("\n", ",person\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("style", TABLE_SAVED_AS)
def test_detections_as_people_save_them(write, style):
    found = load_detections(write("dt.dat", TABLE_SAVED_AS[style](CLEAN)))
    assert found.image.tolist() == [0, 1]
    assert found.boxes.tolist() == [[10.5, 20, 41, 100, 0.75], [30, 40.25, 41, 100, -1]]


@pytest.mark.parametrize(
    "text",
    [change(LABELS) for change in SAVED_AS.values()]
    + [LABELS.replace(" ", separator) for separator in ",;\t"]
    + [LABELS.partition("\n")[2], XML, "\ufeff" + XML],
)
def test_labels_as_people_save_them(write, text):
    labels = load_annotations(write("gt/FRAME.TXT", text).parent)
    assert labels.labels.tolist() == ["person", "people"]
    assert labels.boxes.tolist() == [[10, 20, 41, 100], [200, 20, 90, 100]]
    assert labels.occlusion.tolist() == [1, 0]


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar", "xztar", "bztar", None])
def test_folders_and_archives_with_stray_files(write, packing):
    for frame in FRAMES:
        write(f"top/labels/{frame}.txt", LABELS)
    for stray in [
        "README.txt",
        "notes.txt",
        ".DS_Store",
        "Thumbs.db",
        "__MACOSX/set06/V000/._I00019.txt",
    ]:
        write(f"top/{stray}", b"\x00\xff")
    source = shutil.make_archive("packed", packing, ".", "top") if packing else "top"
    labels = load_annotations(Path(source).rename("no-extension"))
    assert list(labels.frames) == FRAMES
    assert labels.image.tolist() == [0, 0, 1, 1, 2, 2]


def test_a_tree_gives_the_labels_that_cover_the_split(write):
    write(f"kaist/annotations/{FRAMES[0]}.txt", bbgt())
    for frame in FRAMES:
        write(f"kaist/annotations-xml-new/{frame}.xml", XML)
    write("kaist/imageSets/one.txt", f"{FRAMES[0]}\r\n")
    write("kaist/imageSets/two.txt", f"frame\r\n{FRAMES[2]}\r\n{FRAMES[0]}\r\n\r\n")
    assert len(load_annotations("kaist", "one").boxes) == 0
    assert load_annotations("kaist", "two").frames == (FRAMES[2], FRAMES[0])
    assert list(load_annotations("kaist").frames) == FRAMES  # The test split, by its rule.
    with pytest.raises(InputError, match="has no split three"):
        load_annotations("kaist", "three")


def test_coco_ids_need_not_be_positions(write):
    person = {"image_id": 42, "category_id": 1, "bbox": [10, 20, 41, 100]}
    labels = {
        "images": [{"id": 42, "file_name": "b.jpg"}, {"id": 7, "file_name": "a.jpg"}],
        "annotations": [person, person | {"image_id": 7, "iscrowd": 1}],
        "categories": [{"id": 1, "name": "Person"}],
    }
    found = [person | {"score": 1}, person | {"score": 2, "category_id": 3}]
    result = evaluate(write("dt.json", json.dumps(found)), write("gt.json", json.dumps(labels)))
    assert (result.frames, result.matches.gt_match.tolist(), result.fp) == (("a", "b"), [-1, 1], 0)
    with pytest.raises(InputError, match="image_id 0 is not in"):
        evaluate(write("dt.json", json.dumps([found[0] | {"image_id": 0}])), "gt.json")


def test_whole_numbers_in_mat_files_do_not_wrap():
    cells = np.empty((1, 2), object)
    cells[0, 0], cells[0, 1] = np.array([[250, 200, 41, 100, 0]], np.uint8), np.empty((0, 0))
    scipy.io.savemat("both.mat", {"gt": cells, "dt": cells})
    resave_as_7_3("both.mat", "hdf5.mat")
    assert evaluate("both.mat", "both.mat").tp == evaluate("hdf5.mat", "hdf5.mat").tp == 1


def test_devkit_boxes_are_reprinted_with_four_decimals(write):
    path = write("set06_V000_I00019.txt", "person 0.00005 9.12345 20.33333 60 0.123456789\n")
    exact = (0.00005 + 1, 9.12345 + 1, 20.33333 - 0.00005, 60 - 9.12345)
    assert load_detections(path).boxes.tolist() == [
        [*(float(f"{v:.4f}") for v in exact), 0.12345679]
    ]


sixteenths = st.integers(-2000, 9000).map(lambda number: number / 16)
frame_boxes = st.lists(st.lists(sixteenths, min_size=5, max_size=5), max_size=4)


@pytest.mark.parametrize(
    ("path", "format"),
    [
        ("a.txt", None),
        ("a.json", None),
        ("a.mat", None),
        ("a", None),
        ("a.zip", None),
        ("v", "per-video"),
    ],
)
@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(boxes=st.fixed_dictionaries(dict.fromkeys(FRAMES, frame_boxes)))
def test_every_format_round_trips(path, format, boxes):
    boxes = {frame: boxes[frame] for frame in FRAMES}
    save_detections(boxes, path, format)
    labels = dict.fromkeys(FRAMES, ())
    before, after = evaluate(boxes, labels).matches, evaluate(path, labels).matches
    assert np.array_equal(after.dt, before.dt)
    assert np.array_equal(after.dt_image, before.dt_image)


def test_saving_never_replaces_other_files(write):
    labels = write("gt/set06_V000_I00019.txt", LABELS)
    with pytest.raises(InputError, match="no earlier result"):
        save_detections({FRAMES[0]: []}, "gt")
    assert labels.read_text() == LABELS
    with pytest.raises(InputError, match="out of the output folder"):
        save_detections({"../escape": []}, "out")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,2,3,4,5,nan", "line 1: found a number that is not finite"),
        ("1,2,3,4,5,6\n1,2,x,4,5,6", "line 2: could not convert"),
        ("image,x1,y1,x2,y2,score\n1,2,3,4,5,6", "header names corners"),
        ("image,x,y,w,h,score,class\n1,2,3,4,5,6,0\n1,2,3,4,5,6,2", "several classes"),
        ("<html>Not found</html>", "is not a detection file"),
        ("1,2,3,4,5,6".encode("utf-16"), "save it as UTF-8"),
        ('[{"image_id": 0, "bbox": [1, 2, 3, 4]}]', "missing required field `score`"),
        ('[{"image_id": "a\\nb", "bbox": [1, 2, 3, 4], "score": 1}]', "no plain UTF-8 text"),
        (b"PK\x03\x04 and no more", "cannot be read or unpacked"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_detections_are_named(write, content, message):
    with pytest.raises(InputError, match=f"dt.txt.*{message}"):
        load_detections(write("dt.txt", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("% bbGt version=3\nperson 1 2 3 4\n", "line 2: found 5 columns"),
        ("% bbGt version=9\n", "version 9 is unknown"),
        ("0 0.5 0.5 0.1 0.2\n", "found 5 columns"),
        (XML[:60], "not valid XML"),
        (XML.replace("<w>41</w>", ""), "object 1"),
        ('{"images": []}', "missing required field `annotations`"),
    ],
)
def test_bad_labels_are_named(write, content, message):
    with pytest.raises(InputError, match=f"a.txt.*{message}"):
        load_annotations(write("gt/a.txt", content).parent)


def test_two_files_for_one_frame_are_refused(write):
    for folder in ("test-all", "test-day"):
        write(f"gt/{folder}/set06_V000_I00019.txt", LABELS)
    with pytest.raises(InputError, match="are both frame set06/V000/I00019"):
        load_annotations("gt")
