"""``msped convert``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msped import net_options as net
from msped import options, output
from msped_core.errors import InputError, check_choice


def convert(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="[PROTOTXT] WEIGHTS",
            help="The weights may also be timm/vgg16.tv_in1k, or its model.safetensors.",
        ),
    ],
    target: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="An .onnx, .caffemodel, .h5 or .npz."),
    ],
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    partial: net.Partial = False,
    as_json: options.Json = False,
) -> None:
    """Convert a Caffe model to ONNX and check it, or move its weights to another format."""
    from caffe_port.weight_files import SUFFIXES

    suffix = target.suffix.lower()
    check_choice("kind of output", suffix, [".onnx", *SUFFIXES])
    if len(files) > 2:
        raise InputError("Give the weights, perhaps after their prototxt, and nothing more.")
    if suffix == ".onnx":
        if len(files) == 1:
            raise InputError("ONNX needs the prototxt too: msped convert PROTOTXT WEIGHTS -o FILE.")
        record, lines = _to_onnx(files[0], files[1], target, net.cut(outputs, shapes), partial)
    elif outputs or shapes:
        raise InputError("--outputs and --shape are for ONNX only.")
    else:
        record, lines = _weights(files, target, partial)
    if as_json:
        output.print_json({"output": str(target), **record})
    else:
        print(f"Wrote {target}", *lines, sep="\n  ")


def _to_onnx(
    prototxt: str, weights: str, target: Path, cut: dict[str, Any], partial: bool
) -> tuple[dict[str, Any], list[str]]:
    from caffe_port.summary import shape_text
    from msped_core.files import write_atomically
    from weights_converter.export import export

    model, checked = export(net.find_prototxt(prototxt), weights, partial=partial, **cut)
    write_atomically(target, model.SerializeToString())
    record: dict[str, Any] = {"checked": checked}
    lines = []
    for side, values in (("inputs", model.graph.input), ("outputs", model.graph.output)):
        record[side] = {
            value.name: [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim]
            for value in values
        }
        lines += [
            f"{side[:-1]} {name}: {', '.join(map(str, d))}" for name, d in record[side].items()
        ]
    for sizes in checked:
        at = ", ".join(f"{name} {shape_text(shape)}" for name, shape in sizes.items())
        lines.append(f"every blob matches the NumPy layers at {at}")
    return record, lines


def _weights(files: list[str], target: Path, partial: bool) -> tuple[dict[str, Any], list[str]]:
    from caffe_port import write_weights
    from weights_converter import convert_weights, import_vgg16
    from weights_converter.vgg import TIMM_VGG16

    *prototxt, source = files
    if source == TIMM_VGG16 or source.lower().endswith(".safetensors"):
        write_weights(weights := import_vgg16(source), target)
    else:
        definition = net.find_prototxt(prototxt[0]) if prototxt else None
        weights = convert_weights(source, target, definition, partial)
    count = sum(array.size for arrays in weights.values() for array in arrays)
    record = {"layers": list(weights), "parameters": count}
    return record, [f"{count:,} parameters in {len(weights):,} layers"]
