"""Finds the sizes of a net's inputs that may change, by trying its shape rules on others."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from caffe_port.layers.base import Shape
from caffe_port.model import Model
from caffe_port.onnx_graph import Dimension
from msped_core.errors import InputError

Sizes = dict[str, Shape]
_IMAGE_AXES = "batch", "channels", "height", "width"


class OpenSizes(NamedTuple):
    """The axes of `inputs` and `outputs`, with names for open ones, and `other` input sizes."""

    inputs: dict[str, list[Dimension]]
    outputs: dict[str, list[Dimension]]
    other: Sizes


def open_sizes(model: Model) -> OpenSizes:
    """An axis is open if the net accepts another length for it, alone or together with others."""
    declared = model.inputs
    dimensions: dict[str, list[Dimension]] = {name: list(shape) for name, shape in declared.items()}
    other, seen = declared, [model.shapes]
    for axis, names in _candidates(declared):
        if any(isinstance(dimensions[name][axis], str) for name in names):
            continue
        # Growth decides: a slightly different image may happen to fit a fully connected layer.
        if not (grown := list(_accepted(model, declared, axis, names, _larger))):
            continue
        seen += [shapes for _, shapes in grown]
        other, shapes = next(_accepted(model, other, axis, names, _awkward), (other, seen[0]))
        seen.append(shapes)
        for name in names:
            dimensions[name][axis] = _axis_name(declared, name, axis)

    uncertain = model.uncertain_blobs()
    outputs: dict[str, list[Dimension]] = {
        name: [f"{name}_{axis}" for axis in range(len(model.shapes[name]))]
        if name in uncertain
        else list(_output_axes(name, seen, dimensions))
        for name in model.outputs
    }
    return OpenSizes(dimensions, outputs, other)


def _larger(length: int, axis: int) -> list[int]:
    """The last is large enough to show in the outputs even if the net declares 1 x 1 pixels."""
    return [2 * length, max(8, 512 // length) * length]


def _awkward(length: int, axis: int) -> list[int]:
    """Lengths for the second check. Those that tell most and cost least come first."""
    if length > 32:
        return [length // 2 + 3, length // 2, *_larger(length, axis)]
    if length > 4:
        return [length + 3, *_larger(length, axis)]
    return [45 if axis > 1 else length + 1, *_larger(length, axis)]


def _candidates(declared: Sizes) -> Iterator[tuple[int, tuple[str, ...]]]:
    """For each axis: each input alone, those of one rank or one length, and all of them."""
    for axis in range(max(map(len, declared.values()), default=0)):
        having = {
            name: shape
            for name, shape in declared.items()
            if len(shape) > axis and (axis, len(shape)) != (1, 4)  # An image's channels are fixed.
        }
        groups: dict[tuple[str, object], list[str]] = {}
        for trait in ("name", "rank", "length", "all"):
            for name, shape in having.items():
                value = {"name": name, "rank": len(shape), "length": shape[axis]}.get(trait)
                groups.setdefault((trait, value), []).append(name)
        for names in dict.fromkeys(map(tuple, groups.values())):
            yield axis, names


def _accepted(
    model: Model,
    sizes: Sizes,
    axis: int,
    names: tuple[str, ...],
    lengths: Callable[[int, int], list[int]],
) -> Iterator[tuple[Sizes, Sizes]]:
    """The inputs' sizes and all blobs' shapes, for each of the `lengths` that the net takes."""
    for tried in zip(*(lengths(sizes[name][axis], axis) for name in names), strict=False):
        changed = sizes | {
            name: (*sizes[name][:axis], length, *sizes[name][axis + 1 :])
            for name, length in zip(names, tried, strict=True)
        }
        try:
            yield changed, model.infer_shapes(changed)
        except InputError:
            continue


def _axis_name(declared: Sizes, name: str, axis: int) -> str:
    if axis and len(declared[name]) != 4:
        return f"{name}_{axis}"
    return f"{name}_{_IMAGE_AXES[axis]}" if len(declared) > 1 else _IMAGE_AXES[axis]


def _output_axes(
    output: str, seen: list[Sizes], inputs: dict[str, list[Dimension]]
) -> Iterator[Dimension]:
    """An axis is fixed if it never changed. The batch of an input keeps its name."""
    batches = {tuple(each[name][0] for each in seen): d[0] for name, d in inputs.items() if d}
    for axis, lengths in enumerate(zip(*(each[output] for each in seen), strict=True)):
        if len(set(lengths)) == 1:
            yield lengths[0]
        else:
            yield batches[lengths] if axis == 0 and lengths in batches else f"{output}_{axis}"
