"""Pooling over windows, and over a pyramid of bins."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port.layers.base import FLT_MAX, Layer, Shape, image_shape, register_layer, require
from caffe_port.layers.window import Window, per_axis

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


def end_padding(kernel: int, stride: int, pad: int, any_padding: bool) -> int:
    """The padding after the image with which rounding down gives Caffe's size, for every image.

    Caffe rounds up, which stride - 1 more pixels imitate. If either axis is padded, both then drop
    a last window that starts beyond the image: 5 pixels with kernel 2, stride 2 and pad 1 give
    3 windows and not 4.

    >>> end_padding(2, 2, 1, True), end_padding(3, 2, 0, False), end_padding(1, 2, 0, False)
    (1, 1, 1)
    """
    return min(pad + stride - 1, kernel - 1) if any_padding else stride - 1


@register_layer()
class Pooling(Layer):
    """Padding never wins a maximum. An average counts the padding, but not what overhangs it."""

    block = "pooling_param"
    n_tops = (1, 2)

    def setup(self) -> None:
        param = self.param
        require(param.pool != param.STOCHASTIC, "stochastic pooling is not supported")
        self.is_max = param.pool == param.MAX
        self.continuous = len(self.tops) == 1
        require(self.is_max or len(self.tops) == 1, "only MAX pooling has a mask")
        pad, stride = per_axis(param, "pad", 2), per_axis(param, "stride", 2, 1)
        if param.global_pooling:
            require(pad + stride == (0, 0, 1, 1), "global pooling takes no pad and no stride")
            return
        kernel = per_axis(param, "kernel_size", 2)
        require(min(kernel + stride) > 0, "kernel and stride must be positive")
        require(pad[0] < kernel[0] and pad[1] < kernel[1], "pad must be smaller than the kernel")
        ends = tuple(end_padding(*axis, any(pad)) for axis in zip(kernel, stride, pad, strict=True))
        ends = ends if param.round_mode == param.CEIL and param.ceil_mode else pad
        self.window, self.local = Window(kernel, stride, (1, 1), pad, ends), True

    def window_for(self, shape: Shape) -> Window:
        return self.window or Window(shape[2:], (1, 1), (1, 1), (0, 0), (0, 0))

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        shape = image_shape(shapes[0])
        return [shape[:2] + self.window_for(shape).positions(shape[2:])] * len(self.tops)

    def forward(self, x: np.ndarray) -> Any:
        if self.window is None and len(self.tops) == 1:
            return (np.max if self.is_max else np.mean)(x, axis=(2, 3), keepdims=True)
        window = self.window_for(x.shape)
        if not self.is_max:
            sums = window.reduce(np.add, x, first_axis=2)
            heights, widths = (
                self.covered(np.arange(sums.shape[2 + axis]), x.shape[2 + axis], axis, np.minimum)
                for axis in (0, 1)
            )
            return sums / np.outer(heights, widths).astype(np.float32)
        top = window.reduce(np.fmax, x, first_axis=2, fill=-FLT_MAX)  # NaN never wins either.
        return top if len(self.tops) == 1 else [top, _mask(window, x, top)]

    def covered(self, positions: Any, length: Any, axis: int, minimum: Any) -> Any:
        """How much of the window lies inside the padded image, at each of its positions."""
        kernel, stride, _, pad, _ = (float(values[axis]) for values in self.window or ())
        return minimum(length + 2 * pad - positions * stride, kernel)

    @property
    def onnx_obstacle(self) -> str | None:
        if len(self.tops) == 2 and (self.window is None or _may_be_empty(self.window)):
            return "its mask needs a fixed window that is no smaller than the stride"
        return None

    def onnx(self, g: Graph, x: Value) -> Any:
        window = self.window
        if window is None:
            return g.GlobalMaxPool(x) if self.is_max else g.GlobalAveragePool(x)
        if len(self.tops) == 2:
            top, flat = g.MaxPool(x, outputs=2, **window.attributes)
            return [top, g.to_float(g.Mod(flat, g.size(x, 2) * g.size(x, 3)))]
        if not _may_be_empty(window):
            if self.is_max:
                return g.MaxPool(x, **window.attributes)
            if window.pad_end == window.pad or not any(window.pad):
                return g.AveragePool(x, count_include_pad=any(window.pad), **window.attributes)

        padded = g.Pad(
            x, [0, 0, *window.pad, 0, 0, *window.pad_end], -FLT_MAX if self.is_max else 0.0
        )
        plain = window._replace(pad=(0, 0), pad_end=(0, 0)).attributes
        if self.is_max:
            return g.MaxPool(padded, **plain)
        means = g.AveragePool(padded, count_include_pad=1, **plain)
        heights, widths = (
            self.covered(
                g.arange(g.size(means, 2 + axis)), g.to_float(g.size(x, 2 + axis)), axis, g.Min
            )
            for axis in (0, 1)
        )
        return means / (g.Unsqueeze(heights, [1]) * widths / float(math.prod(window.kernel)))


def _mask(window: Window, x: np.ndarray, top: np.ndarray) -> np.ndarray:
    """Where in its plane each maximum is. Of equal values, the first in row order wins."""
    places = np.arange(math.prod(x.shape[2:]), dtype=np.float32).reshape(x.shape[2:])
    places = window.patches(places, first_axis=0, fill=-1).reshape(*top.shape[2:], -1)
    is_maximum = window.patches(x, first_axis=2, fill=-FLT_MAX) == top[..., None, None]
    rows, columns = np.ogrid[: top.shape[2], : top.shape[3]]
    return places[rows, columns, is_maximum.reshape(*top.shape, -1).argmax(axis=-1)]


def _may_be_empty(window: Window) -> bool:
    """Without padding, a last window beyond the image stays. Its maximum is -FLT_MAX."""
    return any(end >= kernel for end, kernel in zip(window.pad_end, window.kernel, strict=True))


@register_layer()
class SPP(Layer):
    """Pools 1 x 1, 2 x 2, 4 x 4, ... bins. The image is padded evenly to a whole number of them."""

    block = "spp_param"

    def setup(self) -> None:
        require(1 <= self.param.pyramid_height <= 12, "pyramid_height must be from 1 to 12")
        require(self.param.pool != self.param.STOCHASTIC, "stochastic pooling is not supported")
        self.bins = [2**level for level in range(self.param.pyramid_height)]
        self.is_max = self.param.pool == self.param.MAX
        self.fill = -FLT_MAX if self.is_max else 0.0

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        batch, depth, *size = image_shape(shapes[0])
        for bins in self.bins:
            fits = all((-n % bins + 1) // 2 < math.ceil(n / bins) for n in size)
            require(fits, f"{bins} bins do not fit a bottom of {tuple(size)}")
        if len(self.bins) == 1:
            return [(batch, depth, 1, 1)]
        return [(batch, depth * sum(bins**2 for bins in self.bins))]

    def forward(self, x: np.ndarray) -> np.ndarray:
        levels = []
        for bins in self.bins:
            border = [(0, 0)] * 2 + [((-n % bins + 1) // 2, -n % bins // 2) for n in x.shape[2:]]
            padded = np.pad(x, border, constant_values=self.fill)
            cells = padded.reshape(*x.shape[:2], bins, padded.shape[2] // bins, bins, -1)
            levels.append((np.max if self.is_max else np.mean)(cells, axis=(3, 5)))
        if len(levels) == 1:
            return levels[0]
        return np.hstack([level.reshape(len(x), -1) for level in levels])

    def onnx(self, g: Graph, x: Value) -> Value:
        levels = []
        for bins in self.bins:
            spare = g.Mod(g.Neg(g.size(x, 2, 4)), bins)
            padded = g.Pad(x, g.vector(0, 0, (spare + 1) / 2, 0, 0, spare / 2), self.fill)
            cells = g.reshape(padded, 0, 0, bins, g.size(padded, 2) / bins, bins, -1)
            levels.append((g.ReduceMax if self.is_max else g.ReduceMean)(cells, [3, 5], keepdims=0))
        return levels[0] if len(levels) == 1 else g.Concat(*map(g.Flatten, levels), axis=1)
