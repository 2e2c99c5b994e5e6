"""``msped net``: summary, run, diff, time and draw."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msped import net_options as net
from msped import options, output
from msped_core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Look into, run, compare and time Caffe nets.")
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="[INPUT=]FILE",
        help="An image, an .npy array, or an .npz with one for each input. May be repeated.",
    ),
]


@app.command()
def summary(
    prototxt: net.Prototxt,
    weights: net.Weights = None,
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    train: net.Train = False,
    partial: net.Partial = False,
    as_json: options.Json = False,
) -> None:
    """Show each layer's shapes, parameters, FLOPs and receptive field."""
    from caffe_port.summary import shape_text, summarise

    rows = summarise(_open(prototxt, weights, outputs, shapes, train, partial=partial).model)
    parameters, flops = sum(sum(row.parameters) for row in rows), sum(row.flops for row in rows)
    if as_json:
        layers = [row._asdict() | {"field": row.field and row.field._asdict()} for row in rows]
        output.print_json({"layers": layers, "parameters": parameters, "flops": flops})
        return
    cells = [
        [
            row.name,
            row.type,
            ", ".join(map(shape_text, row.shapes.values())),
            *(f"{count:,}" if count else "" for count in (sum(row.parameters), row.flops)),
            *(map(shape_text, row.field) if row.field else ("", "")),
        ]
        for row in rows
    ]
    total = ["Total", "", "", f"{parameters:,}", f"{flops:,}"]
    headings = ["Layer", "Type", "Shape", ">Parameters", ">FLOPs", ">Field", ">Stride"]
    output.print_table(headings, [cells, [total]])


@app.command()
def run(
    prototxt: net.Prototxt,
    weights: net.Weights = None,
    inputs: Inputs = None,
    blobs: Annotated[
        list[str] | None,
        typer.Option("--blob", metavar="NAME", help="A blob to give.", show_default="the outputs"),
    ] = None,
    target: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the blobs as .npz.")
    ] = None,
    color: Annotated[str, typer.Option(metavar="ORDER", help="bgr or rgb.")] = "bgr",
    axes: Annotated[
        str, typer.Option(metavar="ORDER", help="hw, or wh for a net that wants them transposed.")
    ] = "hw",
    mean: Annotated[
        str | None,
        typer.Option(metavar="VALUES", help="Such as 104,117,123, or a .binaryproto or .npy file."),
    ] = None,
    scale: Annotated[float, typer.Option(help="Multiplies pixels in 0..255, after the mean.")] = 1,
    keep_size: Annotated[
        bool, typer.Option("--keep-size", help="Do not resize images to the declared size.")
    ] = False,
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    partial: net.Partial = False,
    backend: net.Backend = "auto",
    device: net.Device = None,
    as_json: options.Json = False,
) -> None:
    """Run a net on images or arrays."""
    from caffe_port.feeding import ImageSettings, read_inputs, read_mean
    from caffe_port.summary import shape_text
    from msped_core.files import write_arrays

    if target and target.suffix.lower() != ".npz":
        raise InputError(f"{target}: blobs are saved as .npz.")
    settings = ImageSettings(color, axes, read_mean(mean) if mean else None, scale, keep_size)
    opened = _open(
        prototxt, weights, outputs, shapes, partial=partial, backend=backend, device=device
    )
    opened.set_inputs(read_inputs(opened.model, inputs or [], settings))
    results = opened.forward(blobs)
    results = {name: results[name] for name in blobs or results}
    described = {name: _describe(array) for name, array in results.items()}
    if as_json:
        output.print_json({"backend": opened.backend, "blobs": described})
    else:
        rows = [
            [
                name,
                shape_text(each.pop("shape")),
                *("-" if n is None else f"{n:.7g}" for n in each.values()),
            ]
            for name, each in described.items()
        ]
        output.print_table(["Blob", "Shape", ">Min", ">Mean", ">Max", ">Argmax"], [rows])
    if target:
        write_arrays(target, results)
        output.notice(f"Wrote {target}")


