"""Scripts for ``cv2.dnn.readNetFromCaffe``. The conventions are those seen in OpenCV 4.14."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import caffe_port
from caffe_port import readNetFromCaffe
from caffe_port.proto import caffe_pb2
from msped_core import InputError
from tests.caffe.nets import CLASSIFIER, TRUNK, assert_close, conv, layer, noise, save, source

X = noise(1, 3, 8, 10)


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_an_ordinary_script(backend):
    files = save(CLASSIFIER + layer("TanH", "side", "p"))
    net = readNetFromCaffe(*map(str, files), backend=backend)
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
    net.setPreferableTarget(cv2.dnn.DNN_TARGET_CPU)
    images = [np.full((20, 30, 3), shade, np.uint8) for shade in (10, 200)]
    net.setInput(blob := cv2.dnn.blobFromImages(images, 1 / 255, (10, 8), (104, 117, 123)))
    expected = caffe_port.Net(*files).forward(["c"], data=blob)

    assert not net.empty()
    assert net.getLayerNames() == ("c", "r", "p", "fc", "prob", "side")
    assert net.getUnconnectedOutLayersNames() == ("prob", "side")
    assert net.getUnconnectedOutLayers().tolist() == [5, 6]
    assert (net.getLayer(3).type, net.getLayerId("fc"), net.getLayerId("x")) == ("Pooling", 4, -1)
    assert_close(net.forward(), expected["side"])
    assert_close(net.forward("prob"), expected["prob"])
    before, after = net.forward(["c", "r"])
    assert before.min() < 0
    assert_close(after, np.maximum(before, 0))
    assert_close(after, expected["c"])
    assert net.getPerfProfile()[0] > 0


def test_buffers_and_the_settings_of_set_input():
    prototxt, weights = save(TRUNK)
    net = readNetFromCaffe(prototxt.read_bytes(), np.fromfile(weights, np.uint8))
    net.setInput(X, "data", scalefactor=2, mean=(1, 3))
    shifted = 2 * (X - np.reshape([1, 3, 0], (3, 1, 1)))
    assert_close(net.forward(), caffe_port.Net(prototxt, weights).forward(data=shifted)["p"])


def test_convolutions_have_their_tops_names_and_repeats_are_numbered():
    text = source("data", 1, 3, 8, 10) + conv("top", "data", 2).replace('name: "top"', 'name: "c"')
    text += layer("ReLU", "same", "top", "a") + layer("TanH", "same", "a", "b")
    net = readNetFromCaffe(*save(text))
    assert net.getLayerNames() == ("top", "same", "same_1")
    assert net.getLayerId("c") == net.getLayerId("top") == 1


def test_a_script_may_supply_the_missing_weights(write):
    """As that for colorization does. Its net ends in a Silence layer."""
    weights = save(TRUNK)[1]
    text = TRUNK + conv("ab", "p", 2, "kernel_size: 1") + layer("Silence", "Silence", "ab", "")
    net = readNetFromCaffe(write("longer.prototxt", text), weights)
    net.setInput(X)
    with pytest.raises(InputError, match="have no weights: ab"):
        net.forward()
    with pytest.raises(InputError, match=r"not \[\(4, 2\)\]"):
        net.getLayer("ab").blobs = [np.ones((4, 2))]
    for factor in (1, 2):
        net.getLayer(net.getLayerId("ab")).blobs = [np.full((2, 4), factor)]
        assert_close(net.forward()[:, 0], factor * net.forward("p").sum(axis=1))
    assert [blob.shape for blob in net.getLayer("ab").blobs] == [(2, 4, 1, 1), (2,)]


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_detections_are_sorted_by_score_and_filled_up_with_zeros(write, backend):
    block = "num_classes: 3 keep_top_k: 3 confidence_threshold: 0.5 clip: true"
    text = source("offsets", 2, 4) + source("scores", 2, 3) + source("priors", 1, 2, 4)
    text += layer(
        "DetectionOutput",
        "out",
        "offsets scores priors",
        None,
        f"detection_output_param {{ {block} }}",
    )
    net = readNetFromCaffe(write("net.prototxt", text), backend=backend)
    net.setInput(np.zeros((2, 4)), "offsets")
    net.setInput([[[-1, 0.25, 0.5, 2], [1, 1, 1, 1]]], "priors")
    with pytest.raises(InputError, match=r"setInput\(blob, 'scores'\)"):
        net.forward()
    net.setInput([[0, 0.625, 0.75], [0, 1, 0]], "scores")
    box = [0, 0.25, 0.5, 1]
    found = [[0, 2, 0.75, *box], [0, 1, 0.625, *box], [1, 1, 1, *box]]
    assert net.forward().tolist() == [[found + [[0] * 7] * 3]]
    net.setInput(np.zeros((2, 3)), "scores")
    assert net.forward().tolist() == [[[[0] * 7] * 6]]


class CentreCrop:
    def __init__(self, params, blobs):
        self.margin = 0

    def getMemoryShapes(self, inputs):
        self.margin = (inputs[0][3] - inputs[1][3]) // 2
        return [inputs[1]]

    def forward(self, inputs):
        return [inputs[0][..., self.margin : -self.margin]]


def test_a_crop_without_an_offset_warns_and_can_be_replaced(write, run):
    """HED's scripts give OpenCV a Crop of their own, which msped would not see."""
    text = source("x", 1, 1, 2, 30) + source("like", 1, 1, 2, 10) + layer("Crop", "crop", "x like")
    path = write("net.prototxt", text)
    assert "Crop layers (crop) have no crop_param" in run("net", "summary", path).err
    net = readNetFromCaffe(path, layers={"Crop": CentreCrop})
    net.setInput(np.zeros((1, 1, 2, 10)), "like")
    for width in (30, 14, 30):
        net.setInput(x := noise(1, 1, 2, width))
        assert np.array_equal(net.forward(), x[..., width // 2 - 5 : width // 2 + 5])


def test_weights_in_half_precision():
    """``cv2.dnn.shrinkCaffeModel`` writes a type to field 10, and bytes to field 12."""
    halves = np.array([1.5, -2], "<f2").tobytes()
    blob = (
        caffe_pb2.BlobProto(shape={"dim": [2]}).SerializeToString() + b"\x50\x02\x62\x04" + halves
    )
    net = caffe_pb2.NetParameter(
        layer=[{"name": "a", "blobs": [caffe_pb2.BlobProto.FromString(blob)]}]
    )
    Path("half.caffemodel").write_bytes(net.SerializeToString())
    assert_close(caffe_port.read_weights("half.caffemodel")["a"][0], np.float32([1.5, -2]))
