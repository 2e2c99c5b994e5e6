"""The layers that well-known models brought with them, each in a fork of Caffe."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port.layers.base import (
    Layer,
    Shape,
    Weight,
    image_shape,
    indices,
    register_layer,
    require,
)
from caffe_port.layers.convolution import Convolution

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


@register_layer()
@register_layer("DepthwiseConvolution")
class ConvolutionDepthwise(Convolution):
    """MobileNet: each channel has filters of its own, whatever `group` says."""

    def setup(self) -> None:
        self.group = 0

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        self.group = self.group or shapes[0][self.axis]  # The declared channels decide.
        return super().weight_specs(*shapes)


@register_layer()
class ShuffleChannel(Layer):
    """ShuffleNet: the first channel of each group, then the second of each, and so on."""

    block = "shuffle_channel_param"
    local = True

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        channels, groups = image_shape(shapes[0])[1], self.param.group
        require(groups and channels % groups == 0, "group must divide the channels")
        return [shapes[0]]

    def order(self, channels: int) -> np.ndarray:
        return np.arange(channels).reshape(self.param.group, -1).T.ravel()

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.order(x.shape[1])]

    def onnx(self, g: Graph, x: Value) -> Value:
        grouped = g.reshape(x, 0, self.param.group, -1, g.size(x, 2, 4))
        return g.Reshape(g.Transpose(grouped, perm=[0, 2, 1, 3, 4]), g.Shape(x))


@register_layer()
class Axpy(Layer):
    """SENet: a x + y, where `a` has one value for each image and channel."""

    n_bottoms = (3, 3)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        a, x, y = shapes
        fits = image_shape(x) == y and a in (x[:2], (*x[:2], 1, 1))
        require(fits, f"its bottoms must be N x C and twice N x C x H x W, not {shapes}")
        return [x]

    def forward(self, a: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return a.reshape(*x.shape[:2], 1, 1) * x + y

    def onnx(self, g: Graph, a: Value, x: Value, y: Value) -> Value:
        return (a if a.ndim == 4 else g.Unsqueeze(a, [2, 3])) * x + y


@register_layer()
class BN(Layer):
    """SegNet and ENet: a batch normalisation that has been folded into a scale and a shift."""

    block = "bn_param"
    local = True

    def setup(self) -> None:
        require(self.param.bn_mode == self.param.INFERENCE, "its bn_mode must be INFERENCE")

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        shape = 1, image_shape(shapes[0])[1], 1, 1
        return [Weight(shape, self.param.scale_filler), Weight(shape, self.param.shift_filler)]

    def forward(self, x: Any) -> Any:
        return x * self.weights[0] + self.weights[1]

    def onnx(self, g: Graph, x: Value) -> Value:
        return self.forward(x)


@register_layer()
class Upsample(Layer):
    """SegNet and ENet: each value goes to the place in the mask of a MAX pooling; the rest is 0."""

    block = "upsample_param"
    n_bottoms = (2, 2)

    def size(self, height: Any, width: Any) -> tuple[Any, Any]:
        """The top's height and width, from the bottom's."""
        param = self.param
        if param.upsample_h and param.upsample_w:
            return param.upsample_h, param.upsample_w
        return (
            height * (param.scale_h or param.scale) - int(param.pad_out_h),
            width * (param.scale_w or param.scale) - int(param.pad_out_w),
        )

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        x, mask = shapes
        require(image_shape(x) == mask, f"its bottom {x} and its mask {mask} differ in shape")
        size = self.size(*x[2:])
        require(x[2] < size[0] and x[3] < size[1], f"its top of {size} must be larger than {x[2:]}")
        return [x[:2] + size]

    def forward(self, x: np.ndarray, mask: np.ndarray) -> np.ndarray:
        planes, size = x.shape[:2], self.size(*x.shape[2:])
        places = indices(mask, math.prod(size), "the places in its mask").reshape(*planes, -1)
        top = np.zeros((*planes, math.prod(size)), np.float32)
        np.put_along_axis(top, places, x.reshape(*planes, -1), axis=2)
        return top.reshape(*planes, *size)

    def onnx(self, g: Graph, x: Value, mask: Value) -> Value:
        height, width = self.size(g.size(x, 2), g.size(x, 3))
        zeros = g.Expand(0.0, g.vector(g.size(x, 0, 2), height * width))
        places, values = (g.reshape(each, 0, 0, -1) for each in (g.to_int(mask), x))
        return g.reshape(g.ScatterElements(zeros, places, values, axis=2), 0, 0, height, width)

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        places = math.prod(self.size(*shapes[0][2:]))
        return random.integers(places, size=shapes[1]) if index == 1 else None
