"""Finds the sizes of a net's inputs that may change, by trying its shape rules on others."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from caffe_port.layers.base import Shape
from caffe_port.model import Model
from caffe_port.onnx_graph import Dimension
from msped_core.errors import InputError

Sizes = dict[str, Shape]
Axes = list[tuple[str, int]]
_NAMES = {4: ("batch", "channels", "height", "width")}


class OpenSizes(NamedTuple):
    """The `dimensions` of inputs and outputs, with names for open ones, and `other` input sizes."""

    dimensions: dict[str, list[Dimension]]
    other: Sizes


def open_sizes(model: Model) -> OpenSizes:
    """An axis is open if the net accepts another length for it, alone or together with others."""
    declared = model.inputs
    dimensions: dict[str, list[Dimension]] = {name: list(shape) for name, shape in declared.items()}
    other, trials = declared, []
    for axes in _candidates(declared):
        if any(isinstance(dimensions[name][axis], str) for name, axis in axes):
            continue
        # Growth decides: a slightly different image may happen to fit a fully connected layer.
        if not any(_shapes(model, _changed(declared, axes, grow)) for grow in _GROWTH):
            continue
        trials += [_changed(declared, axes, grow) for grow in _GROWTH]
        tried = (_changed(other, axes, change) for change in (*_AWKWARD, *_GROWTH))
        other = next((sizes for sizes in tried if _shapes(model, sizes)), other)
        for name, axis in axes:
            word = _NAMES.get(len(declared[name]), ("batch", *range(1, 32)))[axis]
            dimensions[name][axis] = f"{name}_{word}" if len(declared) > 1 or word == axis else word

    seen = [shapes for sizes in (declared, other, *trials) if (shapes := _shapes(model, sizes))]
    uncertain = model.uncertain_blobs()
    for name in (name for name in model.outputs if name not in declared):
        dimensions[name] = [f"{name}_{axis}" for axis in range(len(model.shapes[name]))]
        for axis in range(len(model.shapes[name]) * (name not in uncertain)):
            lengths = [shapes[name][axis] for shapes in seen]
            if len(set(lengths)) == 1:
                dimensions[name][axis] = lengths[0]
            elif axis == 0:  # The batch of an input keeps its name.
                same = (n for n in declared if declared[n] and [s[n][0] for s in seen] == lengths)
                dimensions[name][0] = dimensions[next(same, name)][0]
    return OpenSizes(dimensions, other)


_GROWTH: list[Callable[[int], int]] = [lambda n: 2 * n, lambda n: 8 * n]
_AWKWARD: list[Callable[[int], int]] = [
    lambda n: n // 2 + 3 if n > 32 else n + 1 + 2 * (n > 4),
    lambda n: n // 2 if n > 32 else 2 * n,
]


def _candidates(declared: Sizes) -> Iterator[Axes]:
    """For each axis: each input alone, those of one rank or one length, and all of them."""
    for axis in range(max(map(len, declared.values()), default=0)):
        having = {
            name: s for name, s in declared.items() if len(s) > axis and (axis, len(s)) != (1, 4)
        }
        groups = [[name] for name in having]
        for trait in (len, lambda shape: shape[axis]):  # noqa: B023
            groups += [[n for n in having if trait(having[n]) == trait(s)] for s in having.values()]
        for group in (*groups, list(having)):
            if group:
                yield [(name, axis) for name in group]


def _changed(sizes: Sizes, axes: Axes, change: Callable[[int], int]) -> Sizes:
    return {
        name: tuple(change(n) if (name, axis) in axes else n for axis, n in enumerate(shape))
        for name, shape in sizes.items()
    }


def _shapes(model: Model, sizes: Sizes) -> Sizes | None:
    try:
        return model.infer_shapes(sizes)
    except InputError:
        return None
