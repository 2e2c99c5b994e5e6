"""Models on which other tools have let their users down."""

import sys
from pathlib import Path

import numpy as np
import pytest

import caffe_port
import weights_converter
from caffe_port import Net
from caffe_port.proto import caffe_pb2
from msped_core import CheckFailedError, InputError
from tests.caffe.nets import (
    CLASSIFIER,
    TRUNK,
    assert_close,
    conv,
    dense,
    layer,
    noise,
    pool,
    save,
    source,
)

VENDOR = (
    TRUNK
    + layer("Enlarge", "up", "p", settings="enlarge_param { scale: 2 inner { a: [1, 2] } }")
    + conv("q", "up", 2, "kernel_size: 1 quantize: true")
)


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_roi_pooling_needs_no_schema(write, backend):
    block = "roi_pooling_param { pooled_w: 2 pooled_h: 1 spatial_scale: 0.5 }"
    text = (
        source("x", 1, 1, 4, 4)
        + source("rois", 1, 5)
        + layer("ROIPooling", "y", "x rois", settings=block)
    )
    net = Net(write("net.prototxt", text), backend=backend)
    assert net.forward(x=np.arange(16), rois=[[0, 0, 0, 6, 2]])["y"].ravel().tolist() == [5, 7]


def test_a_vendors_block_names_every_layer_but_weights_still_extract(write):
    _, weights = save(TRUNK)
    path = write("vendor.prototxt", VENDOR)
    for attempt in (Net, weights_converter.to_onnx):
        with pytest.raises(
            InputError,
            match=r"(?s)up \(Enlarge\).*q \(Convolution\): the unknown setting quantize",
        ):
            attempt(path, weights)
    assert list(weights_converter.convert_weights(weights, "out.npz", path)) == ["c"]
    assert Net(path, weights, outputs=["p"]).forward()["p"].shape == (1, 4, 4, 5)


def test_a_python_layer_is_never_imported_and_a_cut_is_offered(write, monkeypatch):
    write("my_layers.py", "raise SystemExit")
    monkeypatch.syspath_prepend(".")
    text = TRUNK + layer(
        "Python", "mine", "p", settings='python_param { module: "my_layers" layer: "Mine" }'
    )
    with pytest.raises(
        InputError, match=r"(?s)my_layers\.Mine, which is never imported.*--outputs p"
    ):
        Net(write("net.prototxt", text))
    assert "my_layers" not in sys.modules


def test_a_data_layer_can_become_an_input(write):
    text = layer("Data", "lmdb", "", "data label", 'data_param { source: "x" }') + dense(
        "fc", "data", 2
    )
    with pytest.raises(InputError, match="--shape for each of data, label"):
        Net(write("net.prototxt", text))
    assert Net("net.prototxt", input_shapes={"data": (3, 7), "label": (3,)}).blobs["fc"].shape == (
        3,
        2,
    )


def test_an_export_has_every_layer_or_lists_those_it_lacks(write):
    text = source("x", 1, 4) + layer("Slice", "s", "x", "a b") + layer("Eltwise", "y", "a b")
    model = weights_converter.to_onnx(write("net.prototxt", text))
    assert [node.op_type for node in model.graph.node] == ["Split", "Add"]
    with pytest.raises(InputError, match=r"cannot be exported:\n  loss \(EuclideanLoss\)"):
        weights_converter.to_onnx(
            write("net.prototxt", text + layer("EuclideanLoss", "loss", "y a"))
        )


def test_a_crop_keeps_its_channels(write):
    text = source("map", 1, 21, 9, 9) + source("data", 1, 3, 5, 6) + layer("Crop", "y", "map data")
    assert Net(write("net.prototxt", text)).forward()["y"].shape == (1, 21, 5, 6)


@pytest.mark.parametrize("backend", ["numpy", "onnx"])
def test_batch_norm_divides_by_its_third_blob(write, backend):
    net = Net(
        write("net.prototxt", source("x", 1, 1) + layer("BatchNorm", "y", "x")), backend=backend
    )
    net.copy_from({"y": [[20], [40], [10]]})
    assert net.forward(x=[[4]])["y"] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("generation", ["V0", "V1"])
def test_old_weights_fit_a_new_prototxt(write, generation):
    prototxt, weights = save(CLASSIFIER)
    old = caffe_pb2.NetParameter()
    for name, arrays in caffe_port.read_weights(weights).items():
        entry = old.layers.add().layer if generation == "V0" else old.layers.add()
        entry.name = name
        for array in arrays:
            sizes = dict(
                zip(
                    ["num", "channels", "height", "width"],
                    [1, 1, 1, *array.shape][-4:],
                    strict=True,
                )
            )
            entry.blobs.add(**sizes, data=array.ravel().tolist())
    x = noise(1, 3, 8, 10)
    upgraded = Net(prototxt, write("old.caffemodel", old.SerializeToString()))
    assert_close(upgraded.forward(data=x)["prob"], Net(prototxt, weights).forward(data=x)["prob"])


