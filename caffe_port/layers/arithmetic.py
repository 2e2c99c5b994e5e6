"""Layers that combine blobs, or reduce one."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port.layers.activations import affine
from caffe_port.layers.base import MANY, Layer, Shape, Weight, axis_of, register_layer, require

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


@register_layer()
class Eltwise(Layer):
    """The sum, product or maximum of blobs of one shape. It does not broadcast."""

    block = "eltwise_param"
    n_bottoms = (2, MANY)
    local = True

    def setup(self) -> None:
        self.coefficients = list(self.param.coeff) or [1.0] * len(self.bottoms)
        require(len(self.coefficients) == len(self.bottoms), "it needs one coeff for each bottom")

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(len(set(shapes)) == 1, f"its bottoms differ in shape: {shapes}")
        return [shapes[0]]

    def combine(self, bottoms: tuple[Any, ...], maximum: Any) -> Any:
        if self.param.operation == self.param.SUM:
            return reduce(operator.add, map(affine, bottoms, self.coefficients, [0] * len(bottoms)))
        return reduce(operator.mul if self.param.operation == self.param.PROD else maximum, bottoms)

    def forward(self, *bottoms: np.ndarray) -> np.ndarray:
        return self.combine(bottoms, np.maximum)

    def onnx(self, g: Graph, *bottoms: Value) -> Value:
        return self.combine(bottoms, g.Max)


class _Broadcast(Layer):
    """The operand, a second bottom or a weight, lines up at `axis` and not at the last axis."""

    n_bottoms = (1, 2)
    local = True

    def operand_shape(self, shapes: tuple[Shape, ...]) -> Shape:
        if len(shapes) == 2:
            return shapes[1]
        if self.param.num_axes == 0:
            return ()
        start = axis_of(self.param.axis, len(shapes[0]))
        end = len(shapes[0]) if self.param.num_axes == -1 else start + self.param.num_axes
        require(start < end <= len(shapes[0]), f"num_axes does not fit its bottom {shapes[0]}")
        return shapes[0][start:end]

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        operand = self.operand_shape(shapes)
        start = axis_of(self.param.axis, len(shapes[0])) if operand else len(shapes[0])
        fits = shapes[0][start : start + len(operand)] == operand
        require(fits, f"{operand} does not line up with {shapes[0]} at axis {start}")
        self.trailing = len(shapes[0]) - start - len(operand)
        return [shapes[0]]

    def aligned(self, operand: Any) -> Any:
        if isinstance(operand, np.ndarray):
            return operand.reshape(operand.shape + (1,) * self.trailing)
        axes = list(range(-self.trailing, 0))
        return operand.graph.Unsqueeze(operand, axes) if axes else operand

    def onnx(self, g: Graph, *bottoms: Value) -> Value:
        return self.forward(*bottoms)


@register_layer()
class Bias(_Broadcast):
    block = "bias_param"

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        return [Weight(self.operand_shape(shapes), self.param.filler)] * (len(shapes) == 1)

    def forward(self, x: Any, *operand: Any) -> Any:
        return x + self.aligned(*operand, *self.weights)


@register_layer()
class Scale(_Broadcast):
    block = "scale_param"

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        shape = self.operand_shape(shapes)
        scale = Weight(shape, self.param.filler if self.param.HasField("filler") else 1.0)
        bias = Weight(shape, self.param.bias_filler)
        return [scale] * (len(shapes) == 1) + [bias] * self.param.bias_term

    def forward(self, x: Any, *operand: Any) -> Any:
        scale, *bias = map(self.aligned, (*operand, *self.weights))
        return x * scale + bias[0] if bias else x * scale


@register_layer()
class Reduction(Layer):
    """Reduces all axes from `axis` on."""

    block = "reduction_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        self.axis = axis_of(self.param.axis, len(shapes[0]))
        self.operation = self.param.ReductionOp.Name(self.param.operation)
        return [shapes[0][: self.axis]]

    def forward(self, x: np.ndarray) -> np.ndarray:
        terms = {"ASUM": np.abs, "SUMSQ": np.square}.get(self.operation, np.asarray)(x)
        total = np.mean if self.operation == "MEAN" else np.sum
        return total(terms, axis=tuple(range(self.axis, x.ndim))) * self.param.coeff

    def onnx(self, g: Graph, x: Value) -> Value:
        name = {"ASUM": "L1", "SUMSQ": "SumSquare"}.get(self.operation, self.operation.title())
        total = getattr(g, f"Reduce{name}")(x, list(range(self.axis, x.ndim)), keepdims=0)
        return affine(total, self.param.coeff, 0)


@register_layer()
class ArgMax(Layer):
    """The indices of the `top_k` values, as floats. A tie goes to the *highest* index."""

    block = "argmax_param"
    continuous = False

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        shape, k = shapes[0], self.param.top_k
        self.along_axis = self.param.HasField("axis")
        self.axis = axis_of(self.param.axis, len(shape)) if self.along_axis else 1
        choices = shape[self.axis] if self.along_axis else math.prod(shape[1:])
        require(shape and 1 <= k <= choices, f"top_k must be from 1 to {choices}")
        if self.along_axis:
            return [(*shape[: self.axis], k, *shape[self.axis + 1 :])]
        self.item = (1 + self.param.out_max_val, k, *[1] * (len(shape) - 3))
        return [(shape[0], *self.item)]

    def forward(self, x: np.ndarray) -> np.ndarray:
        x = x if self.along_axis else x.reshape(len(x), -1)
        rising = np.argsort(x, self.axis, kind="stable")
        places = rising.take(-1 - np.arange(self.param.top_k), self.axis)
        values = np.take_along_axis(x, places, self.axis)
        if self.along_axis:
            return values if self.param.out_max_val else places
        return np.hstack([places, values][: self.item[0]]).reshape(len(x), *self.item)

    def onnx(self, g: Graph, x: Value) -> Value:
        x = x if self.along_axis else g.Flatten(x)
        backwards = g.Slice(x, [-1], [-(2**62)], [self.axis], [-1])
        values, from_end = g.TopK(backwards, [self.param.top_k], axis=self.axis, outputs=2)
        places = g.to_float(g.size(x, self.axis) - 1 - from_end)
        if self.along_axis:
            return values if self.param.out_max_val else places
        return g.reshape(g.Concat(*[places, values][: self.item[0]], axis=1), 0, *self.item)
