"""Finds the colour and thermal files that belong together."""

import re
from pathlib import Path
from typing import NamedTuple

from msped_core.errors import InputError, MissingFileError
from msped_core.files import StrPath
from msped_eval import kaist
from msped_eval.formats.sources import walk
from msped_eval.frames import KAIST, frame_name, in_file_order, parse_frame

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
# What marks a file's spectrum: the end of its name, or the folder that it is in.
_MARK = r"[_-](?:{0})(?=\.\w+$)|(?:^|(?<=/))(?:{0})/(?=[^/]*$)"
_VISIBLE = re.compile(_MARK.format("visible|vis|vi|rgb|color|colour"), re.IGNORECASE)
_THERMAL = re.compile(_MARK.format("lwir|thermal|ir"), re.IGNORECASE)


class ImagePair(NamedTuple):
    """The files of one frame."""

    name: str
    visible: Path
    thermal: Path | None


def find_pairs(visible: StrPath, thermal: StrPath | None = None) -> list[ImagePair]:
    """One pair of files, or the images in two folders, paired by name and sorted.

    Extensions may differ, and so may endings such as ``_visible`` and ``_lwir``.
    """
    first, second = Path(visible), Path(thermal) if thermal else None
    for path in (first, second):
        if path and not path.exists():
            raise MissingFileError(f"{path}: no such file or folder. Check the path.")
    if second and first.is_dir() != second.is_dir():
        raise InputError(f"{first} and {second} must both be files or both be folders.")
    if not first.is_dir():
        return [ImagePair(frame_name(first.name, str(first.absolute())), first, second)]

    colors = _images(first, _VISIBLE, _THERMAL)
    heats = _images(second, _THERMAL, _VISIBLE) if second else {}
    if second and (alone := sorted(colors.keys() ^ heats.keys())):
        lone, other = (colors[alone[0]], second) if alone[0] in colors else (heats[alone[0]], first)
        raise MissingFileError(
            f"{lone} has no partner in {other} ({len(alone)} such images). "
            "The two images of a pair need the same name."
        )
    pairs = {}
    for key, path in colors.items():
        name = frame_name(path.relative_to(first).as_posix(), str(path.absolute()))
        pairs[name] = ImagePair(name, path, heats.get(key))
    return [pairs[name] for name in in_file_order(pairs)]


def kaist_pairs(root: StrPath, split: StrPath | None = None) -> list[ImagePair]:
    """The pairs of a split, from a tree with ``images/setNN/VNNN/{visible,lwir}/INNNNN.jpg``."""
    root = Path(root)
    if not root.is_dir():
        raise MissingFileError(f"{root}: no such folder. Check the path.")
    images = root / "images" if (root / "images").is_dir() else root
    frames = kaist.split_frames(root, split)
    colors, heats = _images(images, _VISIBLE, _THERMAL), _images(images, _THERMAL, _VISIBLE)
    if not any(map(parse_frame, colors)) or colors == heats:
        raise InputError(
            f"{root} is no KAIST tree: expected images/setNN/VNNN/visible and lwir. "
            "For other folders use --visible and --thermal."
        )
    if frames is None:
        is_whole = colors.keys() >= set(KAIST.test_frames)
        frames = list(KAIST.test_frames) if is_whole else sorted(filter(parse_frame, colors))
    for spectrum, found in (("visible", colors), ("lwir", heats)):
        if missing := [frame for frame in frames if frame not in found]:
            raise MissingFileError(
                f"{images} has no {spectrum} image for {missing[0]} ({len(missing)} such frames). "
                "Complete the download, or choose another split."
            )
    return [ImagePair(frame, colors[frame], heats[frame]) for frame in frames]


def _images(folder: Path, own: re.Pattern[str], other: re.Pattern[str]) -> dict[str, Path]:
    """The images of one spectrum, by a key that the other spectrum shares."""
    paths = [path for path in walk(folder) if path.lower().endswith(_SUFFIXES)]
    paths = [path for path in paths if not other.search(path)] or paths
    if not paths:
        raise InputError(f"{folder} holds no images that end in {', '.join(_SUFFIXES)}.")
    top = folder.absolute()
    found: dict[str, Path] = {}
    for path in paths:
        key = frame_name(own.sub("", path), f"{top}/{path}")
        if key in found:
            raise InputError(f"{found[key]} and {folder / path} are the same frame. Keep one.")
        found[key] = folder / path
    return found
