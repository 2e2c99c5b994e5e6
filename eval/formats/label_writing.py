"""Saves labels in any format, and tells what the format cannot hold."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath, write_atomically
from msped_core.rounding import round_half_away
from msped_eval.annotations import Annotations, Labelled
from msped_eval.formats import bbgt, coco, xml_labels, yolo
from msped_eval.formats.sources import write_files
from msped_eval.frames import file_stem
from msped_eval.protocols import PROTOCOLS

# What each format can hold besides labels and boxes.
_HOLDS = {
    "bbgt": {"ignore flags", "occlusion levels", "visible parts", "angles"},
    "coco": {"ignore flags", "occlusion levels", "visible parts", "fractions of pixels"},
    "kaist-xml": {"occlusion levels", "fractions of pixels"},
    "voc": {"ignore flags", "fractions of pixels"},
    "yolo": {"fractions of pixels"},
}
FORMATS = tuple(_HOLDS)
_IGNORE_LABELS = PROTOCOLS["plain"].ignore_labels


def save_annotations(
    labels: Annotations, path: StrPath, format: str, image_size: Sequence[int] | None = None
) -> list[str]:
    """Write labels in one of `FORMATS`, and return a sentence on each thing that was lost.

    ``coco`` gives one file. The others give a new folder, or an archive if `path` ends in ``.zip``.
    ``yolo`` needs an `image_size` (width, height), unless the labels know theirs.
    """
    check_choice("label format", format, FORMATS)
    if image_size:
        labels = replace(labels, sizes=np.tile(image_size, (len(labels.frames), 1)))
    if format == "coco":
        write_atomically(path, coco.format_annotations(labels))
    else:
        if Path(path).suffix.lower() != ".zip" and any(Path(path).glob("*")):
            raise InputError(f"{path} is not empty. Choose a new folder.")
        write_files(Path(path), _files(labels, format))
    return _losses(labels, format)


def _files(labels: Annotations, format: str) -> dict[str, str]:
    if format == "yolo" and labels.sizes is None:
        raise InputError(f"YOLO needs the size of {labels.name}'s images. Give --image-size W H.")
    sizes = [None] * len(labels.frames) if labels.sizes is None else labels.sizes.tolist()
    classes = list(
        dict.fromkeys(["person", *(k for k in labels.labels if k not in _IGNORE_LABELS)])
    )
    files = {"classes.txt": "\n".join(classes) + "\n"} if format == "yolo" else {}
    for frame, objects, size in zip(labels.frames, labels.per_frame(), sizes, strict=True):
        stem = file_stem(frame)
        if format == "bbgt":
            files[f"{stem}.txt"] = bbgt.format_objects(list(map(_for_bbgt, objects)))
        elif format == "yolo":
            counted = [each for each in objects if each.label in classes and not each.ignore]
            files[f"{stem}.txt"] = yolo.format_objects(counted, size or (), classes)
        else:
            if format == "kaist-xml":  # So that a flagged person at least stays an ignore region.
                objects = [
                    o._replace(label="person?") if o.ignore and o.label == "person" else o
                    for o in objects
                ]
            files[f"{stem}.xml"] = xml_labels.format_objects(objects, size, voc=format == "voc")
    return files


def _for_bbgt(each: Labelled) -> Labelled:
    box, visible = (round_half_away(values).tolist() for values in (each.box, each.visible))
    return each._replace(label="_".join(each.label.split()), box=box, visible=visible)


def _losses(labels: Annotations, format: str) -> list[str]:
    affected = {
        "ignore flags": labels.ignore,
        "occlusion levels": labels.occlusion != 0,
        "visible parts": labels.visible.any(axis=1),
        "angles": labels.angle != 0,
        "fractions of pixels": (labels.boxes % 1).any(axis=1),
    }
    fates = {"fractions of pixels": "are rounded", "ignore flags": "get an ignore label instead"}
    if format == "yolo":
        affected["ignore regions"] = affected.pop("ignore flags") | np.isin(
            labels.labels, _IGNORE_LABELS
        )
        fates["ignore regions"] = "are left out, so a detection on one becomes a false alarm"
    return [
        f"{format} cannot hold {what}: {rows.sum():,} boxes {fates.get(what, 'lose theirs')}."
        for what, rows in affected.items()
        if rows.any() and what not in _HOLDS[format]
    ]
