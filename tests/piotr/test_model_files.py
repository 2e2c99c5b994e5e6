import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from piotr_port import Channels, Detector, Forest, Pyramid, load_detector, save_detector
from tests.made_up import warm_figure
from tests.reference import OWN_DATA, model, pair

KAIST = "AcfKAIST2015-RGB-T-THOG"


@pytest.mark.parametrize(
    ("name", "file"),
    [
        *[(name, file) for name in (KAIST, "LdcfCaltech") for file in ("m.npz", "m.MAT")],
        ("Checkerboards", "m.npz"),
    ],
)
def test_a_saved_model_gives_the_same_boxes(data, name, file):
    casc_cal = -0.2 if name == "Checkerboards" else 0.01  # That copy was saved with 0.2 extra.
    detector = model(name).modify(casc_cal=casc_cal, nms={"overlap": 0.5, "resize": (1, 0.9)})
    save_detector(detector, file)
    images = pair("odd_333x251")
    boxes = detector.detect(*images)
    assert len(boxes)
    np.testing.assert_array_equal(load_detector(file).detect(*images), boxes)


def test_what_the_toolbox_cannot_run_is_not_exported(data):
    pyramid = model(KAIST).pyramid
    other_gain = replace(pyramid, channels=replace(pyramid.channels, thermal_gain=2))
    for detector in (model("Checkerboards"), replace(model(KAIST), pyramid=other_gain)):
        with pytest.raises(ValueError, match=r"as \.npz"):
            save_detector(detector, "m.mat")
    assert not Path("m.mat").exists()


def test_a_model_of_format_version_1_opens():
    detector = load_detector(OWN_DATA / "channels_v1.npz")
    assert (detector.n_features, detector.forest.n_trees) == (5504, 4)
    assert detector.pyramid.channels.thermal == ("T", "THOG")
    assert detector.pyramid.channels.thermal_gain == 255 / 141


def other_channels(arrays):
    settings = json.loads(arrays["settings"].item())
    settings["pyramid"]["channels"]["thermal"] = ["THOG", "TM+TO"]
    return {"settings": json.dumps(settings)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: {"msped_format": 2}, "format version 2.*Upgrade"),
        (other_channels, "reads 5504 features, but a window of these channels has 6272"),
        (lambda arrays: {"child": arrays["child"] + 50}, "out of range"),
        (lambda arrays: {"fids": arrays["fids"] + 10**6}, "features"),
        (lambda arrays: {"settings": "[1]"}, "not a channel-feature model"),
        (lambda arrays: {"settings": np.array([{}])}, "cannot be read as an .npz"),
    ],
)
def test_a_damaged_model_is_refused(change, message):
    arrays = dict(np.load(OWN_DATA / "channels_v1.npz"))
    np.savez("m.npz", **arrays | change(arrays))
    with pytest.raises(ValueError, match=f"m.npz.*{message}"):
        load_detector("m.npz")


@settings(max_examples=20)
@given(
    st.builds(
        Channels,
        shrink=st.sampled_from([2, 4]),
        color_space=st.sampled_from(["luv", "gray", "hsv"]),
        color_smooth=st.sampled_from([0, 0.5, 2]),
        full=st.booleans(),
        n_orients=st.integers(1, 9),
        soft_bin=st.integers(-2, 1),
        use_hog=st.integers(0, 2),
        thermal=st.lists(st.sampled_from(["T", "TM", "TM+TO", "THOG"]), unique=True).map(tuple),
    ),
    st.integers(0, 2),
    st.sampled_from(["m.npz", "m.mat"]),
)
def test_any_model_round_trips(channels, n_filters, file):
    random = np.random.default_rng(channels.depth)
    child = np.tile([[2], [0], [0]], 5)
    thrs, hs = random.random((2, 3, 5), np.float32)
    forest = Forest(random.integers(16 * channels.depth, size=(3, 5)), thrs / 4, child, hs - 0.5)
    filters = random.random((3, 3, channels.depth, n_filters), np.float32) if n_filters else None
    pyramid = Pyramid(channels, 2, n_approx=0, pad=(4, 8), convert_first=not channels.thermal)
    detector = Detector(forest, pyramid, (30, 20.5), (32, 32), 8, -9, filters=filters)
    save_detector(detector, file)
    images = random.integers(256, size=(45, 51, 3), dtype=np.uint8), warm_figure(9, 9, (45, 51))[1]
    boxes = detector.scan(*images)
    assert len(boxes)
    np.testing.assert_array_equal(load_detector(file).scan(*images), boxes)
