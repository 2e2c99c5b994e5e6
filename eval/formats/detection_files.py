"""Loads detections from whatever holds them, and saves them in any format."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msped_core.downloads import locate
from msped_core.drafts import atomic
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath
from msped_core.matfile import is_mat, read_mat
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.formats import cells, coco_results, frame_record, result_text
from msped_eval.formats.archives import Member
from msped_eval.formats.sources import members, write_files
from msped_eval.formats.text import is_json, read_rows
from msped_eval.frames import parse_frame

DetectionSource = Detections | StrPath | np.ndarray | Sequence[ArrayLike] | Mapping[str, ArrayLike]
FORMATS = ("text", "json", "mat", "per-frame", "per-video")
_BY_POSITION = ("text", "mat")
_PICKLES = (".pkl", ".pickle", ".pth", ".pt")
_FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".csv": "text",
    ".json": "json",
    ".mat": "mat",
    ".zip": "per-frame",
    "": "per-frame",
}


def load_detections(
    source: DetectionSource,
    data: StrPath | None = None,
    *,
    ids: StrPath | int | None = None,
    category: int | str | None = None,
    labels: Annotations | None = None,
) -> Detections:
    """Load detections from a file, a folder, an archive, a published name or arrays.

    The format is recognised by content. Arrays are one N x 5 array for each frame, in a list or
    in a dictionary by frame name, or one N x 6 table that starts with the frame's number from 1.

    The other arguments matter only for COCO-style JSON. `ids` says what an ``image_id`` means: it
    is the COCO file that the detector ran on, or the id of the first frame. `category` is the
    ``category_id`` of persons; by default that file's, or that of COCO `labels`.
    """
    if isinstance(source, Detections):
        return source
    if isinstance(source, Mapping):
        return Detections.from_frames(source)
    if not isinstance(source, str | os.PathLike):
        return _from_arrays(source)
    path = locate(source, "detections", data)
    if path.suffix.lower() in _PICKLES:
        raise InputError(
            f"{path} is a pickle, which could run code. Pass the JSON file that the framework's "
            "COCO evaluator writes."
        )
    person_id = labels.person_id if labels else None
    found = _read(members(path), str(path), ids=ids, category=category, person_id=person_id)
    found = replace(found, name=str(source))
    return frame_record.attach(found, path) if path.is_file() else found


def save_detections(detections: DetectionSource, path: StrPath, format: str | None = None) -> None:
    """Write detections in one of `FORMATS`, by default the one that the extension suggests.

    ``per-frame`` and ``per-video`` give a folder, or an archive if `path` ends in ``.zip``.
    ``text`` and ``mat`` hold only positions. Unless the frames are a benchmark's whole test set,
    their names go into a second file, `path` with ``.frames`` added, which loading looks for.
    """
    target, found = Path(path), load_detections(detections)
    content = _render(found, format := _format_for(target, format))
    if not isinstance(content, dict):
        with atomic(target) as draft:  # The list comes first, so the file is never without it.
            draft.write_bytes(content)
            if format in _BY_POSITION and draft.is_file():
                frame_record.write(found, target)
        return
    if target.suffix.lower() != ".zip":
        _check_replaceable(target, content)
    write_files(target, content)


def losses(detections: Detections, format: str) -> list[str]:
    """A sentence on each thing that `format` cannot hold."""
    notes = []
    if detections.frames and format in _BY_POSITION:
        kept = " Keep the .frames file beside it." * frame_record.is_needed(detections)
        notes.append(f"{format} cannot hold the frames' names, only their positions.{kept}")
    if format == "per-frame":
        notes.append(
            "per-frame is read back as the devkit reads it: with 4 decimals, scores with 8."
        )
    return notes


def check_output(frames: Sequence[str], path: StrPath, format: str | None = None) -> None:
    """Raise now what `save_detections` would raise after a long run over these frames."""
    target = Path(path)
    nothing = Detections.from_frames(dict.fromkeys(frames, ()))
    content = _render(nothing, _format_for(target, format))
    if isinstance(content, dict) and target.suffix.lower() != ".zip":
        _check_replaceable(target, content)
    elif target.is_dir():
        raise InputError(f"{target} is a folder. Name a file to write.")
    parent = next(folder for folder in target.resolve().parents if folder.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)) and not target.is_char_device():
        raise InputError(f"{target} cannot be written, because {parent} is no writable folder.")


def _from_arrays(arrays: np.ndarray | Sequence[ArrayLike]) -> Detections:
    if isinstance(arrays, np.ndarray) and arrays.ndim == 2:
        return Detections.from_table(arrays)
    if len(arrays) == 0 or (np.ndim(arrays[0]) == 1 and np.size(arrays[0])):
        return Detections.from_table(np.asarray(arrays))
    return Detections.from_frames(list(arrays))


def _read(files: list[Member], name: str, **json_options: Any) -> Detections:
    if all(map(result_text.video_of, files)):
        return result_text.read_videos(files, name)
    if len(files) > 1:
        return result_text.read_frames(files, name)
    data, location = files[0].read(), files[0].location
    if is_mat(data):
        return cells.read_detections(read_mat(data, location), location)
    if is_json(data):
        return coco_results.read_detections(data, location, **json_options)
    rows = read_rows(data, location)
    is_frame = rows.starts_with_word and rows.lines[0].split()[0].lower() == "person"
    if is_frame or (parse_frame(location) and not rows.lines):
        return result_text.read_frames(files, name)
    return result_text.read_table(rows)


def _format_for(target: Path, format: str | None) -> str:
    format = format or _FORMAT_BY_SUFFIX.get(target.suffix.lower())
    if format is None:
        raise InputError(f"{target}: its extension suggests no format. Choose one with --format.")
    check_choice("format", format, FORMATS)
    return format


def _render(detections: Detections, format: str) -> bytes | dict[str, str]:
    if detections.keyed_by == "id" and format != "json":
        raise InputError(f"{detections.name} has image ids, not positions. Give --annotations.")
    if format == "json":
        return coco_results.format_detections(detections)
    if format in _BY_POSITION:
        if detections.keyed_by == "row":
            raise InputError(
                f"{detections.name} does not tell its frames' positions. Give --annotations."
            )
        if format == "mat":
            return cells.format_detections(detections.per_frame())
        return result_text.format_table(detections.by_image()).encode()
    if not detections.frames:
        raise InputError(
            f"{detections.name} has no frame names, which {format} needs. Give --annotations."
        )
    write = result_text.format_frames if format == "per-frame" else result_text.format_videos
    return write(dict(zip(detections.frames, detections.per_frame(), strict=True)))


def _check_replaceable(folder: Path, files: dict[str, str]) -> None:
    """Old results must not mix with new ones, and nothing else may be deleted to prevent that."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, but this format is a folder. Choose another name.")
    for path in folder.rglob("*"):
        if not path.is_dir() and not (
            path.relative_to(folder).as_posix() in files and _is_result(path)
        ):
            raise InputError(
                f"{folder} holds {path.relative_to(folder)}, which is no earlier result for these "
                "frames. Choose a new or empty folder."
            )


def _is_result(path: Path) -> bool:
    """Label files have the same names as results, but not six columns."""
    rows = read_rows(path.read_bytes(), str(path))
    return not rows.preamble and all(len(line.split()) == 6 for line in rows.lines[:1])
