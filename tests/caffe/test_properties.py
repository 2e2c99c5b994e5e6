"""Two independent forms of the same thing must agree."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import caffe_port
import msped_core
import prototxt
import weights_converter
from caffe_port import buffers, winograd
from caffe_port.backends import numpy_is_faster
from caffe_port.feeding import example_inputs
from caffe_port.layers import convolution
from caffe_port.layers.pooling import end_padding
from caffe_port.model import Model
from caffe_port.trace import trace
from tests.caffe.graphs import random_net
from tests.caffe.nets import (
    CLASSIFIER,
    assert_close,
    conv,
    layer,
    noise,
    pool,
    save,
    source,
)
from weights_converter.export import export

writes_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def _differences(text, **shapes):
    files = save(text)
    nets = [caffe_port.Net(*files, backend=backend) for backend in ("numpy", "onnx")]
    inputs = example_inputs(nets[0].model, nets[0].model.inputs | shapes)
    return [each for each in weights_converter.compare_nets(*nets, inputs) if not each.within()]


@pytest.mark.parametrize("seed", range(60))
def test_random_nets_agree_and_export(seed):
    assert _differences(random_net(seed)) == []
    weights_converter.to_onnx("net.prototxt", "net.caffemodel")


def test_an_input_may_be_overwritten_with_another_shape():
    weights_converter.to_onnx((source("x", 1, 3, 8, 8) + conv("x", "x", 5)).encode())


def test_a_refused_input_leaves_the_layers_as_they_were():
    text = source("x", 1, 4, 5, 5) + layer("Softmax", "s", "x", None, "softmax_param { axis: -1 }")
    text += conv("c", "s", 4, kind="ConvolutionDepthwise")
    net, x = caffe_port.Net(text.encode(), backend="numpy"), noise(1, 4, 5, 5)
    expected = net.forward(x=x)["c"]
    for wrong in [(1, 2, 5, 5), (1, 4, 25)]:
        net.blobs["x"].reshape(*wrong)
        with pytest.raises(msped_core.InputError, match="layer c"):
            net.forward()
        net.blobs["x"].reshape(*x.shape)
        assert np.array_equal(net.forward(x=x)["c"], expected)


def test_an_export_is_checked_and_declared_beyond_a_placeholder_size():
    """OpenPose declares an image of 1 x 1 pixels."""
    files = save(source("image", 1, 3, 1, 1) + pool("a", "image") + pool("b", "a") + pool("c", "b"))
    model, checked = export(*files, None, None, False)
    assert checked[1] == {"image": (2, 3, 45, 45)}
    sizes = model.graph.output[0].type.tensor_type.shape.dim
    assert [size.dim_param or size.dim_value for size in sizes] == ["batch", 3, "c_2", "c_3"]


@writes_files
@given(
    st.tuples(st.integers(1, 3), st.integers(1, 70), st.integers(1, 50), st.integers(1, 50)),
    st.integers(1, 140),
    st.tuples(st.integers(0, 4), st.integers(0, 4)),
    st.tuples(st.integers(1, 3), st.integers(1, 3)),
    st.integers(0, 2),
)
def test_the_fast_convolution_agrees_with_the_plain_one(shape, outputs, pad, dilation, followers):
    assume(all(n + 2 * (p - d) > 0 for n, p, d in zip(shape[2:], pad, dilation, strict=True)))
    window = f"kernel_size: 3 pad: {list(pad)} dilation: {list(dilation)}"
    text = source("x", *shape) + conv("c", "x", outputs, window)
    files = save(text + "".join([layer("ReLU", "r", "c", "c"), pool("p", "c")][:followers]))
    results = []
    for threshold in (0, np.inf):
        with mock.patch.object(convolution, "WINOGRAD_FROM", threshold):
            results += caffe_port.Net(*files, backend="numpy").forward(x=noise(*shape)).values()
    np.testing.assert_allclose(*results, atol=2e-5, strict=True)


def test_the_fast_convolution_does_not_depend_on_the_threads():
    x, filters = noise(1, 40, 50, 60), winograd.transform_filters(noise(130, 40, 3, 3))
    results = set()
    for threads in (1, 2, 16):
        msped_core.set_threads(threads)
        results.add(winograd.convolve(x, filters, noise(130), (1, 1), (1, 1)).tobytes())
    assert len(results) == 1


def test_memory_is_used_again_only_when_no_view_is_left():
    first = buffers.empty(1234, 567)
    address, view = first.ctypes.data, first.T[5]
    del first
    other = buffers.empty(1234, 567)
    assert other.ctypes.data != address
    del view
    assert buffers.empty(1234, 567).ctypes.data == address


@given(st.integers(8, 40), st.integers(1, 8), st.integers(1, 8), st.integers(0, 7), st.booleans())
def test_end_padding_gives_caffes_size(size, kernel, stride, pad, other_axis_padded):
    pad %= kernel
    expected = -(-(size + 2 * pad - kernel) // stride) + 1
    padded = bool(pad or other_axis_padded)
    expected -= padded and (expected - 1) * stride >= size + pad
    assert (
        size + pad + end_padding(kernel, stride, pad, padded) - kernel
    ) // stride + 1 == expected


@pytest.mark.parametrize("code", ["CORNER", "CENTER_SIZE", "CORNER_SIZE"])
@pytest.mark.parametrize(
    ("sets", "limits"),
    [
        (1, "keep_top_k: 9"),
        (3, "nms_param { top_k: 5 }"),
        (3, "keep_top_k: 4 confidence_threshold: 9"),
    ],
)
def test_detection_output_agrees(code, sets, limits):
    priors = "prior_box_param { min_size: 6 aspect_ratio: 2 variance: 0.2 }"
    block = f"num_classes: 3 share_location: {sets == 1} code_type: {code} {limits}"
    text = source("map", 1, 1, 4, 5) + source("image", 1, 1, 16, 20)
    text += source("offsets", 2, 240 * sets) + source("scores", 2, 180)
    text += layer("PriorBox", "priors", "map image", settings=priors)
    text += layer(
        "DetectionOutput",
        "out",
        "offsets scores priors",
        settings=f"detection_output_param {{ {block} }}",
    )
    assert _differences(text) == []


def _proposals(anchors, extra=""):
    python = f"""layer: "ProposalLayer" param_str: "'feat_stride': 16{extra}" """
    text = (
        source("scores", 1, 2 * anchors, 12, 15)
        + source("offsets", 1, 4 * anchors, 12, 15)
        + source("info", 1, 3)
    )
    return text + layer(
        "Python", "proposal", "scores offsets info", "rois best", f"python_param {{ {python} }}"
    )


@pytest.mark.parametrize(
    ("anchors", "extra"), [(9, ""), (6, ""), (6, r"\nscales: [2, 4]\npost_nms_topN: 7")]
)
def test_proposals_agree_and_export(anchors, extra):
    assert _differences(_proposals(anchors, extra)) == []
    weights_converter.to_onnx("net.prototxt")


def test_a_proposal_is_its_anchor_one_pixel_larger():
    net = caffe_port.Net(*save(_proposals(9))[:1])
    net.blobs["scores"].data[0, 9 + 3, 5, 7] = 1  # The square anchor of 128 pixels.
    rois = net.forward(
        scores=net.blobs["scores"].data, offsets=np.zeros((1, 36, 12, 15)), info=[[192, 240, 1]]
    )["rois"]
    assert rois[0].tolist() == [0, 7 * 16 - 56, 5 * 16 - 56, 7 * 16 + 72, 5 * 16 + 72]


def test_auto_takes_numpy_for_large_convolutions_and_onnx_for_small_nets():
    def prefers_numpy(path):
        run = trace(Model(path))
        return numpy_is_faster(run.steps, run.shapes(run.model.inputs))

    assert prefers_numpy(prototxt.path("conv3-fusion"))
    assert not prefers_numpy(save(CLASSIFIER)[0])
    for side in (1, 8):  # A map of one pixel would waste 15 of a tile's 16.
        text = source("rois", 300, 512, side, side) + conv("c", "rois", 512)
        assert prefers_numpy(text.encode()) == (side == 8)


def test_the_fusion_rpn_agrees_between_backends():
    text = (
        prototxt.path("conv3-fusion")
        .read_text()
        .replace("num_output", 'weight_filler { type: "msra" } num_output')
    )
    Path("net.prototxt").write_text(
        text.replace('weight_filler {\n      type: "gaussian"', 'bias_filler {\n type: "gaussian"')
    )
    fast, other = (caffe_port.Net("net.prototxt", backend=backend) for backend in ("numpy", "onnx"))
    other.copy_from({name: [blob.data for blob in blobs] for name, blobs in fast.params.items()})
    inputs = {"data_vis": noise(1, 3, 150, 203), "data_ir": -noise(1, 3, 150, 203)}
    ours, theirs = fast.forward(**inputs), other.forward(**inputs)
    assert ours["proposal_bbox_pred"].std() > 0.1
    for name in ours:
        assert_close(ours[name], theirs[name])
