"""From Caffe to ONNX. onnx itself is slow to import, so only an export does that."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from caffe_port import buffers
from caffe_port.caffemodel import MAX_BYTES
from caffe_port.layers.base import Shape
from caffe_port.model import Model
from caffe_port.numpy_engine import Values
from caffe_port.parameters import Parameters
from caffe_port.proto.schema import Message
from caffe_port.trace import Step, trace
from caffe_port.weight_files import read_weights
from msped_core.errors import InputError
from msped_core.files import StrPath

if TYPE_CHECKING:
    import onnx


class Exported(NamedTuple):
    """An ONNX `model`, and the input sizes at which it was `checked`."""

    model: onnx.ModelProto
    checked: list[dict[str, Shape]]


def to_onnx(
    prototxt: StrPath | bytes | Message,
    weights: StrPath | None = None,
    *,
    outputs: Sequence[str] | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    partial: bool = False,
) -> onnx.ModelProto:
    """The net's TEST phase in standard ONNX operators, with Caffe's blob names.

    Batch and image size stay open wherever the net allows it. The result has been checked against
    the NumPy layers, at the declared size and at one other; a mismatch raises `CheckFailedError`.
    Without `weights`, the fillers give them. The other arguments are those of `caffe_port.Net`.
    """
    return export(prototxt, weights, outputs, input_shapes, partial).model


def export(
    prototxt: StrPath | bytes | Message,
    weights: StrPath | None,
    outputs: Sequence[str] | None,
    input_shapes: Mapping[str, Sequence[int]] | None,
    partial: bool,
) -> Exported:
    """`to_onnx`, with a record of the check."""
    from caffe_port.onnx_graph import embed

    model = Model(prototxt, outputs=outputs, input_shapes=input_shapes)
    light, constants, sizes = _build_and_verify(model, weights, partial)
    for layer in model.layers:  # So that `embed` holds the last reference to each array.
        layer.weights = []
    buffers.give_back()
    return Exported(embed(light, constants), sizes)


def _build_and_verify(
    model: Model, weights: StrPath | None, partial: bool
) -> tuple[onnx.ModelProto, Values, list[dict[str, Shape]]]:
    from caffe_port.onnx_engine import build_graph
    from weights_converter.axes import open_sizes
    from weights_converter.verification import verify

    run = trace(model)
    results = {run.final.get(name, name): name for name in model.outputs}
    steps = run.needed_for(results)
    _refuse_obstacles(model, steps)
    parameters = Parameters(model)
    if weights is not None:
        parameters.load(read_weights(weights), os.fspath(weights), partial)
    parameters.install()

    input_axes, output_axes, other = open_sizes(model)
    graph = build_graph(model, steps, run.shapes(model.inputs))
    # An input that nothing touches is an output too, and then is declared in the same way.
    outputs = {value: input_axes.get(value, output_axes[blob]) for value, blob in results.items()}
    light, constants = graph.model(model.name, dict(input_axes), dict(outputs))
    if light.ByteSize() + sum(array.nbytes + 1024 for array in constants.values()) > MAX_BYTES:
        raise InputError(f"{model.source} has more weights than the 2 GiB of one ONNX file.")
    sizes = [model.inputs] if other == model.inputs else [model.inputs, other]
    verify(run, steps, (light, constants), sizes)
    return light, constants, sizes


def _refuse_obstacles(model: Model, steps: list[Step]) -> None:
    if not model.outputs:
        raise InputError(f"{model.source} has no outputs. Choose blobs with --outputs.")
    if blocked := [step.layer for step in steps if step.layer.onnx_obstacle]:
        listed = "".join(f"\n  {each.name} ({each.type}): {each.onnx_obstacle}" for each in blocked)
        raise InputError(
            f"{model.source} has layers that cannot be exported:{listed}\n"
            "Cut the net at a blob before them, with --outputs (in Python, `outputs`)."
        )
