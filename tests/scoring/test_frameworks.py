"""MLPD's published detections, as the training frameworks would have written them."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from msped_core import InputError
from msped_eval import evaluate, load_annotations, load_detections
from msped_eval.frames import KAIST
from tests.reference import annotations, detections

FRAMES = KAIST.test_frames
SHUFFLED = np.random.default_rng(0).permutation(len(FRAMES)).tolist()
MLPD = 7.58


@pytest.fixture
def kaist(data):
    return annotations("kaist/annotations/test-improved.json")


@cache
def rows():
    found = detections("kaist/detections/mlpd.txt")
    return list(zip(found.image.tolist(), found.boxes.tolist(), strict=True))


def results(image_id=int, person=1, others=(), bbox=lambda *box: box, keep=lambda *_: True):
    """Each of the `others` gets confident boxes that are no persons."""
    entries = [
        {"image_id": image_id(image), "category_id": person, "bbox": bbox(*box), "score": score}
        for image, (*box, score) in rows()
        if keep(image, score)
    ]
    car = {"bbox": [50, 200, 40, 90], "score": 1, "segmentation": {"counts": "a\\b", "size": []}}
    return entries + [e | car | {"category_id": kind} for kind in others for e in entries[::9]]


def own_index(person=1):
    """KAIST as a converter lists it, in the order in which it met the files."""
    files = (frame.replace("/I", "/visible/I") + ".jpg" for frame in FRAMES)
    return {
        "images": [{"id": id, "file_name": file} for id, file in zip(SHUFFLED, files, strict=True)],
        "categories": [{"id": 9, "name": "car"}, {"id": person, "name": "person"}],
    }


def saved(content, name="dt.json"):
    Path(name).write_text(json.dumps(content))
    return name


def percent(content, labels, **options):
    return round(100 * evaluate(load_detections(saved(content), **options), labels).mr, 2)


@pytest.mark.parametrize(
    "image_id",
    [
        float,
        "{:06d}".format,
        lambda image: FRAMES[image].replace("/", "_"),
        lambda image: FRAMES[image].replace("/", ""),
        lambda image: FRAMES[image].replace("/", "_") + "_jpg.rf.0123abc",
    ],
)
def test_ids_may_be_positions_or_names(kaist, image_id):
    assert percent(results(image_id, person=0), kaist) == MLPD


@pytest.mark.parametrize("last", [2251, 2240])
def test_ids_from_1_are_refused_until_that_is_said(kaist, last):
    content = results(lambda image: image + 1, keep=lambda image, _: image <= last)
    with pytest.raises(InputError, match="--ids 1"):
        percent(content, kaist)
    assert percent(content, kaist, ids=1) == percent(results(keep=lambda i, _: i <= last), kaist)


def test_the_detectors_own_coco_file_tells_ids_and_persons(kaist, run, write, data):
    content, index = results(SHUFFLED.__getitem__, person=2, others=[1]), own_index(person=2)
    assert percent(index | {"annotations": content}, kaist) == MLPD
    assert "Hardly a box" in evaluate(saved(content), kaist).hints[-1]

    common = ["--annotations", "kaist-test-improved", "--data", data, "--json"]
    printed = run("evaluate", "dt.json", "mlpd", "--ids", saved(index, "own.json"), *common)
    assert [round(100 * row["mr"], 2) for row in json.loads(printed.out)[:2]] == [MLPD, MLPD]
    baseline = 'msped_format = 1\nannotations = "kaist-test-improved"\n[[check]]\n'
    baseline += f'detections = "../dt.json"\nids = "../own.json"\nmr_percent = {MLPD}'
    run("check", write("ci/baseline.toml", baseline), "--data", data)


def test_labels_in_another_order_serve_published_files_too(data):
    published = json.loads((data / "benchmarks/kaist/annotations/test-improved.json").read_text())
    objects = [
        each | {"image_id": SHUFFLED[each["image_id"]], "category_id": 2}
        for each in published["annotations"]
    ]
    labels = load_annotations(saved(own_index(person=2) | {"annotations": objects}, "gt.json"))
    for source in saved(results(SHUFFLED.__getitem__, 2, others=[1])), "mlpd":
        assert round(100 * evaluate(source, labels, data=data).mr, 2) == MLPD


@pytest.mark.parametrize(("person", "others"), [(0, [1, 2]), (2, []), (3, [0])])
def test_an_unclear_category_must_be_named(kaist, person, others):
    content = results(person=person, others=others)
    with pytest.raises(InputError, match="--category"):
        percent(content, kaist)
    with pytest.raises(InputError, match="but not 7"):
        percent(content, kaist, category=7)
    assert percent(content, kaist, category=str(person)) == MLPD


@pytest.mark.parametrize(("person", "other"), [(1, 2), ("Person", "car")])
def test_an_assumed_category_is_told(kaist, person, other):
    result = evaluate(saved(results(person=person, others=[other])), kaist)
    assert round(100 * result.mr, 2) == MLPD
    assert f"Category {person} is taken for the persons, and 660 other" in result.hints[0]


def test_both_images_of_a_pair_are_not_merged(kaist):
    content = [
        entry
        for spectrum in ("visible", "lwir")
        for entry in results(lambda image, word=spectrum: f"{FRAMES[image]}_{word}")
    ]
    with pytest.raises(InputError, match="under two names"):
        percent(content, kaist)
    with pytest.raises(InputError, match="Every video has such a frame"):
        percent(results(lambda image: FRAMES[image][-6:]), kaist)


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ({"bbox": lambda x, y, w, h: (x + w / 2, y + h / 2, w, h)}, "top left corner"),
        ({"bbox": lambda *box: [1.25 * side for side in box]}, "the original image"),
        ({"keep": lambda _, score: score > 0.8}, "low scores were dropped"),
    ],
)
def test_a_likely_mistake_gets_a_hint(kaist, change, hint):
    assert hint in evaluate(saved(results(**change)), kaist).hints[0]


def test_stems_find_the_frames_of_other_sets():
    person = [10, 20, 41, 100]
    found = saved([{"image_id": "b_rgb", "bbox": person, "score": 1, "keypoints": [np.nan]}])
    assert evaluate(found, {"test/a": [], "test/b": [person]}, "plain").tp == 1


def test_a_name_that_the_labels_lack_is_told():
    found = saved([{"image_id": id, "bbox": [1, 2, 3, 4], "score": 1} for id in ("a", 7)])
    assert "such as 7, have no labels" in evaluate(found, {"a": [], "007": []}).hints[0]


def test_a_pickle_is_never_opened(write):
    with pytest.raises(InputError, match="is a pickle"):
        load_detections(write("results.pkl", b"\x80\x04"))
