"""``msped train``."""

from pathlib import Path
from typing import Annotated

import typer

from msped import dataset_options, net_options, options, output
from msped_core.errors import InputError, check_choice


def train(
    recipe: Annotated[str, typer.Argument(help="A name from the list above, or a .toml file.")],
    dataset: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A data set as downloaded, or your own.")
    ] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="One of its splits, or a list file.", show_default="train"
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The run's folder.", show_default="runs/RECIPE"
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as seed=1 or n_weak=32,128."),
    ] = None,
    show: Annotated[
        bool, typer.Option("--print", help="Print the recipe to copy and edit, and train nothing.")
    ] = False,
    annotations: dataset_options.Labels = None,
    auxiliary: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR[=SPLIT]", help="A set to pre-finetune the RPNs on. Repeatable."),
    ] = None,
    thermal_range: dataset_options.ThermalRange = None,
    resize_thermal: dataset_options.ResizeThermal = False,
    red: dataset_options.Red = False,
    match_histogram: dataset_options.MatchHistogram = None,
    threads: Annotated[
        int | None, typer.Option(metavar="N", help="The default is all cores.")
    ] = None,
    device: net_options.Device = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Train a detector. The same command resumes a run that was stopped.

    Channel features: acf, acf-t, acf-t-tm-to, acf-t-thog, ldcf, checkerboards,
    checkerboards-t-thog. Each may end in -config1, -config2 or -config3, and in -big, as in
    acf-t-thog-config3-big.

    Nets: rpn-vis, rpn-ir, conv1-fusion, conv2-fusion, conv3-fusion, conv4-fusion, conv5-fusion,
    conv5-fusion-nin, conv3-fusion-bdf, conv4-fusion-bdf, conv5-fusion-bdf. The runs that they start
    from are trained beside them if they are missing.

    Any recipe may end in -short, for small data and CPUs.
    """
    import msped_eval
    from msped_core import set_threads
    from msped_eval.datasets import open_training_set
    from msped_eval.frame_source import FrameSource
    from msped_eval.training.runs import read_record

    set_threads(threads)
    if device:
        from caffe_port.devices import mode

        check_choice("device", device, ["cpu", "cuda"])
        mode.device = device
    loaded = msped_eval.load_recipe(recipe, options.settings(changes))
    if show:
        print(loaded.text, end="")
        return
    if dataset is None:
        raise InputError("Name the frames to train on with --dataset, or add --print.")
    frames = FrameSource(
        dataset,
        split,
        annotations,
        data,
        thermal_range=thermal_range,
        resize_thermal=resize_thermal,
        red=red,
        histogram=match_histogram,
        for_training=True,
    ).frames
    earlier = [open_training_set(*_root_and_split(each), data=data) for each in auxiliary or []]
    folder = msped_eval.train(loaded, frames, folder or Path("runs", loaded.name), earlier)
    if as_json:
        output.print_json({"output": str(folder), **read_record(folder)})
    else:
        print(f"The model is in {folder}. Give that folder to msped detect.")


def _root_and_split(text: str) -> tuple[str, str | None]:
    root, _, split = text.partition("=")
    return (text, None) if Path(text).exists() else (root, split or None)
