"""Model folders and forest files: they round-trip, and damage gets one message."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fusion_rpn
from fusion_rpn.forest_file import read_forest
from msped_core import InputError
from msped_core.files import read_arrays, write_arrays
from msped_eval.training import runs
from tests.damage import capped, damaged
from tests.rpn import narrow

VERSION_1 = Path(__file__).parents[1] / "data/rpn_bdf_v1"
COUNT = 30
DETECT = "detect", "model", "--visible=a.png", "--thermal=b.png", "-o", "boxes.json"
shares = st.floats(0, 1)


@pytest.fixture
def model():
    visible, thermal = narrow.pair()
    cv2.imwrite("a.png", visible)
    cv2.imwrite("b.png", thermal)
    return Path(shutil.copytree(VERSION_1, "model"))


def detects_or_is_refused(*source, **files):
    try:
        with capped():
            boxes = fusion_rpn.load_detector(*source, **files).detect(*narrow.pair())
    except InputError:
        return False
    assert np.isfinite(boxes).all()
    return True


def test_a_run_of_format_version_1_still_opens():
    boxes = fusion_rpn.load_detector(VERSION_1).detect(*narrow.pair())
    best = [[2.37, 1.0, 29.59, 55.79, 3.6], [55.7, 18.69, 29.58, 70.1, 3.55]]
    assert_allclose(boxes[:2], best, atol=0.01)
    key = runs.read_record(VERSION_1)["key"]
    assert runs.is_finished(VERSION_1, key)
    runs.check_model(VERSION_1, key)


@settings(max_examples=10)
@given(
    st.fixed_dictionaries(
        {
            "mean": st.tuples(*[st.floats(0, 255)] * 3),
            "scale": st.floats(0.5, 2),
            "anchor_heights": st.tuples(*[st.floats(40, 120)] * 2),
            "min_height": st.floats(0, 40),
            "proposal_overlap": shares,
            "nms_overlap": shares,
            "min_probability": st.floats(0, 0.2),
            "max_proposals": st.integers(1, 50),
            "prior": st.booleans(),
        }
    )
)
def test_a_folder_round_trips(tmp_path_factory, changes):
    detector = fusion_rpn.load_detector(VERSION_1, backend="numpy", changes=changes)
    fusion_rpn.save_detector(detector, folder := tmp_path_factory.mktemp("copy"))
    copy = fusion_rpn.load_detector(folder, backend="numpy")
    assert (copy.settings, copy.rpn.settings) == (detector.settings, detector.rpn.settings)
    assert_array_equal(copy.detect(*narrow.pair()), detector.detect(*narrow.pair()))
    for name in ("test.prototxt", "weights.caffemodel"):
        assert (folder / name).read_bytes() == (VERSION_1 / name).read_bytes()


@pytest.mark.parametrize(
    "name", ["model.json", "test.prototxt", "weights.caffemodel", "forest.npz"]
)
def test_a_damaged_file_detects_or_is_refused(model, name):
    outcomes = []
    for content in damaged((model / name).read_bytes(), COUNT):
        (model / name).write_bytes(content)
        outcomes.append(detects_or_is_refused(model))
    assert not all(outcomes)


def test_a_damaged_forest_of_the_original_code_detects_or_is_refused(model):
    trees = read_arrays(model / "forest.npz")
    scipy.io.savemat("f.mat", {"detector": {"opts": {"ratio": 1}, "clf": trees}})
    assert detects_or_is_refused(model, forest="f.mat")
    for content in damaged(Path("f.mat").read_bytes(), COUNT):
        Path("f.mat").write_bytes(content)
        detects_or_is_refused(model, forest="f.mat")


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("fids", 2**31, "The forest needs"),
        ("fids", -1, "out of range"),
        ("child", 1, "out of range"),
        ("child", 10**6, "out of range"),
        ("hs", np.nan, "finite"),
        ("length", 5, "features"),
        ("msped_format", 2, "Upgrade msped"),
    ],
)
def test_a_forest_with_a_wrong_value_never_runs(model, refused, name, value, message):
    arrays = read_arrays(model / "forest.npz") | {"length": np.array(0)}
    write_arrays(model / "forest.npz", arrays | {name: np.full(arrays[name].shape, value)})
    assert message in refused(*DETECT)
    assert not Path("boxes.json").exists()


@pytest.mark.parametrize("value", ["x", [], [[[1, 2]]], 1j, np.inf, [1, 2]], ids=str)
def test_a_forest_with_an_array_of_another_kind_is_refused(model, value):
    arrays = read_arrays(model / "forest.npz")
    for name in arrays:
        write_arrays("forest.npz", arrays | {name: np.array(value)})
        with pytest.raises(InputError):
            read_forest("forest.npz")


@pytest.mark.parametrize("place", [None, "rpn", "bdf"])
@pytest.mark.parametrize("key", ["weights", "forest"])
def test_a_folder_cannot_name_other_files(model, refused, place, key):
    index = json.loads((model / "model.json").read_text())
    index.get(place, index)[key] = "../other"
    (model / "model.json").write_text(json.dumps(index))
    assert f"Unknown setting '{key}'" in refused(*DETECT)


@pytest.mark.parametrize(
    "layer",
    [
        'type: "HDF5Data" hdf5_data_param { source: "../list.txt" }',
        'type: "ImageData" image_data_param { source: "../list.txt" }',
        'type: "Python" bottom: "nin" python_param { module: "os" layer: "abort" }',
    ],
)
def test_nor_can_its_net(model, refused, layer):
    with (model / "test.prototxt").open("a") as file:
        file.write(f'layer {{ name: "extra" top: "extra" {layer} }}')
    assert "extra" in refused(*DETECT)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rpn": {"anchor_heights": [50] * 10**5}}, "from 1 to 256 heights"),
        ({"bdf": {"roi_layers": ["conv4_3_atrous"] * 10**5}}, "from 1 to 32 blobs"),
        ({"bdf": {"max_proposals": 10**9}}, "max_proposals must be"),
        ({"rpn": {"short_side": 16_000, "max_side": 16_000}}, "16,777,216 in all"),
    ],
)
def test_settings_past_a_limit_are_refused_quickly(model, refused, change, message):
    index = json.loads((model / "model.json").read_text())
    index |= {part: index[part] | values for part, values in change.items()}
    (model / "model.json").write_text(json.dumps(index))
    with capped(0.5, 5):
        assert message in refused(*DETECT)