def test_weights_for_part_of_the_net_or_another_net():
    prototxt, _ = save(CLASSIFIER)
    _, part = save(TRUNK, "part")
    _, unrelated = save(source("x", 1, 2) + dense("ip", "x", 2), "unrelated")
    _, wider = save(CLASSIFIER.replace("num_output: 5", "num_output: 6"), "wider")
    with pytest.raises(InputError, match=r"no weights for these layers of net\.prototxt: fc\."):
        Net(prototxt, part)
    assert_close(
        Net(prototxt, part, partial=True).params["c"][0].data, caffe_port.read_weights(part)["c"][0]
    )
    with pytest.raises(InputError, match=r"another net: its layers \(ip\) match none .* \(c, fc\)"):
        Net(prototxt, unrelated, partial=True)
    with pytest.raises(InputError, match=r"another net: layer fc has \[\(6, 80\), \(6,\)\]"):
        Net(prototxt, wider)


def test_each_bad_weight_file_has_its_own_message(write):
    prototxt, weights = save(CLASSIFIER)
    Net(prototxt).save("whole.h5")
    for content, message in [
        (weights.read_bytes()[:-100], "is cut short"),
        (Path("whole.h5").read_bytes()[:3000], "is cut short"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        ("<!DOCTYPE html>\n<html>Not Found</html>", "is text, not a caffemodel"),
        ("", "is empty"),
    ]:
        with pytest.raises(InputError, match=f"bad.caffemodel .*{message}"):
            Net(prototxt, write("bad.caffemodel", content))
    with pytest.raises(InputError, match="The prototxt comes first"):
        Net(weights, prototxt)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRUNK + "layer { name: 'x' ", "line 5"),
        (TRUNK.replace("num_output: 4", "num_output: four"), "line 2"),
        (TRUNK.replace("num_output", "num_outputs"), "unknown setting num_outputs"),
        (TRUNK + layer("ReLU", "y", "nothing"), "no earlier layer gives its bottom nothing"),
        (TRUNK + layer("ReLU", "y", "c", "c"), "overwrites c, which p reads"),
        (TRUNK + layer("Eltwise", "y", "c p"), r"layer y \(Eltwise\): its bottoms differ in shape"),
        (TRUNK + layer("ReLU", "y", "c p"), "it has 2 bottoms, but takes 1"),
        (source("x", 10**6, 10**6), "the limit is 2,147,483,647 values"),
        ("layer { a " + "{ a " * 100_000, "nested more than 32 deep"),
        ("base_lr: 0.1", 'no field named "base_lr"'),
    ],
    ids=range(10),
)
def test_bad_prototxts_are_named(write, text, message):
    with pytest.raises(InputError, match=f"(?s)net.prototxt.*{message}"):
        Net(write("net.prototxt", text))


@pytest.mark.parametrize("style", ["\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark(write, style):
    text = "\ufeff# Caf\u00e9\n" + CLASSIFIER
    assert Net(write("net.prototxt", text.replace("\n", style))).outputs == ["prob"]


@pytest.mark.parametrize("wrong_at", ["every size", "other sizes"])
def test_a_wrong_export_names_the_first_differing_blob(run, monkeypatch, wrong_at):
    def onnx(self, g, x):
        return g.Sigmoid(x) if wrong_at == "every size" else g.Relu(x) * g.to_float(g.size(x, 0))

    monkeypatch.setattr(caffe_port.layers.activations.ReLU, "onnx", onnx)
    files = save(CLASSIFIER)
    with pytest.raises(CheckFailedError, match=r"the blob c, from layer r \(ReLU\), differs"):
        weights_converter.to_onnx(*files)
    assert "Nothing was written" in run("convert", *files, "-o", "net.onnx", status=1).err
    assert not Path("net.onnx").exists()


def test_nan_never_wins_a_maximum(write):
    text = source("x", 1, 1, 1, 4) + pool("y", "x", "kernel_h: 1 kernel_w: 2 stride: 2")
    y = Net(write("net.prototxt", text), backend="numpy").forward(x=[np.nan, 3, np.nan, np.nan])[
        "y"
    ]
    assert y.ravel().tolist() == [3, np.finfo(np.float32).min]
