"""Loads detections from whatever holds them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from msped_core.downloads import locate
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.matfile import is_mat, read_mat
from msped_eval.annotations import Annotations
from msped_eval.detections import Detections
from msped_eval.formats import cells, coco_results, frame_record, result_text
from msped_eval.formats.archives import Member
from msped_eval.formats.sources import members
from msped_eval.formats.text import is_json, read_rows
from msped_eval.frames import parse_frame

DetectionSource = Detections | StrPath | np.ndarray | Sequence[ArrayLike] | Mapping[str, ArrayLike]
_PICKLES = (".pkl", ".pickle", ".pth", ".pt")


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
