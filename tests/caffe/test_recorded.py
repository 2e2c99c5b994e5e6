"""Against the outputs of real Caffe."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import caffe_port
import weights_converter
from tests.caffe.nets import arrays_of, assert_close, files_of, recorded

CASES = recorded("layers") + recorded("zoo")


def name(case):
    return case["name"]


def test_all_cases_are_there(data):
    assert (len(recorded("layers")), len(recorded("zoo"))) == (265, 14)


@pytest.mark.parametrize("backend", ["numpy", "onnx", "auto"])
@pytest.mark.parametrize("case", CASES, ids=name)
def test_forward(data, case, backend):
    prototxt, weights, partial = files_of(case)
    net = caffe_port.Net(prototxt, weights, caffe_port.TEST, backend=backend, partial=partial)
    expected = case["folder"] / "expected.npz"
    for blob, values in arrays_of(expected, "input").items():
        net.blobs[blob].reshape(*values.shape)
        net.blobs[blob].data[...] = values
    outputs = net.forward()
    assert list(outputs) == sorted(case["outputs"])
    for blob, values in arrays_of(expected, "output").items():
        assert_close(outputs[blob], values)
    for blob, values in arrays_of(expected, "blob").items():
        assert_close(net.blobs[blob].data, values)
    if (case["folder"] / "blobs.json").exists():
        for blob, facts in json.loads((case["folder"] / "blobs.json").read_text()).items():
            assert list(net.blobs[blob].shape) == facts["shape"]
            mean = np.abs(net.blobs[blob].data).mean(dtype=float)
            assert mean == pytest.approx(facts["mean_abs"], rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("case", [case for case in CASES if case.get("kind") != "loss"], ids=name)
def test_export(data, case):
    prototxt, weights, partial = files_of(case)
    model = weights_converter.to_onnx(prototxt, weights, partial=partial)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )
    expected = arrays_of(case["folder"] / "expected.npz", "output")
    results = session.run(list(expected), arrays_of(case["folder"] / "expected.npz", "input"))
    for ours, theirs in zip(results, expected.values(), strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("case", recorded("prototxts"), ids=name)
def test_public_prototxts(data, case):
    prototxt = case["folder"].with_suffix(".prototxt")
    if not case.get("expected"):
        with pytest.raises(ValueError, match="has layers that cannot run"):
            caffe_port.Net(prototxt, caffe_port.TRAIN)
        return
    expected = json.loads(prototxt.with_suffix(".json").read_text())
    if "fields" in expected:
        solver = caffe_port.read_solver(prototxt)
        assert {field.name for field, _ in solver.ListFields()} == set(expected["fields"])
        assert solver.base_lr == pytest.approx(expected["fields"]["base_lr"])
        return
    cut = expected["outputs"] if "Python" in expected.get("note", "") else None
    net = caffe_port.Net(prototxt, getattr(caffe_port, expected["phase"]), outputs=cut)
    assert {blob: list(net.blobs[blob].shape) for blob in net.blobs} == expected["blobs"]
    assert {k: [list(blob.shape) for blob in v] for k, v in net.params.items()} == expected[
        "params"
    ]
    assert net.outputs == expected["outputs"]


@pytest.mark.parametrize("file", ["expected.npz", "expected_odd.npz"])
def test_a_trous_on_the_fast_path(data, file, monkeypatch):
    monkeypatch.setattr(caffe_port.layers.convolution, "WINOGRAD_FROM", 0)
    folder = data / "caffe/atrous"
    net = caffe_port.Net(folder / "deploy.prototxt", folder / "weights.caffemodel", backend="numpy")
    outputs = net.forward(**arrays_of(folder / file, "input"))
    for blob, values in arrays_of(folder / file, "output").items():
        assert_close(outputs[blob], values)


@pytest.mark.parametrize("case", ["rpn_bvlc", "rpn_bvlc_iter_size_clip", "rpn_fork"])
def test_losses_of_the_training_nets(data, case):
    folder = data / "caffe/training" / case
    net = caffe_port.Net(folder / "train.prototxt", folder / "init.caffemodel", caffe_port.TRAIN)
    net.forward(**arrays_of(folder / "expected.npz", "step0:input"))
    blobs = arrays_of(folder / "expected.npz", "step0:blob")
    assert blobs
    for blob, values in blobs.items():
        assert_close(net.blobs[blob].data, values)


@pytest.mark.parametrize("net", ["py_faster_rcnn_vgg16_test", "liu_halfway_fusion_test"])
def test_faster_rcnn_runs_to_its_end(data, net):
    net = caffe_port.Net(data / f"caffe/prototxts/{net}.prototxt", backend="numpy")
    images = dict.fromkeys(set(net.inputs) - {"im_info"}, np.zeros((1, 3, 64, 96)))
    outputs = net.forward(im_info=[[64, 96, 1]], **images)
    rois = net.blobs["rois"].data
    assert len(outputs["cls_prob"]) == len(rois) > 1
    assert (rois >= 0).all()
    assert (rois[:, 3:] <= (95, 63)).all()
