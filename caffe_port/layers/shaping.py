"""Layers that move values without changing them."""

from __future__ import annotations

import logging
import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from caffe_port import buffers
from caffe_port.layers.base import MANY, Layer, Shape, axis_of, indices, register_layer, require

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value

_ROUNDING = 8  # A Crop that cuts off no more than this only evens out the sizes of two maps.


def _with_axis(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


@register_layer()
class Split(Layer):
    n_tops = (1, MANY)
    shares_storage = local = True

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return [shapes[0]] * len(self.tops)

    def forward(self, x: Any) -> list[Any]:
        return [x] * len(self.tops)

    def onnx(self, g: Graph, x: Value) -> list[Value]:
        return self.forward(x)


@register_layer()
class Silence(Layer):
    """Keeps its bottoms from being outputs."""

    n_bottoms, n_tops = (1, MANY), (0, 0)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return []

    def forward(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        return []


@register_layer()
class Reshape(Layer):
    """Replaces `num_axes` axes from `axis`. A 0 copies the bottom's size, and -1 takes the rest."""

    block = "reshape_param"
    shares_storage = True

    def replacement(self, rank: int) -> tuple[int, int, list[int]]:
        """The first axis that is replaced, the one after the last, and the new sizes."""
        start = self.param.axis + (rank + 1) * (self.param.axis < 0)
        end = rank if self.param.num_axes == -1 else start + self.param.num_axes
        return start, end, list(self.param.shape.dim)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        shape = shapes[0]
        start, end, sizes = self.replacement(len(shape))
        require(0 <= start <= end <= len(shape), f"its axes do not exist in its bottom {shape}")
        require(0 not in sizes[len(shape) - start :], "a 0 copies an axis that does not exist")
        require(min(sizes, default=0) >= -1 and sizes.count(-1) <= 1, "only one size may be -1")
        top = [*shape[:start], *(n or shape[start + i] for i, n in enumerate(sizes)), *shape[end:]]
        if -1 in top:
            top[top.index(-1)] = math.prod(shape) // max(-math.prod(top), 1)
        require(math.prod(top) == math.prod(shape), f"{shape} cannot take the shape {sizes}")
        return [tuple(top)]

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(self.top_shapes(x.shape)[0])

    def onnx(self, g: Graph, x: Value) -> Value:
        start, end, sizes = self.replacement(x.ndim)
        after = [g.size(x, end, x.ndim)] if end < x.ndim else []
        return g.reshape(x, *[0] * start, *sizes, *after)


@register_layer()
class Flatten(Reshape):
    block = "flatten_param"

    def replacement(self, rank: int) -> tuple[int, int, list[int]]:
        return axis_of(self.param.axis, rank), axis_of(self.param.end_axis, rank) + 1, [-1]

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        start, end, _ = self.replacement(len(shapes[0]))
        require(start < end, "end_axis comes before axis")
        return [(*shapes[0][:start], math.prod(shapes[0][start:end]), *shapes[0][end:])]


@register_layer()
class Permute(Layer):
    """Axes that `order` leaves out follow in their own order."""

    block = "permute_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        axes = list(range(len(shapes[0])))
        self.order = [*self.param.order, *(axis for axis in axes if axis not in self.param.order)]
        require(sorted(self.order) == axes, f"order does not fit its bottom {shapes[0]}")
        self.shares_storage = self.order == axes
        return [tuple(shapes[0][axis] for axis in self.order)]

    def forward(self, x: np.ndarray) -> np.ndarray:
        return x.transpose(self.order)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Transpose(x, perm=self.order)


@register_layer()
class Concat(Layer):
    block = "concat_param"
    n_bottoms = (1, MANY)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        given = self.param.concat_dim if self.param.HasField("concat_dim") else self.param.axis
        axis = self.axis = axis_of(given, len(shapes[0]))
        others = {(len(shape), _with_axis(shape, axis, 0)) for shape in shapes}
        require(len(others) == 1, f"its bottoms differ outside axis {axis}: {shapes}")
        self.shares_storage, self.local = len(shapes) == 1, axis <= 1
        return [_with_axis(shapes[0], axis, sum(shape[axis] for shape in shapes))]

    def forward(self, *bottoms: np.ndarray) -> np.ndarray:
        (shape,) = self.top_shapes(*(x.shape for x in bottoms))
        return np.concatenate(bottoms, self.axis, out=buffers.like(bottoms[0], shape))

    def onnx(self, g: Graph, *bottoms: Value) -> Value:
        return g.Concat(*bottoms, axis=self.axis)


@register_layer()
class Slice(Layer):
    block = "slice_param"
    n_tops = (1, MANY)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        given = self.param.slice_dim if self.param.HasField("slice_dim") else self.param.axis
        self.axis, count = axis_of(given, len(shapes[0])), len(self.tops)
        length, points = shapes[0][self.axis], list(self.param.slice_point)
        if not points:
            require(length % count == 0, f"{count} tops do not divide an axis of {length}")
            points = [length // count * index for index in range(1, count)]
        sizes = [end - start for start, end in pairwise([0, *points, length])]
        require(len(sizes) == count and min(sizes) > 0, "slice_point does not fit its tops")
        self.shares_storage, self.local = count == 1, self.axis <= 1
        return [_with_axis(shapes[0], self.axis, size) for size in sizes]

    def forward(self, x: np.ndarray) -> list[np.ndarray]:
        return np.split(x, list(self.param.slice_point) or len(self.tops), self.axis)

    def onnx(self, g: Graph, x: Value) -> list[Value]:
        if not self.param.slice_point:
            return g.Split(x, axis=self.axis, num_outputs=len(self.tops), outputs=len(self.tops))
        bounds = pairwise([0, *self.param.slice_point, MANY])
        return [g.slice(x, start, end, self.axis) for start, end in bounds]


@register_layer()
class Crop(Layer):
    """Cuts the first bottom to the second one's size, from `axis` on. It does not centre."""

    block = "crop_param"
    n_bottoms = (2, 2)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        whole, like = shapes
        require(len(whole) == len(like), f"its bottoms differ in their number of axes: {shapes}")
        self.axis, given = axis_of(self.param.axis, len(whole)), list(self.param.offset) or [0]
        count = len(whole) - self.axis
        self.offsets = given * count if len(given) == 1 else given
        require(len(self.offsets) == count, "it needs one offset, or one for each cropped axis")
        fits = (np.add(like[self.axis :], self.offsets) <= whole[self.axis :]).all()
        require(fits, f"{like} at offset {self.offsets} does not fit into {whole}")
        return [whole[: self.axis] + like[self.axis :]]

    def forward(self, x: np.ndarray, like: np.ndarray) -> np.ndarray:
        spans = zip(self.offsets, like.shape[self.axis :], strict=True)
        return x[(slice(None),) * self.axis + tuple(slice(start, start + n) for start, n in spans)]

    def onnx(self, g: Graph, x: Value, like: Value) -> Value:
        ends = g.size(like, self.axis, x.ndim) + self.offsets
        return g.Slice(x, self.offsets, ends, list(range(self.axis, x.ndim)))


def warn_of_missing_offsets(layers: list[Layer], shapes: dict[str, Shape], source: str) -> None:
    """The forks of HED and the first FCNs have a Crop without settings, which finds its offset."""
    names = [
        layer.name
        for layer in layers
        if type(layer) is Crop and not layer.spec.HasField(layer.block)
        if shapes[layer.bottoms[0]][-1] - shapes[layer.tops[0]][-1] > _ROUNDING
    ]
    if names:
        logging.getLogger("msped").warning(
            f"{source}: the Crop layers ({', '.join(dict.fromkeys(names))}) have no crop_param, "
            "so they keep the top left corner, as in BVLC Caffe. That shifts the result of a net "
            "such as HED. Give each its crop_param { offset: N }, or in place of "
            "cv2.dnn_registerLayer pass layers={'Crop': CLASS} to readNetFromCaffe."
        )


@register_layer()
class Tile(Layer):
    block = "tile_param"

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(self.param.tiles > 0, "tiles must be positive")
        axis = axis_of(self.param.axis, len(shapes[0]))
        self.repeats = list(_with_axis((1,) * len(shapes[0]), axis, self.param.tiles))
        return [_with_axis(shapes[0], axis, shapes[0][axis] * self.param.tiles)]

    def forward(self, x: np.ndarray) -> np.ndarray:
        return np.tile(x, self.repeats)

    def onnx(self, g: Graph, x: Value) -> Value:
        return g.Tile(x, self.repeats)


@register_layer()
class BatchReindex(Layer):
    """The items of the first bottom that the second one names."""

    n_bottoms = (2, 2)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        require(shapes[0] and len(shapes[1]) == 1, "its second bottom must be a list of indices")
        return [shapes[1] + shapes[0][1:]]

    def forward(self, x: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return x[indices(chosen, len(x), "indices")]

    def onnx(self, g: Graph, x: Value, chosen: Value) -> Value:
        return g.Gather(x, g.to_int(chosen))

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        return random.integers(shapes[0][0], size=shapes[1]) if index == 1 else None


@register_layer()
class Filter(Layer):
    """The items for which the last bottom is not zero."""

    n_bottoms, n_tops = (2, MANY), (1, MANY)
    data_dependent = True

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        *blobs, selector = shapes
        fits = all(shape[:1] == selector[:1] == (math.prod(selector),) for shape in blobs)
        require(fits and len(blobs) == len(self.tops), "it needs one selector value for each item")
        return blobs

    def forward(self, *bottoms: np.ndarray) -> list[np.ndarray]:
        return [x[bottoms[-1].ravel() != 0] for x in bottoms[:-1]]

    def onnx(self, g: Graph, *bottoms: Value) -> list[Value]:
        chosen = g.Not(g.Equal(g.reshape(bottoms[-1], -1), 0.0))
        return [g.Compress(x, chosen, axis=0) for x in bottoms[:-1]]

    def example(self, index: int, shapes: list[Shape], random: np.random.Generator) -> Any:
        if index < len(shapes) - 1:
            return None
        return (np.arange(shapes[index][0]) % 3 != 1).reshape(shapes[index])
