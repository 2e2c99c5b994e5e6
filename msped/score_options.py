"""The options that say what to score against, and how to resample."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from msped_core.errors import InputError

if TYPE_CHECKING:
    from msped_eval import Annotations, Detections, Protocol


def _resampling(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Interval", **more)


SOURCE_HELP = "A result file, folder, archive or published name."
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE",
        help="Labels: a file, a folder, an archive, or a name like kaist-test-improved.",
    ),
]
Root = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A data set as it was downloaded, or your own.")
]
Protocols = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        help="A name from `msped list`, or a JSON file. May be repeated.",
        show_default="for KAIST devkit-reasonable: all, day and night",
    ),
]
OneProtocol = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A name from `msped list`, or a JSON file.",
        show_default="for KAIST devkit-reasonable",
    ),
]
Ids = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="The COCO file that the detector ran on. Or the first frame's image_id, such as 1.",
        show_default="the labels' ids",
        rich_help_panel="COCO-style results",
    ),
]
Category = Annotated[
    str | None,
    typer.Option(
        metavar="ID",
        help="The category_id of persons.",
        show_default="as the COCO file says, or 1",
        rich_help_panel="COCO-style results",
    ),
]
Level = Annotated[float, _resampling("SHARE", "How often the interval is to hold the truth.")]
Resamples = Annotated[int, _resampling("N", "How many test sets to draw.")]
Seed = Annotated[int, _resampling("N", "The same seed gives the same interval.")]
RunLength = Annotated[
    int | None,
    _resampling("N", "Resample runs of this many neighbouring frames.", show_default="videos"),
]


def labels_and_protocols(
    annotations: str | None,
    dataset: Path | None,
    split: str | None,
    names: list[str] | None,
    data: Path | None,
) -> tuple["Annotations", list["Protocol"]]:
    """The labels, and the protocols that were named or else the labels' usual ones."""
    import msped_eval
    from msped_eval.scoring import default_protocols

    protocols = [msped_eval.load_protocol(name) for name in names or ()]
    if dataset:
        labels = msped_eval.open_dataset(dataset, split, annotations, data=data).annotations
    elif annotations:
        labels = msped_eval.load_annotations(annotations, split, data, *protocols[:1])
    else:
        raise InputError(
            "Say what to score against: --dataset, --annotations, or both. "
            "Papers on KAIST use --annotations kaist-test-improved."
        )
    return labels, protocols or default_protocols(labels)


def detections(
    sources: Iterable[str],
    labels: "Annotations",
    ids: str | None,
    category: str | None,
    data: Path | None,
) -> list["Detections"]:
    """The detections of each source, to be scored against these labels."""
    from msped_eval import load_detections

    return [load_detections(s, data, ids=ids, category=category, labels=labels) for s in sources]
