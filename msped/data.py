"""``msped data``: stats, convert, histogram and fetch."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from msped import dataset_options as chosen
from msped import options, output, score_options
from msped_core.errors import InputError, MissingFileError, check_choice

app = typer.Typer(no_args_is_help=True, help="Count, convert and fetch labels and detections.")
Target = Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help="Where to write.")]


@app.command()
def stats(
    root: chosen.Root,
    split: options.Split = None,
    annotations: chosen.Labels = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the histograms as PNG, SVG or PDF.")
    ] = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Count the persons of every split, by height and by occlusion."""
    from msped_eval import statistics
    from msped_eval.datasets import open_dataset, open_splits

    datasets = (
        [open_dataset(root, split, annotations, data=data)]
        if split
        else open_splits(root, annotations, data)
    )
    splits, problems = [], []
    for dataset in datasets:
        try:
            splits.append(statistics.describe(dataset))
        except InputError as error:
            problems.append(f"Split {dataset.split}: {error}")
    if not splits:
        raise InputError(problems[0] if problems else f"{root} has no frames of any split.")
    for problem in problems:
        output.notice(problem)
    if as_json:
        output.print_json(splits)
    else:
        _show(splits)
    if plot:
        statistics.plot(splits, plot)
        output.notice(f"Wrote {plot}")


def _show(splits: list[dict]) -> None:
    print(f"{splits[0]['dataset']}: persons, and in brackets persons per image")
    rows = [
        [
            each["split"],
            f"{each['images']:,}",
            *(f"{n:,} ({each['per_image'][key]:.2f})" for key, n in each["persons"].items()),
            f"{each['mean_height']:.2f}" if each["mean_height"] else "-",
            each["labels"],
        ]
        for each in splits
    ]
    headings = ["Split", ">Images", ">All", ">Reasonable", ">Training", ">Mean height", "Labels"]
    output.print_table(headings, [rows])
    heights = [
        [f"Height from {start}", *(f"{s['heights'][start]:,}" for s in splits)]
        for start in splits[0]["heights"]
    ]
    occlusion = [
        [f"Occlusion {level}, {words}", *(f"{s['occlusion'][level][key]:,}" for s in splits)]
        for key, words in (("tall", "from 50 px"), ("short", "20 to 49 px"))
        for level in splits[0]["occlusion"]
    ]
    print()
    output.print_table(["Persons", *(f">{each['split']}" for each in splits)], [heights, occlusion])


@app.command()
def convert(
    source: Annotated[str, typer.Argument(help="Labels, a data set, or detections.")],
    target: Target,
    to: Annotated[
        str,
        typer.Option(
            metavar="FORMAT",
            help="For labels bbgt, coco, kaist-xml, voc or yolo. "
            "For detections text, json, mat, per-frame or per-video.",
        ),
    ],
    split: options.Split = None,
    annotations: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="For detections: the labels that name their frames."),
    ] = None,
    image_size: Annotated[
        tuple[int, int] | None, typer.Option(metavar="W H", help="If the labels do not tell it.")
    ] = None,
    ids: score_options.Ids = None,
    category: score_options.Category = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Convert labels or detections, and say what the new format cannot hold."""
    import msped_eval
    from msped_eval.alignment import on_frames
    from msped_eval.formats import detection_writing, label_writing

    check_choice("format", to, [*label_writing.FORMATS, *detection_writing.FORMATS])
    if target.exists() and Path(source).exists() and target.samefile(source):
        raise InputError(f"{target} is the source. Choose another name.")
    if to in label_writing.FORMATS:
        labels = msped_eval.load_annotations(source, split, data)
        count = len(labels.boxes)
        notes = msped_eval.save_annotations(labels, target, to, image_size)
    else:
        frames = msped_eval.load_annotations(annotations, split, data) if annotations else None
        found = msped_eval.load_detections(source, data, ids=ids, category=category, labels=frames)
        found, notes = on_frames(found, frames) if frames else (found, [])
        count, notes = len(found.boxes), notes + detection_writing.losses(found, to)
        msped_eval.save_detections(found, target, to)
    if as_json:
        output.print_json({"output": str(target), "boxes": count, "notes": notes})
    else:
        print(f"Converted {count:,} boxes to {target}")
        for note in notes:
            output.print_note(note)


@app.command()
def histogram(
    root: chosen.Root,
    target: Target,
    split: options.Split = None,
    thermal_range: chosen.ThermalRange = None,
    resize_thermal: chosen.ResizeThermal = False,
    red: chosen.Red = False,
) -> None:
    """Save a split's average thermal histogram, for --match-histogram."""
    from msped_eval.datasets import HistogramMatching
    from msped_eval.frame_source import FrameSource

    source = FrameSource(root, split, thermal_range=thermal_range, resize_thermal=resize_thermal)
    dataset = replace(source, red=red).frames
    HistogramMatching.fit(dataset, f"{dataset.kind}, {dataset.split}").save(target)
    output.notice(f"Wrote {target}")


@app.command()
def fetch(
    names: Annotated[
        list[str] | None, typer.Argument(help="Names from `msped list`.", show_default="all")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Download published files into the cache, for use without a network."""
    from msped_core import downloads

    paths, failures = {}, []
    for name in names or [name for name, entry in downloads.registry().items() if entry.repository]:
        try:
            paths[name] = str(downloads.download(name))
        except MissingFileError as error:
            failures.append(str(error))
    if as_json:
        output.print_json(paths)
    elif paths:
        output.print_table(["Name", "File"], [list(paths.items())])
    if failures:
        raise MissingFileError("\n".join(failures))
