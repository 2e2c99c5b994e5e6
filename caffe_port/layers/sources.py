"""Layers without bottoms."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from caffe_port.fillers import fill
from caffe_port.layers.base import MANY, Layer, Shape, Weight, register_layer, require

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph


class _Source(Layer):
    n_bottoms, n_tops = (0, 0), (1, MANY)

    def for_each_top(self, values: list, what: str) -> list:
        require(len(values) in (1, len(self.tops)), f"it needs one {what}, or one for each top")
        return values * (len(self.tops) // len(values))


@register_layer()
class Input(_Source):
    """Blobs that the user fills. It never runs."""

    block = "input_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        remedy = f"Give --shape {self.tops[0]}=N,C,H,W (in Python, `input_shapes`)"
        require(self.param.shape, f"it declares no shape. {remedy}")
        return self.for_each_top([tuple(shape.dim) for shape in self.param.shape], "shape")


@register_layer()
class MemoryData(Input):
    """Its data and labels count as inputs."""

    block = "memory_data_param"
    n_tops = (2, 2)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        batch = self.param.batch_size
        return [(batch, self.param.channels, self.param.height, self.param.width), (batch,)]


@register_layer()
class DummyData(_Source):
    block = "dummy_data_param"

    def setup(self) -> None:
        self.fillers = self.for_each_top(list(self.param.data_filler) or [0.0], "data_filler")
        self.repeatable = all(filler.type == "constant" for filler in self.param.data_filler)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        if self.param.shape:
            return self.for_each_top([tuple(shape.dim) for shape in self.param.shape], "shape")
        axes = ("num", "channels", "height", "width")
        sizes = (self.for_each_top(list(getattr(self.param, axis)), axis) for axis in axes)
        return list(zip(*sizes, strict=True))

    def forward(self) -> list[np.ndarray]:
        return list(map(fill, self.top_shapes(), self.fillers))

    @property
    def onnx_obstacle(self) -> str | None:
        return None if self.repeatable else "its values are random"

    def onnx(self, g: Graph) -> list[np.ndarray]:
        return self.forward()


@register_layer()
class Parameter(_Source):
    """Its top is its weight."""

    block = "parameter_param"
    n_tops = (1, 1)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return [tuple(self.param.shape.dim)]

    def weight_specs(self, *shapes: Shape) -> list[Weight]:
        return [Weight(*self.top_shapes())]

    def forward(self) -> np.ndarray:
        return self.weights[0]

    def onnx(self, g: Graph) -> np.ndarray:
        return self.forward()
