import json
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import scipy.io
from numpy.testing import assert_allclose

import caffe_port
import fusion_rpn
from fusion_rpn import explaining
from fusion_rpn.preprocessing import net_inputs
from msped_core.images import read_image
from msped_eval import load_detections, load_detector
from piotr_port import save_detector
from tests.made_up import warm_figure_model
from tests.rpn import narrow

IMAGES = "--visible", "vi.png", "--thermal", "ir.png"
PARTS = "run/test.prototxt", "--weights", "run/weights.caffemodel"


@pytest.fixture(autouse=True)
def files(tmp_path):
    visible, thermal = narrow.pair()
    cv2.imwrite(str(tmp_path / "vi.png"), visible[..., ::-1])
    cv2.imwrite(str(tmp_path / "ir.png"), thermal)
    fusion_rpn.save_detector(narrow.bdf(), tmp_path / "run")


@pytest.mark.parametrize(
    ("model", "detector"),
    [
        (["run"], narrow.bdf),
        (["run/model.json", "--backend", "onnx"], narrow.bdf),
        ([*PARTS, "--forest", "run/forest.npz"], narrow.bdf),
        ([*PARTS, "--set", "top=3"], lambda: narrow.rpn().modify(top=3)),
    ],
)
def test_detect(run, model, detector):
    run("detect", *model, *IMAGES, "-o", "boxes.json")
    expected = detector().detect(*narrow.pair())
    assert_allclose(load_detections("boxes.json").boxes[:, :4], expected[:, :4], atol=0.01)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (["run/test.prototxt"], "--weights"),
        (["run/weights.caffemodel"], "--weights"),
        (["conv3-fusion"], "comes without weights"),
        (["conv3-fusion", *PARTS[1:]], "weights of another net"),
        (["run", "--set", "backend=onnx"], "Unknown setting"),
        (["run", "--backend", "torch"], "Unknown backend"),
        (["run", "--forest", "vi.png"], "cannot be read"),
    ],
)
def test_detect_refuses(refused, model, message):
    assert message in refused("detect", *model, *IMAGES, "-o", "boxes.json")


@pytest.mark.parametrize(
    ("model", "detector"),
    [
        (["run", "--set", "nms_overlap=0.3"], lambda: narrow.bdf().modify(nms_overlap=0.3)),
        ([PARTS[0], PARTS[2], "--detector"], narrow.rpn),
    ],
)
def test_convert_a_detector(run, model, detector):
    printed = json.loads(run("convert", *model, "-o", "all.onnx", "--json").out)
    assert (list(printed["inputs"]), printed["outputs"]) == (
        ["visible", "thermal"],
        {"boxes": ["n", 5]},
    )
    visible, thermal = narrow.pair()
    session = onnxruntime.InferenceSession("all.onnx", providers=["CPUExecutionProvider"])
    (boxes,) = session.run(None, {"visible": visible, "thermal": thermal[..., None]})
    assert_allclose(boxes, detector().detect(visible, thermal), atol=2e-3)


def test_convert_gives_each_kind_its_own_formats(run, refused):
    assert ".onnx only" in refused("convert", "run", "-o", "run.mat")
    assert "not for detectors" in refused("convert", "run", "-o", "run.onnx", "--partial")
    scipy.io.savemat("acf.mat", warm_figure_model())
    save_detector(original := load_detector("acf.mat"), "acf/model.npz")
    run("convert", "acf", "-o", "again.mat")
    assert np.array_equal(load_detector("again.mat").forest.hs, original.forest.hs)
    assert ".npz or .mat" in refused("convert", "acf", "-o", "acf.onnx")
    assert "no net to look into" in refused("explain", "fusion", "acf", "-o", "a.png")


def _with_nin(colour, thermal):
    """The narrow Conv3 Fusion net, with NiN weights of these two sizes."""
    weights = dict(narrow.rpn().net.weights)
    filters = np.repeat(np.float32([colour, -thermal]), 16)[None, :, None, None].repeat(16, 0)
    weights["nin"] = [filters, weights["nin"][1]]
    return fusion_rpn.RpnDetector(narrow.rpn().definition, weights)


def test_fusion_shares(run):
    fusion_rpn.save_detector(detector := _with_nin(3, 1), "three")
    printed = json.loads(run("explain", "fusion", "three", *IMAGES, "-o", "f.png", "--json").out)
    maps = detector.activations(*narrow.pair(), ["conv3_3_vis", "conv3_3_ir"])
    colour, thermal = 3 * maps["conv3_3_vis"].sum(), maps["conv3_3_ir"].sum()
    expected = {"weights": 0.75, "responses": colour / (colour + thermal)}
    assert printed["colour_share"] == pytest.approx(expected, rel=1e-4)
    assert read_image(Path("f.png")).std() > 0
    assert "75.0% of the weights" in run("explain", "fusion", "three", "-o", "f.svg").out


def test_a_net_without_nin_and_one_without_fusion():
    assert explaining.fusion(narrow.rpn(5, False), narrow.pair()).layer == "conv_proposal1"
    with pytest.raises(ValueError, match="no convolution that joins"):
        explaining.fusion(narrow.rpn(None))


def test_layer(run, refused):
    start = "explain", "layer", "run"
    printed = json.loads(run(*start, "nin", *IMAGES, "--top", "3", "-o", "a.png", "--json").out)
    net = caffe_port.Net("run/test.prototxt", "run/weights.caffemodel", caffe_port.TEST)
    net.forward(**net_inputs(net.inputs, *narrow.pair(), fusion_rpn.RpnSettings()))
    spread = net.blobs["nin"].data[0].std(axis=(1, 2))
    assert (printed["shape"], printed["channels"]) == ([16, 36, 48], list(np.argsort(-spread)[:3]))
    assert read_image(Path("a.png")).std() > 0
    assert "Did you mean conv4_3" in refused(*start, "conv43", *IMAGES, "-o", "a.png")
    assert "0 to 15" in refused(*start, "nin", *IMAGES, "--channel", "16", "-o", "a.png")
    assert "needs a thermal image" in refused(*start, "nin", *IMAGES[:2], "-o", "a.png")
    assert "must end in" in refused(*start, "nin", *IMAGES, "-o", "a.txt")
