"""``msped diagnose``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from msped import dataset_options, options, output
from msped import score_options as chosen
from msped_core.errors import InputError

if TYPE_CHECKING:
    from msped_eval import Diagnosis


def diagnose(
    detections: Annotated[str, typer.Argument(help=chosen.SOURCE_HELP)],
    annotations: chosen.Labels = None,
    dataset: chosen.Root = None,
    protocol: chosen.OneProtocol = None,
    split: options.Split = None,
    ids: chosen.Ids = None,
    category: chosen.Category = None,
    fppi: Annotated[
        float,
        typer.Option(metavar="RATE", help="Count errors at this many false alarms per image."),
    ] = 0.1,
    gallery: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the worst cases as PNG, SVG or PDF.")
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A data set with the gallery's images. It may have only some of the frames.",
            show_default="--dataset",
        ),
    ] = None,
    thermal_range: dataset_options.ThermalRange = None,
    resize_thermal: dataset_options.ResizeThermal = False,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Show whom a detector misses, and what each kind of false alarm costs."""
    import msped_eval
    from msped import scores
    from msped_eval.plots import check_plot

    check_plot(gallery, [])
    frames = None
    if gallery:
        if not (root := images or dataset):
            raise InputError("A gallery needs images. Give --dataset or --images.")
        frames = msped_eval.open_dataset(
            root, split, thermal_range=thermal_range, resize_thermal=resize_thermal
        )
    names = [protocol] if protocol else None
    labels, protocols = chosen.labels_and_protocols(annotations, dataset, split, names, data)
    (found,) = chosen.detections([detections], labels, ids, category, data)
    diagnosis = msped_eval.diagnose(found, labels, protocols[0], fppi=fppi)
    if gallery and frames:
        msped_eval.draw_gallery(diagnosis, frames, gallery)
        output.notice(f"Wrote {gallery}")
    if as_json:
        output.print_json(diagnosis.summary())
    else:
        _show(diagnosis)
        scores.print_caveats([diagnosis.result])
    scores.tell_hints([diagnosis.result])


def _show(diagnosis: "Diagnosis") -> None:
    result, threshold = diagnosis.result, diagnosis.threshold
    accepted = "no detection is accepted" if threshold is None else f"scores from {threshold:.4g}"
    print(f"{result.detections}: MR {result.mr:.2%} under {result.protocol.name}")
    print(f"Labels: {result.labels}, {result.n_images:,} frames")
    print(f"Errors at {diagnosis.fppi:g} false alarms per image ({accepted})\n")
    misses = [
        [
            [
                f"{trait} {group}" if trait in ("height", "occlusion") else group,
                *(f"{count:,}" for count in (persons, missed)),
                f"{100 * missed / persons:.1f}",
                *(f"{count:,}" for count in (missed - never, never)),
            ]
            for group, persons, missed, never in rows
        ]
        for trait, rows in diagnosis.misses.items()
    ]
    headings = ["Group", ">Persons", ">Missed", ">Missed %", ">Low score", ">Never found"]
    output.print_table(headings, misses)
    print()
    alarms = [
        [kind, f"{number:,}", f"{100 * mr:.2f}", f"{100 * (mr - result.mr):+.2f}"]
        for kind, number, mr in diagnosis.alarms
    ]
    headings = ["False alarms", ">Number", ">MR % if mended", ">Change"]
    output.print_table(headings, [alarms[:-1], alarms[-1:]])
