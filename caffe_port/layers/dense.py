"""Fully connected layers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from caffe_port.layers.base import Layer, Shape, Weight, axis_of, indices, register_layer, require
from caffe_port.products import linear

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


class _Linear(Layer):
    def setup(self) -> None:
        require(self.param.num_output > 0, "num_output must be positive")

    def with_bias(self, shape: Shape) -> list[Weight]:
        bias = Weight((self.param.num_output,), self.param.bias_filler)
        return [Weight(shape, self.param.weight_filler), bias][: 1 + self.param.bias_term]


@register_layer()
class InnerProduct(_Linear):
    """Flattens from `axis` on. Weights are (out, in), unless `transpose` is set."""

    block = "inner_product_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        self.axis = axis_of(self.param.axis, len(shapes[0]))
        return [(*shapes[0][: self.axis], self.param.num_output)]

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        shape = self.param.num_output, math.prod(shapes[0][self.axis :])
        return self.with_bias(shape[::-1] if self.param.transpose else shape)

    def multiply_adds(self, *shapes: Shape) -> int:
        return math.prod(shapes[0]) * self.param.num_output

    def forward(self, x: np.ndarray) -> np.ndarray:
        matrix = self.weights[0] if self.param.transpose else self.weights[0].T
        top = linear(x.reshape(-1, len(matrix)), matrix) + sum(self.weights[1:])
        return top.reshape(*x.shape[: self.axis], self.param.num_output)

    def onnx(self, g: Graph, x: Value) -> Value:
        rows = x if (x.ndim, self.axis) == (2, 1) else g.Flatten(x, axis=self.axis)
        top = g.Gemm(rows, *self.weights, transB=not self.param.transpose)
        return top if self.axis == 1 else g.reshape(top, g.size(x, 0, self.axis), -1)


@register_layer()
class Embed(_Linear):
    """Looks up one row of weights for each index."""

    block = "embed_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(self.param.input_dim > 0, "input_dim must be positive")
        return [(*shapes[0], self.param.num_output)]

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        return self.with_bias((self.param.input_dim, self.param.num_output))

    def forward(self, x: np.ndarray) -> np.ndarray:
        return self.weights[0][indices(x, self.param.input_dim, "indices")] + sum(self.weights[1:])

    def onnx(self, g: Graph, x: Value) -> Value:
        rows = g.Gather(self.weights[0], g.to_int(x))
        return rows + self.weights[1] if self.param.bias_term else rows

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> np.ndarray:
        return random.integers(self.param.input_dim, size=shapes[0])
