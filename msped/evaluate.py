"""``msped evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

from msped import options, output
from msped_core.errors import InputError


def evaluate(
    detections: Annotated[
        list[str], typer.Argument(help="Result files, folders, archives or published names.")
    ],
    annotations: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Labels: a file, a folder, an archive, or a name like kaist-test-improved.",
        ),
    ] = None,
    dataset: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A data set as it was downloaded, or your own."),
    ] = None,
    protocol: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A name from `msped list`, or a JSON file. May be repeated.",
            show_default="for KAIST devkit-reasonable: all, day and night",
        ),
    ] = None,
    split: options.Split = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the curves as PNG, SVG or PDF.")
    ] = None,
    curve: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="miss-rate, precision-recall, recall-iou or recall-proposals. May be repeated.",
            show_default="miss-rate",
        ),
    ] = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Score detections exactly as Dollár's code does, and rank them."""
    import msped_eval
    from msped import scores
    from msped_eval.plots import check_plot
    from msped_eval.scoring import default_protocols

    curves = curve or ["miss-rate"]
    check_plot(plot, curves)
    protocols = [msped_eval.load_protocol(name) for name in protocol or ()]
    loaded = [msped_eval.load_detections(source, data) for source in detections]
    if dataset:
        labels = msped_eval.open_dataset(dataset, split, annotations, data=data).annotations
    elif annotations:
        labels = msped_eval.load_annotations(annotations, split, data, *protocols[:1])
    else:
        raise InputError("Say what to score against: --dataset, --annotations, or both.")
    rankings = scores.rank(loaded, labels, protocols or default_protocols(labels))
    scores.show(rankings, as_json, curves)
    if plot:
        msped_eval.plot([result for ranking in rankings for result in ranking], plot, curves)
        output.notice(f"Wrote {plot}")
