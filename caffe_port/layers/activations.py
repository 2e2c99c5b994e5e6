"""Layers that treat each value alone."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port import fillers
from caffe_port.layers.base import TRAIN, Layer, Shape, Weight, per_channel, register_layer, require

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


def sigmoid(x: np.ndarray) -> np.ndarray:
    """The logistic function, in a form that never overflows."""
    return np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))


def affine(x: Any, scale: float, shift: float) -> Any:
    """``x * scale + shift`` on an array or in a graph, without the steps that change nothing."""
    x = x if scale == 1 else x * scale
    return x if shift == 0 else x + shift


class _Pointwise(Layer):
    local = True


@register_layer()
class ReLU(_Pointwise):
    block = "relu_param"

    def forward(self, x: np.ndarray) -> np.ndarray:
        slope = self.param.negative_slope
        return np.where(x > 0, x, x * slope) if slope else np.maximum(x, 0)

    def onnx(self, g: Graph, x: Value) -> Value:
        slope = self.param.negative_slope
        return g.LeakyRelu(x, alpha=slope) if slope else g.Relu(x)


@register_layer()
class ReLU6(_Pointwise):
    """From the forks for MobileNet."""

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, 0, 6)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Clip(x, 0.0, 6.0)


@register_layer()
class PReLU(_Pointwise):
    block = "prelu_param"

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        require(len(shapes[0]) >= 2, "it needs a bottom with channels")
        filler = self.param.filler if self.param.HasField("filler") else 0.25
        return [Weight(() if self.param.channel_shared else shapes[0][1:2], filler)]

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0) + per_channel(self.weights[0], x.ndim) * np.minimum(x, 0)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.PRelu(x, per_channel(self.weights[0], x.ndim))


@register_layer()
class ELU(_Pointwise):
    block = "elu_param"

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.maximum(x, 0) + self.param.alpha * np.expm1(np.minimum(x, 0))

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Elu(x, alpha=self.param.alpha)


@register_layer()
class Sigmoid(_Pointwise):
    def forward(self, x: np.ndarray) -> np.ndarray:
        return sigmoid(x)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Sigmoid(x)


@register_layer()
class Swish(_Pointwise):
    block = "swish_param"

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x * sigmoid(x * self.param.beta)

    def onnx(self, g: Graph, x: Value) -> Value:
        return x * g.Sigmoid(affine(x, self.param.beta, 0))


@register_layer()
class TanH(_Pointwise):
    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.tanh(x)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Tanh(x)


@register_layer()
class BNLL(_Pointwise):
    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.logaddexp(x, 0)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Softplus(x)


@register_layer()
class AbsVal(_Pointwise):
    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.abs(x)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Abs(x)


@register_layer()
class Clip(_Pointwise):
    block = "clip_param"

    def setup(self) -> None:
        given = self.param.HasField("min") and self.param.HasField("max")
        require(given and self.param.min <= self.param.max, "it needs a min and a max above it")

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, self.param.min, self.param.max)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Clip(x, self.param.min, self.param.max)


@register_layer()
class Threshold(_Pointwise):
    """1 strictly above the threshold, and otherwise 0."""

    block = "threshold_param"
    continuous = False

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x > self.param.threshold

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.to_float(g.Greater(x, self.param.threshold))


@register_layer()
class Power(_Pointwise):
    """(scale x + shift) ** power."""

    block = "power_param"

    def forward(self, x: np.ndarray) -> np.ndarray:
        return affine(x, self.param.scale, self.param.shift) ** self.param.power

    def onnx(self, g: Graph, x: Value) -> Value:
        base = affine(x, self.param.scale, self.param.shift)
        return base if self.param.power == 1 else g.Pow(base, self.param.power)


class _WithBase(_Pointwise):
    def setup(self) -> None:
        base = self.param.base
        require(base == -1 or (base > 0 and base != 1), "base must be positive, or -1 for e")
        self.log_base = 1.0 if base == -1 else math.log(base)


@register_layer()
class Exp(_WithBase):
    """base ** (scale x + shift)."""

    block = "exp_param"

    def exponent(self, x: Any) -> Any:
        return affine(x, self.param.scale * self.log_base, self.param.shift * self.log_base)

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.exp(self.exponent(x))

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Exp(self.exponent(x))


@register_layer()
class Log(_WithBase):
    """The logarithm of scale x + shift."""

    block = "log_param"

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.log(affine(x, self.param.scale, self.param.shift)) / self.log_base

    def onnx(self, g: Graph, x: Value) -> Value:
        return affine(g.Log(affine(x, self.param.scale, self.param.shift)), 1 / self.log_base, 0)


@register_layer()
class Dropout(_Pointwise):
    """The identity at test time, unless the R-CNN forks' `scale_train` is off."""

    block = "dropout_param"

    def setup(self) -> None:
        require(0 <= self.param.dropout_ratio < 1, "dropout_ratio must be from 0 to below 1")
        self.kept = 1 - self.param.dropout_ratio
        self.test_scale = 1.0 if self.param.scale_train else self.kept
        self.repeatable = self.phase != TRAIN

    def forward(self, x: np.ndarray) -> np.ndarray:
        if self.phase != TRAIN:
            return affine(x, self.test_scale, 0)
        return x * (fillers.generator().random(x.shape) < self.kept) * (self.test_scale / self.kept)

    @property
    def onnx_obstacle(self) -> str | None:
        return None if self.repeatable else "it is random in the TRAIN phase"

    def onnx(self, g: Graph, x: Value) -> Value:
        return affine(x, self.test_scale, 0)
