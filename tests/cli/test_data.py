"""``msped data``, the count tables, and a data set from its folder to a miss rate."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from msped_core.downloads import registry
from msped_eval import load_annotations, load_detections, open_dataset
from msped_eval.reproduction.counts import CENSUSES
from tests.datasets.files import bbgt, image

LABELS = """% bbGt version=3
person 11 21 30 60 1 11 21 30 45 0 0
person 201 51 10 25 0 0 0 0 0 0 0
people 301 41 80 70 0 0 0 0 0 1 0
"""


def test_stats_count_and_draw(write, run):
    write("kaist/annotations/set06/V000/I00019.txt", LABELS)
    write("kaist/images/set06/V000/lwir/I00019.png", b"")
    test = json.loads(run("data", "stats", "kaist", "--json", "--plot", "sizes.png").out)[0]
    assert (test["split"], test["images"]) == ("test", 1)
    assert list(test["persons"].values()) == [2, 1, 0]
    assert sum(test["heights"].values()) == 2
    assert Path("sizes.png").read_bytes().startswith(b"\x89PNG")
    assert "2 (2.00)" in run("data", "stats", "kaist").out


def test_the_recorded_counts(data, run):
    reports = json.loads(run("reproduce", *CENSUSES, "--data", data, "--json").out)
    rows = [row for report in reports for row in report["rows"] if row["obtained"]]
    recorded = json.loads((data / "benchmarks/expected.json").read_text())["counts"]
    assert len(recorded) == 14
    assert {(row["printed"][0], row["obtained"][0]) for row in rows} == {
        (count["printed"], count["obtained"]) for count in recorded
    }


@pytest.mark.parametrize(
    ("format", "kept", "lost"),
    [
        ("bbgt", 3, []),
        ("coco", 3, []),
        ("kaist-xml", 3, ["ignore flags", "visible parts"]),
        ("voc", 3, ["occlusion levels", "visible parts"]),
        ("yolo", 2, ["occlusion levels", "visible parts", "ignore regions"]),
    ],
)
def test_labels_convert_and_losses_are_told(write, run, format, kept, lost):
    write("own/a.png", image(size=(640, 480)))
    before = load_annotations(write("labels/a.txt", LABELS))
    target = "own/labels.json" if format == "coco" else "own/labels"
    arguments = ["--to", format, "-o", target, "--image-size", "640", "480", "--json"]
    notes = json.loads(run("data", "convert", "labels", *arguments).out)["notes"]
    assert [note.split(" cannot hold ")[1].split(":")[0] for note in notes] == lost
    np.testing.assert_allclose(load_annotations("own").boxes, before.boxes[:kept], atol=1e-3)


@pytest.mark.parametrize("format", ["json", "mat", "per-frame", "per-video"])
def test_detections_convert_and_come_back(write, run, format):
    for number in (19, 39):
        write(f"labels/set06_V000_I000{number}.txt", LABELS)
    source = write("boxes.txt", "2,10.5,20,30,60,0.75\n")
    for path, target, to in ((source, "there", format), ("there", "back.txt", "text")):
        run("data", "convert", path, "--to", to, "-o", target, "--annotations", "labels")
    np.testing.assert_array_equal(load_detections("back.txt").boxes, load_detections(source).boxes)
    assert Path("back.txt").read_text().startswith("2,")


def test_convert_keeps_what_is_there(write, refused):
    write("labels/a.txt", LABELS)
    write("mine/notes.txt", "mine")
    assert "not empty" in refused("data", "convert", "labels", "--to", "voc", "-o", "mine")
    assert "is the source" in refused("data", "convert", "labels", "--to", "voc", "-o", "labels")


def test_fetch_fills_the_cache(data, mirror, run):
    entry = registry()["citypersons-val"]
    content = (data / entry.file).read_bytes()
    mirror.files[f"/{entry.repository}/{entry.commit}/{entry.path}"] = content
    paths = json.loads(run("data", "fetch", "citypersons-val", "--json").out)
    assert Path(paths["citypersons-val"]).read_bytes() == content
    mirror.files = {}
    assert len(load_annotations("citypersons-val").frames) == 500


def test_msrs_from_its_folder_to_the_miss_rates_in_the_manual(data, run):
    msrs = ["--dataset", data / "rgbt/msrs", "--data", data]
    run("data", "histogram", data / "rgbt/kaist", "-o", "kaist.json")
    run("detect", "acf-t-thog-2015", *msrs, "-o", "plain.json")
    run("detect", "acf-t-thog-2015", *msrs, "-o", "matched.json", "--match-histogram", "kaist.json")
    printed = run("evaluate", "plain.json", "matched.json", *msrs).out
    assert all(text in printed for text in ("342", "49.17", "56.76", "inferred"))


def test_a_download_fills_its_rows_of_the_count_tables(write, run):
    for number in range(1, 21):
        write(f"cvc/DayTime/Test/Annotations/{number:06}.txt", "99 99 20 60 1 0 0 0 0 7 0")
    (report,) = json.loads(run("reproduce", "thesis-4.4", "--dataset", "cvc", "--json").out)
    assert [row["obtained"] for row in report["rows"]] == [[1, 1], [1, 1], None, None]
    assert report["rows"][0]["verdict"] == "differs"


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(
        st.from_regex(r"(train/|test/)?[1-9ä]( [0-9]|\.[0-9])?", fullmatch=True),
        st.lists(st.tuples(*[st.integers(1, 24)] * 4), min_size=1, max_size=3),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["bbgt", "coco", "kaist-xml", "voc", "yolo"]),
)
def test_a_data_set_keeps_its_labels_through_any_format(write, run, boxes, format):
    for folder in ("own", "out"):
        shutil.rmtree(folder, ignore_errors=True)
    for name, own in boxes.items():
        write(f"own/rgb/{name}.png", image())
        write(f"own/labels/{name}.txt", bbgt(*own))
    target = "out/labels.json" if format == "coco" else "out/labels"
    run("data", "convert", "own", "--split", "all", "--to", format, "-o", target)
    frames = open_dataset("own", "all", target)
    assert sorted(frames.names) == sorted(boxes)
    for frame in frames:
        np.testing.assert_allclose(frame.boxes, boxes[frame.name], atol=1e-9)
