"""Weight files, and the import of VGG-16."""

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import save_file

import caffe_port
from caffe_port import read_weights, write_weights
from caffe_port.proto import caffe_pb2
from msped_core import InputError
from tests.caffe.nets import conv, files_of, noise, recorded, source
from weights_converter import convert_weights, import_vgg16
from weights_converter.vgg import MEAN_BGR

blobs = arrays(st.sampled_from(["f4", "f8"]), array_shapes(min_dims=0, max_dims=5, max_side=3))
names = st.sampled_from(["conv1", "rpn_conv/3x3", "rpn_conv", "file", "Übung 1"])


def _bits(weights):
    return {name: [(a.dtype, a.shape, a.tobytes()) for a in each] for name, each in weights.items()}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(names, st.lists(blobs, min_size=1, max_size=3), min_size=1))
def test_every_format_round_trips_bit_for_bit(weights):
    write_weights(weights, "a.caffemodel")
    for source_file, target in [
        ("a.caffemodel", "b.h5"),
        ("b.h5", "c.npz"),
        ("c.npz", "d.caffemodel"),
    ]:
        convert_weights(source_file, target)
        assert _bits(read_weights(target)) == _bits(weights)


@pytest.mark.parametrize("case", recorded("zoo"), ids=lambda case: case["name"])
def test_real_weights_round_trip_with_their_prototxt(data, case):
    prototxt, weights, _ = files_of(case)
    convert_weights(weights, "a.npz", prototxt)
    convert_weights("a.npz", "b.h5")
    convert_weights("b.h5", "c.caffemodel", prototxt)
    before, after = (caffe_port.Net(prototxt, file).params for file in (weights, "c.caffemodel"))
    assert _bits({k: [b.data for b in v] for k, v in after.items()}) == _bits(
        {k: [b.data for b in v] for k, v in before.items()}
    )


def test_files_have_caffes_layout(write):
    write_weights({"ip": [noise(2, 3)]}, "w.caffemodel", {"ip": "InnerProduct"})
    with open("w.caffemodel", "rb") as file:
        (layer,) = caffe_pb2.NetParameter.FromString(file.read()).layer
    assert (layer.name, layer.type, layer.blobs[0].shape.dim) == ("ip", "InnerProduct", [2, 3])
    assert layer.blobs[0].data == noise(2, 3).ravel().tolist()
    convert_weights("w.caffemodel", "w.h5")
    with h5py.File("w.h5") as file:
        assert np.array_equal(file["data/ip/0"], noise(2, 3))


def test_numbers_that_are_not_packed(write):
    two_floats = b"\x2d" + np.float32(1.5).tobytes() + b"\x2d" + np.float32(-2).tobytes()
    shape = caffe_pb2.BlobProto(shape={"dim": [2]}).SerializeToString()
    assert caffe_port.io.read_mean(write("mean.binaryproto", shape + two_floats)).tolist() == [
        1.5,
        -2,
    ]


def test_pickles_and_later_versions_are_refused():
    np.savez("pickle.npz", **{"a/0": np.array([print], object)})
    with pytest.raises(InputError, match="cannot be read"):
        read_weights("pickle.npz")
    np.savez("later.npz", msped_format=2)
    with pytest.raises(InputError, match="format version 2"):
        read_weights("later.npz")


@pytest.fixture
def small_timm_model():
    numbers = [0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28]
    shapes = {f"features.{number}": (4, 4 if number else 3, 3, 3) for number in numbers}
    shapes |= {"pre_logits.fc1": (6, 4, 7, 7), "pre_logits.fc2": (6, 6, 1, 1), "head.fc": (9, 6)}
    random = np.random.default_rng(0)
    tensors = {
        f"{name}.weight": random.standard_normal(s, np.float32) for name, s in shapes.items()
    }
    tensors |= {
        f"{name}.bias": random.standard_normal(s[0], np.float32) for name, s in shapes.items()
    }
    save_file(tensors, "model.safetensors")
    return tensors


def test_colour_order_and_scaling_fold_into_the_first_layer(small_timm_model, write):
    weights = import_vgg16("model.safetensors")
    assert np.array_equal(weights["conv5_3"][0], small_timm_model["features.28.weight"])
    assert [weights[name][0].shape for name in ("fc6", "fc7", "fc8")] == [(6, 196), (6, 6), (9, 6)]

    net = caffe_port.Net(
        write("net.prototxt", source("x", 1, 3, 9, 9) + conv("conv1_1", "x", 4, "kernel_size: 3"))
    )
    rgb = np.random.default_rng(0).integers(0, 256, (1, 9, 9, 3))
    net.copy_from(
        {"conv1_1": [small_timm_model[f"features.0.{kind}"] for kind in ("weight", "bias")]}
    )
    as_pytorch = (rgb / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    expected = net.forward(x=as_pytorch.transpose(0, 3, 1, 2))["conv1_1"]
    net.copy_from(weights)
    as_caffe = rgb[..., ::-1] - MEAN_BGR
    np.testing.assert_allclose(
        net.forward(x=as_caffe.transpose(0, 3, 1, 2))["conv1_1"], expected, atol=1e-5
    )


def test_oxfords_file_is_taken_as_it_is(small_timm_model, run):
    run("convert", "model.safetensors", "-o", "vgg.caffemodel")
    assert _bits(import_vgg16("vgg.caffemodel")) == _bits(import_vgg16("model.safetensors"))
    write_weights({"conv1_1": [noise(2), noise(2)]}, "other.caffemodel")
    with pytest.raises(InputError, match="is not VGG-16: it has no conv1_2"):
        import_vgg16("other.caffemodel")
