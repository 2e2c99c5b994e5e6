"""The layers of other forks than those that were recorded, on values that can be worked out."""

import numpy as np
import pytest

import caffe_port
import weights_converter
from tests.caffe.nets import assert_close, conv, layer, noise, pool, save, source


@pytest.fixture(params=["numpy", "onnx"])
def top(request):
    """The blob ``out`` of a net, which must also pass the check of its export."""

    def top(text, weights=None, **inputs):
        declared = "".join(source(name, *np.shape(array)) for name, array in inputs.items())
        files = save(declared + text)
        weights_converter.to_onnx(*files)
        net = caffe_port.Net(*files, backend=request.param)
        if weights:
            net.copy_from({"out": weights})
        return net.forward(**inputs)["out"]

    return top


def test_shuffle_channel(top):
    text = layer("ShuffleChannel", "out", "x", settings="shuffle_channel_param { group: 2 }")
    assert top(text, x=np.arange(6).reshape(1, 6, 1, 1)).ravel().tolist() == [0, 3, 1, 4, 2, 5]


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 1, 1)])
def test_axpy(top, shape):
    a, x, y = noise(*shape), noise(2, 3, 2, 3), np.ones((2, 3, 2, 3), np.float32)
    expected = np.einsum("nc,nchw->nchw", a.reshape(2, 3), x) + 1
    assert_close(top(layer("Axpy", "out", "a x y"), a=a, x=x, y=y), expected)


@pytest.mark.parametrize("kind", ["ConvolutionDepthwise", "DepthwiseConvolution"])
def test_depthwise_convolution_needs_no_group(top, kind):
    weights, x = [noise(4, 1, 3, 3), noise(4)], noise(1, 4, 5, 6)
    expected = top(conv("out", "x", 4, "kernel_size: 3 group: 4"), weights, x=x)
    assert_close(top(conv("out", "x", 4, "kernel_size: 3", kind), weights, x=x), expected)


@pytest.mark.parametrize("size", ["pad_out_w: true", "upsample_h: 2 upsample_w: 3"])
def test_upsample_puts_each_maximum_back(top, size):
    text = layer("Pooling", "p", "x", "p mask", "pooling_param { kernel_size: 2 stride: 2 }")
    text += layer("Upsample", "out", "p mask", settings=f"upsample_param {{ {size} }}")
    assert top(text, x=[[[[1, 2, 6], [4, 3, 5]]]]).tolist() == [[[[0, 0, 6], [4, 0, 0]]]]


def test_bn_scales_and_shifts(top):
    text = layer("BN", "out", "x", settings="bn_param { bn_mode: INFERENCE }")
    weights = [np.reshape(values, (1, 2, 1, 1)) for values in ([2.0, 3.0], [10.0, 20.0])]
    assert top(text, weights, x=np.ones((1, 2, 1, 1))).ravel().tolist() == [12, 23]


def test_relu6(top):
    assert top(layer("ReLU6", "out", "x"), x=[[-1, 3, 7]]).tolist() == [[0, 3, 6]]


def test_pooling_rounds_down_without_ceil_mode(top):
    text = pool("out", "x", "kernel_size: 2 stride: 2 ceil_mode: false")
    assert top(text, x=noise(1, 1, 5, 5)).shape == (1, 1, 2, 2)
