"""A run of layers as steps in which each value is written once.

In Caffe, a layer that works in place overwrites its blob, and with it every blob that shares the
same storage. Here each of those states is a value with a name of its own, so that an engine can
skip, fuse and free steps without changing what anyone sees.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from caffe_port.layers.base import Layer, Shape
from caffe_port.layers.sources import Input
from caffe_port.model import Model

if TYPE_CHECKING:
    from caffe_port.onnx_graph import Graph, Value


class Step(NamedTuple):
    """A layer, with the names of the values that it reads and writes."""

    layer: Layer
    bottoms: list[str]
    tops: list[str]


class Trace(NamedTuple):
    """`steps` start from the blobs in `sources`. `final` names each written blob's last value.

    That name is the blob's own, unless the blob is also a source. `blobs` leads back from every
    value to its blob.
    """

    model: Model
    steps: list[Step]
    sources: list[str]
    final: dict[str, str]
    blobs: dict[str, str]

    def needed_for(self, values: Iterable[str]) -> list[Step]:
        """The steps without which these values cannot be had."""
        needed, kept = set(values), []
        for step in reversed(self.steps):
            if needed.intersection(step.tops):
                needed.update(step.bottoms)
                kept.append(step)
        return kept[::-1]

    def shapes(self, sources: dict[str, Shape]) -> dict[str, Shape]:
        """The shape of each value."""
        shapes = dict(sources)
        for layer, bottoms, tops in self.steps:
            shapes.update(
                zip(tops, layer.top_shapes(*map(shapes.__getitem__, bottoms)), strict=False)
            )
        return shapes


class _SameStorage(Layer):
    """The first bottom's values, as a blob that shares their storage shows them."""

    n_bottoms, n_tops = (0, 0), (0, 0)

    def top_shapes(self, *shapes: Shape) -> list[Shape]:
        return [shapes[1]]

    def forward(self, written: np.ndarray, old: np.ndarray) -> np.ndarray:
        return written.reshape(old.shape)

    def onnx(self, g: Graph, written: Value, old: Value) -> Value:
        return g.Reshape(written, g.Shape(old))


def trace(model: Model, span: slice = slice(None)) -> Trace:
    """The steps of the layers in `span`."""
    chosen = set(model.layers[span])
    sharing: dict[str, list[str]] = {}
    writes: list[Step] = []
    for layer in model.layers:
        if layer in chosen and not isinstance(layer, Input):
            writes.append(Step(layer, layer.bottoms, layer.tops))
            for top in (top for top in layer.tops if top in layer.bottoms):
                spec = type(layer.spec)(name=layer.name, type=layer.type)
                others = (other for other in sharing[top] if other != top)
                writes += [Step(_SameStorage(spec, layer.phase), [top, b], [b]) for b in others]
        for top in (top for top in layer.tops if top not in sharing):
            sharing[top] = sharing[layer.bottoms[0]] if layer.shares_storage else []
            sharing[top].append(top)

    last_write = {top: index for index, step in enumerate(writes) for top in step.tops}
    sources: dict[str, str] = {}
    current: dict[str, str] = {}
    steps, blobs = [], {}
    for index, (layer, bottoms, tops) in enumerate(writes):
        read = [current.get(bottom) or sources.setdefault(bottom, bottom) for bottom in bottoms]
        for top in tops:
            is_own = index == last_write[top] and top not in sources
            current[top] = top if is_own else f"{top}@{index}"
            while not is_own and current[top] in sharing:  # A blob may have that very name.
                current[top] += "@"
            blobs[current[top]] = top
        steps.append(Step(layer, read, [current[top] for top in tops]))
    return Trace(model, steps, list(sources), current, blobs | sources)