@app.command()
def diff(
    prototxt: net.Prototxt,
    weights: net.Weights = None,
    other: Annotated[
        Path | None,
        typer.Argument(help="Other weights.", show_default="the same ones on the other backend"),
    ] = None,
    inputs: Inputs = None,
    tolerance: Annotated[float, typer.Option(help="As a share of a blob's largest value.")] = 1e-4,
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    partial: net.Partial = False,
    device: net.Device = None,
    as_json: options.Json = False,
) -> None:
    """Compare both backends, or two weight files, blob by blob. Exits 1 if they differ."""
    import caffe_port
    from weights_converter.comparison import compare_nets, compare_weights

    first = _open(prototxt, weights, outputs, shapes, partial=partial, backend="numpy")
    side = {"backend": "numpy"} if other else {"backend": "onnx", "device": device}
    second = _open(prototxt, other or weights, outputs, shapes, partial=partial, **side)
    if weights is None or partial:  # Both get the same random fillers.
        for each in (first, second):
            caffe_port.set_random_seed(0)
            each.forward(end=each.layers[0].name)
    sections = [compare_weights(first, second)] if other else []
    sections.append(compare_nets(first, second, _inputs_or_noise(first, inputs)))
    differing = [row.name for rows in sections for row in rows if not row.within(tolerance)]
    if as_json:
        rows = [row.summary() for rows in sections for row in rows]
        output.print_json({"blobs": rows, "differing": differing})
    else:
        cells = [
            [
                [r.name, f"{r.error:.2e}", f"{r.scale:.2e}", "differs" * (r.name in differing)]
                for r in rows
            ]
            for rows in sections
        ]
        output.print_table(["Blob", ">Largest error", ">Largest value", " "], cells)
        print(f"The first to differ is {differing[0]}." if differing else "All blobs agree.")
    raise typer.Exit(1 if differing else 0)


@app.command("time")
def time_(
    prototxt: net.Prototxt,
    weights: net.Weights = None,
    inputs: Inputs = None,
    repeats: Annotated[int, typer.Option(min=1, help="The passes to take the median of.")] = 5,
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    partial: net.Partial = False,
    device: net.Device = None,
    as_json: options.Json = False,
) -> None:
    """Time each layer in NumPy, and the whole net on both backends."""
    from caffe_port.timing import time_layers, time_net

    totals = {}
    for backend, where in (("onnx", device), ("numpy", None)):
        opened = _open(
            prototxt, weights, outputs, shapes, partial=partial, backend=backend, device=where
        )
        arrays = _inputs_or_noise(opened, inputs)
        totals[backend] = time_net(opened, arrays, repeats)
    layers = time_layers(opened, arrays, repeats)
    if as_json:
        rows = [{"layers": names, "seconds": seconds} for names, seconds in layers.items()]
        output.print_json({"numpy_layers": rows, "seconds": totals})
        return
    whole = sum(layers.values())
    cells = [
        [" + ".join(names), f"{1000 * t:.3f}", f"{t / whole:.1%}"] for names, t in layers.items()
    ]
    sums = [[f"Whole net, {backend}", f"{1000 * t:.3f}"] for backend, t in totals.items()]
    output.print_table(["Layer, numpy", ">ms", ">Share"], [cells, sums])


@app.command()
def draw(
    prototxt: net.Prototxt,
    weights: net.Weights = None,
    target: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg, .pdf or .dot.")
    ] = Path("net.png"),
    outputs: net.Outputs = None,
    shapes: net.Shapes = None,
    train: net.Train = False,
) -> None:
    """Draw a net, with each layer's type and shape."""
    from caffe_port import drawing

    drawing.draw(_open(prototxt, weights, outputs, shapes, train).model, target)
    output.notice(f"Wrote {target}")


def _open(
    prototxt: str,
    weights: Path | None,
    outputs: str | None,
    shapes: list[str] | None,
    train: bool = False,
    **settings: Any,
) -> Any:
    import caffe_port

    settings |= net.cut(outputs, shapes) | {"phase": caffe_port.TRAIN if train else caffe_port.TEST}
    return caffe_port.Net(net.find_prototxt(prototxt), weights=weights, **settings)


def _describe(array: Any) -> dict[str, Any]:
    """The shape, and figures that are None unless all values are finite. Argmax is a flat index."""
    import numpy as np

    is_finite = array.size and np.isfinite(array).all()
    figures: dict[str, Any] = {"min": np.min, "mean": np.mean, "max": np.max, "argmax": np.argmax}
    values = array.astype(np.float64)
    return {"shape": array.shape} | {
        k: f(values).item() if is_finite else None for k, f in figures.items()
    }


def _inputs_or_noise(opened: Any, sources: list[str] | None) -> dict[str, Any]:
    from caffe_port.feeding import ImageSettings, example_inputs, read_inputs

    if sources:
        return read_inputs(opened.model, sources, ImageSettings())
    return example_inputs(opened.model, opened.model.inputs)
