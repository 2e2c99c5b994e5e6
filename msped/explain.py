"""``msped explain``: pictures of what goes on inside a trained RPN."""

from pathlib import Path
from typing import Annotated, Any

import typer

from msped import dataset_options, net_options, options, output
from msped_core.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Draw what goes on inside a trained RPN.")
Model = Annotated[str, typer.Argument(help="The folder of a run, or a prototxt with --weights.")]
Weights = Annotated[Path | None, typer.Option(metavar="FILE", help="The prototxt's caffemodel.")]
Picture = Annotated[
    Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf.")
]
_VISIBLE = typer.Option(metavar="FILE", help="A colour image.")
Thermal = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The thermal image that goes with it.")
]


@app.command()
def fusion(
    model: Model,
    target: Picture,
    visible: Annotated[Path | None, _VISIBLE] = None,
    thermal: Thermal = None,
    thermal_range: dataset_options.ThermalRange = None,
    resize_thermal: dataset_options.ResizeThermal = False,
    weights: Weights = None,
    changes: net_options.Changes = None,
    as_json: options.Json = False,
) -> None:
    """Show how the NiN layer weighs colour against thermal, and with images also where."""
    from fusion_rpn import explaining

    if thermal and not visible:
        raise InputError("--thermal needs --visible as well.")
    detector = _open(model, weights, changes, target)
    images = _read_pair(model, visible, thermal, thermal_range, resize_thermal) if visible else None
    found = explaining.fusion(detector, images)
    shares = found.colour_share
    lines = [f"{found.layer}: colour has {v:.1%} of the {name}" for name, v in shares.items()]
    record = {"layer": found.layer, "colour_share": shares}
    _finish(explaining.fusion_figure(found, images), target, record if as_json else lines)


@app.command()
def layer(
    model: Model,
    blob: Annotated[str, typer.Argument(help="Such as conv3_3_ir. `msped net summary` lists all.")],
    target: Picture,
    visible: Annotated[Path, _VISIBLE],
    thermal: Thermal = None,
    thermal_range: dataset_options.ThermalRange = None,
    resize_thermal: dataset_options.ResizeThermal = False,
    top: Annotated[int, typer.Option(metavar="N", help="Show the N channels that vary most.")] = 12,
    channel: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Show this one instead. May be repeated.")
    ] = None,
    weights: Weights = None,
    changes: net_options.Changes = None,
    as_json: options.Json = False,
) -> None:
    """Show a layer's activations for one pair of images."""
    from fusion_rpn import explaining

    detector = _open(model, weights, changes, target)
    images = _read_pair(model, visible, thermal, thermal_range, resize_thermal)
    values = explaining.activations(detector, images, blob)
    channels = channel or explaining.strongest(values, top)
    figure = explaining.activation_figure(values, channels, images, blob)
    lines = [f"{blob}: {len(channels)} of {len(values)} channels"]
    record = {"blob": blob, "shape": values.shape, "channels": channels}
    _finish(figure, target, record if as_json else lines)


def _open(model: str, weights: Path | None, changes: list[str] | None, target: Path) -> Any:
    import piotr_port
    from msped_eval.models import load_detector
    from msped_eval.plots import check_plot

    check_plot(target, ())
    detector = load_detector(model, changes=options.settings(changes), weights=weights)
    if isinstance(detector, piotr_port.Detector):
        raise InputError(f"{model} is a model on channel features, and has no net to look into.")
    return detector


def _read_pair(
    model: str,
    visible: Path,
    thermal: Path | None,
    limits: tuple[float, float] | None,
    resize_thermal: bool,
) -> Any:
    """The images, read as those were that the model was trained on."""
    from msped_eval.frame_source import FrameSource

    if not visible.is_file():
        raise InputError(f"{visible} is no file. Name one image with --visible.")
    source = FrameSource(
        visible,
        is_pairs=True,
        thermal=thermal,
        thermal_range=limits,
        resize_thermal=resize_thermal,
        model=model,
    )
    return source.frames[0].images()


def _finish(figure: Any, target: Path, report: dict[str, Any] | list[str]) -> None:
    from msped_core.files import write_figure

    write_figure(target, figure)
    if isinstance(report, dict):
        output.print_json({"output": str(target), **report})
    else:
        print(f"Wrote {target}", *report, sep="\n  ")
