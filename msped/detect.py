"""``msped detect``."""

import math
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from msped import dataset_options, net_options, options, output
from msped_core.errors import InputError
from msped_core.progress import track

if TYPE_CHECKING:
    from msped_eval.frame_source import FrameSource

_IMAGES, _DETECTOR, _PICTURES = "Images", "Detector", "Pictures"


def _option(panel: str, metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def detect(
    model: Annotated[
        str,
        typer.Argument(help="A run, a model file, a prototxt, or a name such as acf-t-thog-2015."),
    ],
    file: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the detections.")
    ],
    visible: Annotated[
        Path | None, _option(_IMAGES, "PATH", "A colour image, a folder of them, or a video.")
    ] = None,
    thermal: Annotated[
        Path | None,
        _option(_IMAGES, "PATH", "The thermal image, folder or video that goes with it."),
    ] = None,
    dataset: Annotated[
        Path | None, _option(_IMAGES, "DIR", "A data set as it was downloaded, or your own.")
    ] = None,
    split: Annotated[
        str | None,
        _option(_IMAGES, "NAME", "One of its splits, or a list file. The default is test."),
    ] = None,
    thermal_range: dataset_options.ThermalRange = None,
    resize_thermal: dataset_options.ResizeThermal = False,
    red: dataset_options.Red = False,
    match_histogram: dataset_options.MatchHistogram = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="text, json, mat, per-frame or per-video.",
            show_default="by the extension",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None,
        _option(_DETECTOR, "KEY=VALUE", "Such as casc_cal=0.025 or nms.overlap=0.5.", "--set"),
    ] = None,
    threads: Annotated[int | None, _option(_DETECTOR, "N", "The default is all cores.")] = None,
    weights: Annotated[
        Path | None, _option(_DETECTOR, "FILE", "The caffemodel of a prototxt.")
    ] = None,
    forest: Annotated[
        Path | None, _option(_DETECTOR, "FILE", "The .mat of an RPN+BF forest.")
    ] = None,
    backend: net_options.Backend = "auto",
    device: net_options.Device = None,
    scheduler: Annotated[
        str | None,
        _option(_DETECTOR, "ADDRESS", "Share the frames among a Dask cluster's workers."),
    ] = None,
    draw: Annotated[
        Path | None, _option(_PICTURES, "DIR", "Save each pair side by side, with its boxes.")
    ] = None,
    annotations: Annotated[
        str | None, _option(_PICTURES, "SOURCE", "Labels to draw. The default is the data set's.")
    ] = None,
    protocol: Annotated[
        str | None, _option(_PICTURES, "NAME", "The rules that decide which are ignore regions.")
    ] = None,
    draw_above: Annotated[
        float | None, _option(_PICTURES, "SCORE", "Draw only detections from this score up.")
    ] = None,
    data: options.Data = None,
    as_json: options.Json = False,
) -> None:
    """Find persons in colour and thermal images. The same command resumes a run that stopped."""
    from msped_core import set_threads
    from msped_eval import Detections, load_annotations, save_detections
    from msped_eval.formats.detection_writing import check_output
    from msped_eval.jobs import Job
    from msped_eval.resuming import journal
    from msped_eval.running import Pictures, truth_by_frame

    set_threads(threads)
    source = _source(visible, thermal, dataset, split, annotations, data)
    source = replace(source, thermal_range=thermal_range, resize_thermal=resize_thermal)
    source = replace(source, red=red, histogram=match_histogram, model=model)
    frames = source.frames
    check_output(frames.names, file, format)
    frames.check_images()
    parts = {"weights": weights, "forest": forest, "backend": backend, "device": device}
    job = Job(model, source, options.settings(changes), parts | {"data": data}, threads)
    pictures = None
    if draw:
        truth = {}
        if frames.read_labels:
            truth = truth_by_frame(frames.annotations, protocol)
        elif annotations:
            truth = truth_by_frame(load_annotations(annotations, data=data), protocol)
        pictures = Pictures(draw, truth, -math.inf if draw_above is None else draw_above)

    with journal(model, job.changes, job.loading, file) as folder:
        job = replace(job, journal=folder)
        found = job.on_cluster(scheduler, pictures) if scheduler else job.here(pictures)
        started = time.perf_counter()
        boxes = track(found, "Detecting", len(frames))
        detections = Detections.from_frames(dict(zip(frames.names, boxes, strict=True)), model)
        seconds = time.perf_counter() - started
        save_detections(detections, file, format)
    if as_json:
        counts = {"n_images": len(frames), "n_detections": len(detections.boxes)}
        output.print_json({"model": model, "output": str(file), **counts, "seconds": seconds})
    else:
        count = f"{len(frames):,} frame{'s' * (len(frames) > 1)}"
        print(f"Wrote {len(detections.boxes):,} detections in {count} to {file} ({seconds:.1f} s)")


def _source(
    visible: Path | None,
    thermal: Path | None,
    dataset: Path | None,
    split: str | None,
    annotations: str | None,
    data: Path | None,
) -> "FrameSource":
    from msped_eval.frame_source import FrameSource

    if dataset and not (visible or thermal):
        return FrameSource(dataset, split, annotations, data)
    if visible and not (dataset or split):
        return FrameSource(visible, is_pairs=True, thermal=thermal)
    raise InputError("Give either --visible, perhaps with --thermal, or --dataset with --split.")
