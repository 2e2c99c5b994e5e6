"""Saves detections in any format, and tells what the format cannot hold."""

import os
from collections.abc import Sequence
from pathlib import Path

from msped_core.drafts import atomic
from msped_core.errors import InputError, check_choice
from msped_core.files import StrPath
from msped_eval.detections import Detections
from msped_eval.formats import cells, coco_results, frame_record, result_text
from msped_eval.formats.detection_files import DetectionSource, load_detections
from msped_eval.formats.sources import write_files
from msped_eval.formats.text import read_rows

FORMATS = ("text", "json", "mat", "per-frame", "per-video")
_BY_POSITION = ("text", "mat")
_FORMAT_BY_SUFFIX = {
    ".txt": "text",
    ".csv": "text",
    ".json": "json",
    ".mat": "mat",
    ".zip": "per-frame",
    "": "per-frame",
}


def save_detections(detections: DetectionSource, path: StrPath, format: str | None = None) -> None:
    """Write detections in one of `FORMATS`, by default the one that the extension suggests.

    ``per-frame`` and ``per-video`` give a folder, or an archive if `path` ends in ``.zip``.
    ``text`` and ``mat`` hold only positions. Unless the frames are a benchmark's whole test set,
    their names go into a second file, `path` with ``.frames`` added, which loading looks for.
    """
    target, found = Path(path), load_detections(detections)
    format = _format_for(target, format)
    content = _render(found, format)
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
        notes.append(f"{format} cannot hold the frames' names, only their positions.")
        if frame_record.is_needed(detections):
            notes[-1] += " Keep the .frames file beside it."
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
