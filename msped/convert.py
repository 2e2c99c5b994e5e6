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
            metavar="[PROTOTXT] WEIGHTS | MODEL",
            help="The weights may also be timm/vgg16.tv_in1k, or its model.safetensors. "
            "A model is a trained detector, such as the folder of a run.",
        ),
    ],
    target: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="An .onnx, .caffemodel, .h5, .npz or .mat."
        ),
    ],
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    partial: net.Partial = False,
    detector: Annotated[
        bool, typer.Option("--detector", help="The net is an RPN: export it from images to boxes.")
    ] = False,
    forest: net.Forest = None,
    changes: net.Changes = None,
    as_json: options.Json = False,
) -> None:
    """Convert a Caffe net or a whole detector to ONNX, or weights and models to other formats."""
    from caffe_port.weight_files import SUFFIXES

    suffix = target.suffix.lower()
    check_choice("kind of output", suffix, [".onnx", ".mat", *SUFFIXES])
    if len(files) > 2:
        raise InputError("Give the weights, perhaps after their prototxt, and nothing more.")
    if detector or forest or changes or suffix == ".mat" or Path(files[0]).is_dir():
        if outputs or shapes or partial:
            raise InputError("--outputs, --shape and --partial are for nets, not for detectors.")
        record, lines = _detector(files, target, forest, options.settings(changes))
    elif suffix == ".onnx":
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
    from weights_converter.export import export

    model, checked = export(net.find_prototxt(prototxt), weights, partial=partial, **cut)
    record, lines = _write_onnx(model, target)
    for sizes in checked:
        at = ", ".join(f"{name} {shape_text(shape)}" for name, shape in sizes.items())
        lines.append(f"every blob matches the NumPy layers at {at}")
    return {"checked": checked} | record, lines


def _detector(
    files: list[str], target: Path, forest: Path | None, changes: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    import piotr_port
    from msped_eval.models import load_detector

    weights = files[1] if len(files) == 2 else None
    detector = load_detector(files[0], changes=changes, weights=weights, forest=forest)
    if isinstance(detector, piotr_port.Detector):
        piotr_port.save_detector(detector, target)
        return {"trees": detector.forest.n_trees}, [f"{detector.forest.n_trees:,} trees"]
    if target.suffix.lower() != ".onnx":
        raise InputError(f"{files[0]} is a deep detector, which converts to .onnx only.")
    from fusion_rpn.onnx_export import to_onnx

    record, lines = _write_onnx(to_onnx(detector), target)
    return record, [*lines, "ONNX Runtime finds the detector's boxes in made-up images"]


def _write_onnx(model: Any, target: Path) -> tuple[dict[str, Any], list[str]]:
    """Write the model, and describe its inputs and outputs."""
    from msped_core.files import write_atomically

    write_atomically(target, model.SerializeToString())
    record, lines = {}, []
    for side, values in (("inputs", model.graph.input), ("outputs", model.graph.output)):
        record[side] = {
            value.name: [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim]
            for value in values
        }
        lines += [
            f"{side[:-1]} {name}: {', '.join(map(str, d))}" for name, d in record[side].items()
        ]
    return record, lines


def _weights(files: list[str], target: Path, partial: bool) -> tuple[dict[str, Any], list[str]]:
    from caffe_port import write_weights
    from weights_converter import convert_weights, import_vgg16
    from weights_converter.vgg import is_from_timm

    *prototxt, source = files
    if is_from_timm(source):
        write_weights(weights := import_vgg16(source), target)
    else:
        definition = net.find_prototxt(prototxt[0]) if prototxt else None
        weights = convert_weights(source, target, definition, partial)
    count = sum(array.size for arrays in weights.values() for array in arrays)
    record = {"layers": list(weights), "parameters": count}
    return record, [f"{count:,} parameters in {len(weights):,} layers"]
