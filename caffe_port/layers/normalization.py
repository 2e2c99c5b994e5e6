"""Layers that divide by a statistic."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from caffe_port.layers.base import (
    TEST,
    Layer,
    Shape,
    Weight,
    axis_of,
    image_shape,
    per_channel,
    register_layer,
    require,
)
from caffe_port.layers.window import MAX_WINDOW, Window

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


def softmax(x: np.ndarray, axis: int) -> np.ndarray:
    """exp(x), scaled to sum to 1 along `axis`."""
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def _moments(g: Graph, x: Value, axes: list[int]) -> tuple[Value, Value]:
    centred = x - g.ReduceMean(x, axes)
    return centred, g.ReduceMean(centred * centred, axes)


@register_layer()
class Softmax(Layer):
    block = "softmax_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        self.axis = axis_of(self.param.axis, len(shapes[0]))
        self.local = self.axis == 1
        return [shapes[0]]

    def forward(self, x: np.ndarray) -> np.ndarray:
        return softmax(x, self.axis)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Softmax(x, axis=self.axis)


@register_layer()
class BatchNorm(Layer):
    """Only normalises; a Scale layer holds gamma and beta. The stored sums are never updated."""

    block = "batch_norm_param"

    def setup(self) -> None:
        given = self.param.HasField("use_global_stats")
        self.local = self.stored = self.param.use_global_stats if given else self.phase == TEST

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        require(shapes[0], "it needs a bottom with a batch axis")
        channels = Weight(shapes[0][1:2] or (1,))
        return [channels, channels, Weight((1,))]

    def statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The first two blobs are running sums, and the third is their total weight."""
        means, variances, (total,) = self.weights
        factor = 1 / total if total else np.float32(0)
        return means * factor, variances * factor

    def forward(self, x: np.ndarray) -> np.ndarray:
        if self.stored:
            mean, variance = (per_channel(values, x.ndim) for values in self.statistics())
        else:
            axes = (0, *range(2, x.ndim))
            mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
        return (x - mean) / np.sqrt(variance + self.param.eps)

    def onnx(self, g: Graph, x: Value) -> Value:
        if not self.stored:
            centred, variance = _moments(g, x, [0, *range(2, x.ndim)])
            return centred / g.Sqrt(variance + self.param.eps)
        means, variances = self.statistics()
        identity = np.ones_like(means), np.zeros_like(means)
        return g.BatchNormalization(x, *identity, means, variances, epsilon=self.param.eps)


@register_layer()
class MVN(Layer):
    """Normalises each image or channel. Unlike in BatchNorm, eps is added to the deviation."""

    block = "mvn_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        self.axes = list(range(1 if self.param.across_channels else 2, len(shapes[0])))
        require(self.axes, f"its bottom {shapes[0]} has no axis to normalise over")
        return [shapes[0]]

    def forward(self, x: np.ndarray) -> np.ndarray:
        centred = x - x.mean(tuple(self.axes), keepdims=True)
        if not self.param.normalize_variance:
            return centred
        return centred / (x.std(tuple(self.axes), keepdims=True) + self.param.eps)

    def onnx(self, g: Graph, x: Value) -> Value:
        if not self.param.normalize_variance:
            return x - g.ReduceMean(x, self.axes)
        centred, variance = _moments(g, x, self.axes)
        return centred / (g.Sqrt(variance) + self.param.eps)


@register_layer()
class LRN(Layer):
    """x (k + alpha mean(x^2)) ** -beta, over neighbours. Within a channel, k is always 1."""

    block = "lrn_param"
    local = True

    def setup(self) -> None:
        size = self.param.local_size
        require(size % 2 and size < MAX_WINDOW, f"local_size must be odd, and below {MAX_WINDOW:,}")
        self.across = self.param.norm_region == self.param.ACROSS_CHANNELS
        rank = 1 if self.across else 2
        ones, half = (1,) * rank, (size // 2,) * rank
        self.neighbours = Window((size,) * rank, ones, ones, half, half)
        self.window = None if self.across else self.neighbours
        self.k: float = self.param.k if self.across else 1.0

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return [image_shape(shapes[0])]

    def forward(self, x: np.ndarray) -> np.ndarray:
        sums = self.neighbours.reduce(np.add, x * x, first_axis=1 if self.across else 2)
        mean = sums / math.prod(self.neighbours.kernel)
        return x * (self.k + self.param.alpha * mean) ** -self.param.beta

    @property
    def onnx_obstacle(self) -> str | None:
        fits = not self.across or min(self.param.alpha, self.param.beta) > 0
        return None if fits else "ONNX Runtime needs alpha and beta above 0"

    def onnx(self, g: Graph, x: Value) -> Value:
        alpha, beta = self.param.alpha, self.param.beta
        if self.across:
            return g.LRN(x, size=self.param.local_size, alpha=alpha, beta=beta, bias=self.k)
        mean = g.AveragePool(x * x, count_include_pad=1, **self.neighbours.attributes)
        return x * g.Pow(mean * alpha + self.k, -beta)


@register_layer()
class Normalize(Layer):
    """SSD's L2 norm, over each pixel's channels or the whole image, with a learnt scale."""

    block = "norm_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(len(shapes[0]) >= 2, "it needs a bottom with channels")
        self.axes = list(range(1, len(shapes[0]))) if self.param.across_spatial else [1]
        self.local = not self.param.across_spatial
        return [shapes[0]]

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        filler = self.param.scale_filler if self.param.HasField("scale_filler") else 1.0
        return [Weight(() if self.param.channel_shared else shapes[0][1:2], filler)]

    def forward(self, x: np.ndarray) -> np.ndarray:
        norm = np.sqrt(np.square(x).sum(tuple(self.axes), keepdims=True) + self.param.eps)
        return x / norm * per_channel(self.weights[0], x.ndim)

    def onnx(self, g: Graph, x: Value) -> Value:
        norm = g.Sqrt(g.ReduceSumSquare(x, self.axes) + self.param.eps)
        return x / norm * per_channel(self.weights[0], x.ndim)
