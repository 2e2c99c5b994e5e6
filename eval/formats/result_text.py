"""Detections as text: in one file, one file for each video, or one file for each frame."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from msped_core.boxes import as_boxes, from_corners, to_corners
from msped_core.errors import InputError
from msped_eval.detections import Detections
from msped_eval.formats.archives import Member
from msped_eval.formats.sources import by_frame
from msped_eval.formats.text import Rows, read_rows
from msped_eval.frames import file_stem, parse_frame, parse_video, video_frame

_COLUMNS = ["image", "x", "y", "w", "h", "score"]
_DEVKIT_COLUMNS = ["label", "x1", "y1", "x2", "y2", "score"]
_DEVKIT_DECIMALS = (4, 4, 4, 4, 8)
_HEADINGS = {
    **dict.fromkeys(["frame", "img", "image_id", "frame_id"], "image"),
    **dict.fromkeys(["left", "x1", "xmin", "x_min"], "x"),
    **dict.fromkeys(["top", "y1", "ymin", "y_min"], "y"),
    **dict.fromkeys(["right", "xmax", "x_max"], "x2"),
    **dict.fromkeys(["conf", "confidence"], "score"),
    **dict.fromkeys(["label", "category", "category_id", "cls"], "class"),
    "width": "w",
    "height": "h",
}


def read_table(rows: Rows) -> Detections:
    """Rows of ``image, x, y, w, h, score``. A header with these names may give another order."""
    header = [_HEADINGS.get(word, word) for word in rows.header if word not in ("#", "%")]
    if {"x", "x2"} <= set(header):
        raise InputError(f"{rows.name}: its header names corners. Boxes must be x, y, w, h.")
    if set(_COLUMNS) <= set(header):
        if rows.lines and len(rows.lines[0].split()) == len(header) + 1:
            header.insert(0, "index")  # pandas gives that column no heading.
        if "class" in header and len(rows.words(header.index("class"))) > 1:
            raise InputError(f"{rows.name} has several classes. Keep only the rows of persons.")
        return Detections.from_table(rows.numbers(header, _COLUMNS), rows.name)
    if rows.preamble and not rows.lines and not rows.preamble[-1].startswith(("#", "%")):
        raise InputError(
            f"{rows.name} is not a detection file: it starts with {rows.preamble[0][:40]!r}. "
            f"Expected rows of {', '.join(_COLUMNS)}."
        )
    return Detections.from_table(rows.numbers(_COLUMNS), rows.name)


def video_of(member: Member) -> str | None:
    """The video that a file such as ``set06/V000.txt`` is named after."""
    return parse_video(str(Path(member.location).absolute()))


def read_videos(files: list[Member], name: str) -> Detections:
    """Caltech's ``setSS/VNNN.txt``: rows of ``frame, x, y, w, h, score``, with frames from 1."""
    frames: list[str] = []
    images, boxes, seen = [], [], set()
    for member in files:
        video = str(video_of(member))
        if video in seen:
            raise InputError(f"{name} has {video} twice. Pass the folder of one detector.")
        seen.add(video)
        table = read_table(read_rows(member.read(), member.location))
        indices, image = np.unique(table.image, return_inverse=True)
        images.append(image + len(frames))
        boxes.append(table.boxes)
        frames += [video_frame(video, index) for index in indices.tolist()]
    return Detections(np.concatenate(images), np.vstack(boxes), name, "row", tuple(frames))


def read_frames(files: list[Member], name: str) -> Detections:
    """The KAIST devkit's files: rows of ``person x1 y1 x2 y2 score``, with corners from 0."""
    named = by_frame(files)
    tables = []
    kinds: set[str] = set()
    for member in named.values():
        rows = read_rows(member.read(), member.location)
        if rows.lines and not rows.starts_with_word:
            raise InputError(
                f"{member.location}, line {rows.first}: in a folder with one file for each frame, "
                "rows are 'person x1 y1 x2 y2 score'. To rank several result files, name each. "
                "From YOLO, pass the JSON file that its validation saves."
            )
        tables.append(rows.numbers(_DEVKIT_COLUMNS, _DEVKIT_COLUMNS[1:]))
        kinds.update(map(str.lower, rows.words(0)))
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is refused as not finite.
        boxes = as_boxes(_reprinted(from_corners(np.concatenate(tables))), (5,), f"{name}: boxes")
    note = f"As in the devkit, rows of all labels count as persons: {', '.join(sorted(kinds))}."
    notes = (note,) if len(kinds) > 1 else ()
    image = np.arange(len(named)).repeat(list(map(len, tables)))
    return Detections(image, boxes, name, "name", tuple(named), notes=notes)


def format_table(frames: Iterable[tuple[int, np.ndarray]]) -> str:
    """The boxes of each frame, after its index from 0, with every digit that they have."""
    return "".join(_format_rows(f"{index + 1}", boxes, ",") for index, boxes in frames)


def format_videos(frames: dict[str, np.ndarray]) -> dict[str, str]:
    """The text of each video's file, by its path."""
    videos: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for name, boxes in frames.items():
        if not (parsed := parse_frame(name)):
            raise InputError(
                f"One file per video needs frame names like set06/V000/I00019, not {name!r}. "
                "Choose another format."
            )
        videos[parsed[0]][parsed[1]] = boxes
    return {f"{video}.txt": format_table(rows.items()) for video, rows in videos.items()}


def format_frames(frames: dict[str, np.ndarray]) -> dict[str, str]:
    """The text of each frame's file, by its path."""
    return {
        f"{file_stem(name)}.txt": _format_rows("person", to_corners(boxes), " ")
        for name, boxes in frames.items()
    }


def _format_rows(start: str, boxes: np.ndarray, separator: str) -> str:
    """JSON's encoder writes the same digits as `repr`, ten times as fast."""
    rows = msgspec.json.encode(boxes.tolist()).decode()[2:-2].replace("],[", f"\n{start},")
    return f"{start},{rows}\n".replace(",", separator) if rows else ""


def _reprinted(boxes: np.ndarray) -> np.ndarray:
    """The devkit prints boxes with 4 decimals and scores with 8, and scores what it reads back."""
    factors = np.power(10.0, _DEVKIT_DECIMALS)
    shifted = boxes * factors
    rounded = np.rint(shifted) / factors
    # Near a half the product above may have rounded the wrong way; Python's `round` is exact.
    for row, column in np.argwhere(np.abs(shifted % 1 - 0.5) < 1e-4).tolist():
        rounded[row, column] = round(float(boxes[row, column]), _DEVKIT_DECIMALS[column])
    return rounded
