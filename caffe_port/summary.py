"""What each layer of a net holds, costs and sees (thesis Tables 6.1, 6.3 and 6.4)."""

import math
from typing import NamedTuple

from caffe_port.layers.base import Layer, Shape
from caffe_port.layers.sources import Input
from caffe_port.model import Model
from caffe_port.parameters import Parameter, Parameters


class Field(NamedTuple):
    """The input pixels that one pixel of a blob depends on, and the step to its neighbour's."""

    size: Shape
    stride: Shape


class LayerSummary(NamedTuple):
    """`parameters` has the size of each blob of weights, and 0 for one that an earlier layer owns.

    `flops` counts a product with a weight and its sum as two. `field` is None where a pixel depends
    on the whole image, or the blob is no image.
    """

    name: str
    type: str
    shapes: dict[str, Shape]
    parameters: list[int]
    flops: int
    field: Field | None


def summarise(model: Model) -> list[LayerSummary]:
    """One row for each layer, at the declared size. It needs no weights."""
    stored = Parameters(model).of
    counted: set[Parameter] = set()
    shapes = dict(model.inputs)
    fields: dict[str, Field | None] = {}
    rows = []
    for layer in model.layers:
        bottoms = [shapes[name] for name in layer.bottoms]
        if isinstance(layer, Input):
            field = None
            for top in layer.tops:
                ones = (1,) * (len(shapes[top]) - 2)
                fields[top] = Field(ones, ones) if ones else None
        else:
            shapes.update(zip(layer.tops, layer.top_shapes(*bottoms), strict=False))
            field = _field(layer, [fields[name] for name in layer.bottoms])
            fields.update(dict.fromkeys(layer.tops, field))
        own = stored.get(layer, [])
        sizes = [math.prod(each.spec.shape) * (each not in counted) for each in own]
        counted.update(own)
        tops = {top: shapes[top] for top in layer.tops}
        flops = 2 * layer.multiply_adds(*bottoms)
        rows.append(LayerSummary(layer.name, layer.type, tops, sizes, flops, field))
    return rows


def _field(layer: Layer, below: list[Field | None]) -> Field | None:
    known = [field for field in below if field]
    if not layer.local or not known or len(known) < len(below):
        return None
    size, stride = (tuple(map(max, zip(*each, strict=False))) for each in zip(*known, strict=True))
    if layer.window is None:
        return Field(size, stride)
    axes = list(zip(size, stride, layer.window.extent, layer.window.stride, strict=False))
    return Field(
        tuple(seen + (extent - 1) * step for seen, step, extent, _ in axes),
        tuple(step * own for _, step, _, own in axes),
    )


def shape_text(shape: Shape) -> str:
    """Such as ``1x3x224x224``."""
    return "x".join(map(str, shape)) or "scalar"
