"""The evaluator against results of Dollár's own code."""

import json

import numpy as np
import pytest
import scipy.io

from msped_eval import evaluate, load_annotations, load_protocol
from piotr_port.curves import REFERENCE_FPPI
from tests.reference import OWN_DATA, annotations, detections

COUNTS = ["n_images", "n_gt", "n_gt_ignored", "tp", "fp", "dt_ignored"]
EDGE_CASES = json.loads((OWN_DATA / "edge_cases.json").read_text())["cases"]
SETTINGS = json.loads((OWN_DATA / "protocols.json").read_text())


def _assert_same(result, expected):
    assert {key: getattr(result, key) for key in COUNTS} == {key: expected[key] for key in COUNTS}
    np.testing.assert_array_equal(result.miss_rates, np.array(expected["miss_rates"], float))
    np.testing.assert_allclose(result.mr, float(expected["mr"]), rtol=1e-14)


def test_all_published_results(data):
    rows = json.loads((data / "benchmarks/expected.json").read_text())["results"]
    assert len(rows) == 358
    for row in rows:
        result = evaluate(
            detections(row["detections"]), annotations(row["annotations"]), row["protocol"]
        )
        _assert_same(result, row)
        assert result.hints == ()


@pytest.mark.parametrize("case", EDGE_CASES, ids=lambda case: case["name"])
def test_edge_case(case, write):
    for number, text in enumerate(case["gt_files"]):
        write(f"gt/{number:04d}.txt", text)
    result = evaluate(write("dt.txt", case["dt_file"]), "gt", case["params"])
    _assert_same(result, case["expected"])
    m = result.matches
    assert np.column_stack([m.gt_image + 1, m.gt, m.gt_match]).tolist() == case["expected"]["gt"]
    assert np.column_stack([m.dt_image + 1, m.dt, m.dt_match]).tolist() == case["expected"]["dt"]


def test_each_box_matches_as_in_real_matlab(data):
    saved = scipy.io.loadmat(
        data / "benchmarks/caltech/matlab-run/ev-Reasonable-ACF-Caltech.mat", mat_dtype=True
    )
    found = detections("caltech/matlab-run/dt-ACF-Caltech.mat")
    for labels in ("caltech/annotations/test-vbb.zip", "caltech/matlab-run/gt-Reasonable.mat"):
        m = evaluate(found, annotations(labels), "caltech-reasonable").matches
        for key, image, ours in [
            ("gtr", m.gt_image, (m.gt, m.gt_match)),
            ("dtr", m.dt_image, (m.dt, m.dt_match)),
        ]:
            cells = saved["R"][key].item().ravel()
            assert np.bincount(image, minlength=4024).tolist() == [len(cell) for cell in cells]
            assert np.array_equal(np.column_stack(ours), np.vstack([c for c in cells if len(c)]))


def test_the_reference_points_are_the_same_doubles():
    assert REFERENCE_FPPI.tolist() == SETTINGS["reference_fppi"]


@pytest.mark.parametrize(("name", "settings"), (SETTINGS["kaist"] | SETTINGS["caltech"]).items())
def test_each_protocol_by_name_and_from_a_file(name, settings, write):
    assert load_protocol(write(f"{name}.json", json.dumps(settings))) == load_protocol(name)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("kaist/annotations/test-improved.zip", "kaist-test-improved"),
        ("kaist/annotations/test-improved.json", "kaist-test-improved"),
        ("../formats/kaist-xml/all-annotations-and-imageSets.tar.xz", "kaist-test-improved"),
        ("kaist/annotations/test-original-reconstructed.zip", "kaist-test-original-reconstructed"),
        ("kaist/annotations/test-original-gt-Reasonable.mat", "kaist-test-original-reasonable"),
        ("caltech/annotations/test-vbb.zip", "caltech-test"),
        ("caltech/annotations/test-new-gt-Reasonable.mat", "caltech-test-new-reasonable"),
    ],
)
def test_label_sets_are_known_by_content(data, path, name):
    assert annotations(path).name == name


def test_a_split_of_the_reconstructed_labels_still_says_so(data):
    labels = load_annotations("kaist-test-original-reconstructed", "test-night-20", data)
    assert "reconstructed" in evaluate([], labels).caveat


def test_filtered_labels_refuse_another_protocol(data):
    with pytest.raises(ValueError, match="already filtered for devkit-reasonable"):
        evaluate("mlpd", "kaist-test-original-reasonable", "thesis-reasonable", data=data)


def test_a_night_only_file_restarts_at_one(data):
    whole, labels = (
        detections("kaist/detections/mlpd.txt"),
        annotations("kaist/annotations/test-improved.zip"),
    )
    night = whole.image >= 1455
    table = np.column_stack([whole.image[night] - 1454, whole.boxes[night]])
    expected = evaluate(whole, labels, "devkit-reasonable-night")
    assert evaluate(table, labels, "devkit-reasonable-night").mr == expected.mr
    assert evaluate(table, labels, split="test-night-20").mr == expected.mr
    with pytest.raises(ValueError, match="seems to count other frames"):
        evaluate(table, labels)


def test_a_few_caltech_videos_are_known_as_caltechs(data):
    labels = load_annotations(data / "formats/caltech-vbb/annotations")
    assert labels.frames[:2] == ("set06/V000/I00029", "set06/V000/I00059")
    whole = annotations("caltech/annotations/test-vbb.zip")
    assert np.array_equal(labels.boxes, whole.select(labels.frames).boxes)
