"""Convolution, its transpose, and the patches that it multiplies."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from caffe_port.layers.base import (
    MANY,
    Layer,
    Shape,
    Weight,
    axis_of,
    per_channel,
    register_layer,
    require,
)
from caffe_port.layers.window import Window, per_axis
from caffe_port.products import as_matrices, convolve, transposed_convolve

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value

# Below this many multiply-adds, Winograd's method does not repay loading its kernel.
WINOGRAD_FROM = 20_000_000


class _Sliding(Layer):
    """The axes before `axis` are all batch, and those after it are all spatial."""

    block = "convolution_param"
    local = True
    window: Window

    def read_window(self, shape: Shape) -> None:
        """The number of spatial axes is that of the bottom, so the settings are read with it."""
        self.axis = axis_of(self.param.axis, len(shape))
        rank = len(shape) - self.axis - 1
        require(rank > 0, f"its bottom {shape} has no spatial axis")
        kernel, pad = (per_axis(self.param, name, rank) for name in ("kernel_size", "pad"))
        # The RPN+BF fork has dilation under the name filter_stride.
        spacing = "dilation" if self.param.dilation else "filter_stride"
        stride, dilation = (per_axis(self.param, name, rank, 1) for name in ("stride", spacing))
        require(min(kernel + stride + dilation) > 0, "kernel, stride and dilation must be positive")
        self.window = Window(kernel, stride, dilation, pad, pad)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(len(set(shapes)) == 1, f"its bottoms differ in shape: {shapes}")
        require(len(self.bottoms) == len(self.tops), "it needs one top for each bottom")
        self.read_window(shapes[0])
        return [shapes[0][: self.axis] + self.item_shape(shapes[0][self.axis :])] * len(shapes)

    def forward(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        tops = (self.apply(x.reshape(-1, *x.shape[self.axis :])) for x in bottoms)
        return [top.reshape(*bottoms[0].shape[: self.axis], *top.shape[1:]) for top in tops]

    def onnx(self, g: Graph, *bottoms: Value) -> list[Value]:
        if self.axis == 1:
            return [self.node(g, x) for x in bottoms]
        tops = [self.node(g, g.reshape(x, -1, g.size(x, self.axis, x.ndim))) for x in bottoms]
        return [
            g.reshape(top, g.size(bottoms[0], 0, self.axis), g.Shape(top, start=1)) for top in tops
        ]

    def item_shape(self, shape: Shape) -> Shape:
        """The shape rule for one item: channels, then the spatial axes."""
        raise NotImplementedError

    def apply(self, x: np.ndarray) -> np.ndarray:
        """The forward pass for one batch axis."""
        raise NotImplementedError

    def node(self, g: Graph, x: Value) -> Value:
        """The ONNX form for one batch axis."""
        raise NotImplementedError


@register_layer()
class Convolution(_Sliding):
    """Weights are (out, in / group, *kernel). Several bottoms use the same weights."""

    n_bottoms = n_tops = (1, MANY)

    def setup(self) -> None:
        self.group: int = self.param.group

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        inputs, outputs, group = shapes[0][self.axis], self.param.num_output, self.group
        require(outputs > 0, "num_output must be positive")
        require(group and inputs % group == outputs % group == 0, "group must divide the channels")
        filters = Weight(self.filter_shape(inputs, outputs, group), self.param.weight_filler)
        return [filters, Weight((outputs,), self.param.bias_filler)][: 1 + self.param.bias_term]

    def filter_shape(self, inputs: int, outputs: int, group: int) -> Shape:
        return outputs, inputs // group, *self.window.kernel

    def item_shape(self, shape: Shape) -> Shape:
        return self.param.num_output, *self.window.positions(shape[1:])

    def multiply_adds(self, *shapes: Shape) -> int:
        taps = math.prod(self.weight_specs(*shapes)[0].shape[1:])
        return sum(map(math.prod, self.top_shapes(*shapes))) * taps

    def uses_winograd(self, shape: Shape) -> bool:
        """Whether a bottom of this shape takes the fast path."""
        fits = (self.window.kernel, self.window.stride) == ((3, 3), (1, 1)) and len(shape) == 4
        work = math.prod(shape) * self.param.num_output * 9
        return fits and self.group == 1 and work >= WINOGRAD_FROM

    def apply(self, x: np.ndarray, relu: bool = False, pool: bool = False) -> np.ndarray:
        """`relu` and `pool` stand for the layers that follow; `pool` needs the fast path."""
        filters = self.weights[0]
        bias = self.weights[1] if self.param.bias_term else np.zeros(len(filters), np.float32)
        if not self.uses_winograd(x.shape):
            if "plain" not in self.prepared:
                self.prepared["plain"] = as_matrices(filters, self.group)
            return convolve(x, self.prepared["plain"], bias, self.window, relu)
        from caffe_port import winograd

        if "winograd" not in self.prepared:
            self.prepared["winograd"] = winograd.transform_filters(filters)
        grid = self.window.pad, self.window.dilation
        return winograd.convolve(x, self.prepared["winograd"], bias, *grid, relu, pool)

    def node(self, g: Graph, x: Value) -> Value:
        return g.Conv(x, *self.weights, group=self.group, **self.window.attributes)


@register_layer()
class Deconvolution(Convolution):
    """The gradient of a convolution. Weights are (in, out / group, *kernel)."""

    local = False

    def filter_shape(self, inputs: int, outputs: int, group: int) -> Shape:
        return inputs, outputs // group, *self.window.kernel

    def item_shape(self, shape: Shape) -> Shape:
        axes = zip(shape[1:], self.window.stride, self.window.extent, self.window.pad, strict=True)
        size = tuple(stride * (n - 1) + extent - 2 * pad for n, stride, extent, pad in axes)
        require(min(size) > 0, "its padding leaves no output")
        return self.param.num_output, *size

    def multiply_adds(self, *shapes: Shape) -> int:
        return sum(map(math.prod, shapes)) * math.prod(self.weight_specs(*shapes)[0].shape[1:])

    def uses_winograd(self, shape: Shape) -> bool:
        return False

    def apply(self, x: np.ndarray, relu: bool = False, pool: bool = False) -> np.ndarray:
        top = transposed_convolve(x, self.weights[0], self.window, self.group)
        return top + per_channel(self.weights[1], x.ndim) if self.param.bias_term else top

    def node(self, g: Graph, x: Value) -> Value:
        return g.ConvTranspose(x, *self.weights, group=self.group, **self.window.attributes)


@register_layer()
class Im2col(_Sliding):
    """Each window as a column of channels, with the taps running fastest."""

    def item_shape(self, shape: Shape) -> Shape:
        return shape[0] * math.prod(self.window.kernel), *self.window.positions(shape[1:])

    def apply(self, x: np.ndarray) -> np.ndarray:
        patches = self.window.patches(x, first_axis=2)
        size = patches.shape[2 : x.ndim]
        taps_last = patches.reshape(*x.shape[:2], *size, -1)
        return np.moveaxis(taps_last, -1, 2).reshape(len(x), -1, *size)

    def node(self, g: Graph, x: Value) -> Value:
        taps = math.prod(self.window.kernel)
        pick = np.eye(taps, dtype=np.float32).reshape(taps, 1, *self.window.kernel)
        columns = g.Conv(g.reshape(x, -1, 1, g.Shape(x, start=2)), pick, **self.window.attributes)
        return g.reshape(columns, g.size(x, 0), -1, g.Shape(columns, start=2))
