import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from piotr_port import load_detector, save_detector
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
        (lambda arrays: {"msped_format": 2}, "format version 2. Upgrade"),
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
