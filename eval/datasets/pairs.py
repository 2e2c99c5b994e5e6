"""Colour and thermal images that belong together: two files, two folders or two videos."""

from collections.abc import Iterable
from pathlib import Path

from msped_core.errors import InputError, MissingFileError
from msped_core.files import StrPath
from msped_eval.datasets.dataset import Dataset, Entry
from msped_eval.datasets.naming import frame_key, spectrum_of
from msped_eval.datasets.packed import File
from msped_eval.datasets.pictures import CompressedVideo, ImageFile, Picture, Video, VideoFrame
from msped_eval.datasets.seq import Seq
from msped_eval.datasets.thermal_range import Limits
from msped_eval.datasets.tree import IMAGE_SUFFIXES, Tree
from msped_eval.frames import frame_name, in_file_order, parse_frame, parse_video, video_frame

Pictures = dict[str, Picture]


def open_pairs(
    visible: StrPath,
    thermal: StrPath | None = None,
    *,
    thermal_range: Limits | None = None,
    resize_thermal: bool = False,
) -> Dataset:
    """Frames without labels: from one pair of images, two videos, or two folders.

    In folders, images are paired by name. Extensions may differ, and so may endings such as
    ``_visible`` and ``_lwir``. `thermal_range` and `resize_thermal` are those of `read_pair`.
    """
    paths = [Path(path) for path in (visible, thermal) if path]
    for path in paths:
        if not path.exists():
            raise MissingFileError(f"{path}: no such file or folder. Check the path.")
    kinds = {
        "folder" if p.is_dir() else "image" if p.suffix.lower() in IMAGE_SUFFIXES else "video"
        for p in paths
    }
    if len(kinds) > 1:
        raise InputError(f"{visible} and {thermal} must both be images, folders or videos.")
    read = {"folder": _folders, "image": _images, "video": _videos}[kinds.pop()]
    return Dataset(
        "pairs", "all", read(paths), thermal_range=thermal_range, resize_thermal=resize_thermal
    )


def by_key(tree: Tree, paths: Iterable[str]) -> Pictures:
    """Image files by their `frame_key`. A set and a video may be named above the tree."""
    top = tree.root.absolute()
    found: Pictures = {}
    for path in paths:
        key = frame_key(f"{top}/{path}" if parse_frame(f"{top}/{path}") else path)
        if key in found:
            raise InputError(
                f"{found[key]} and {tree[path].location} are the same frame. Keep one."
            )
        found[key] = ImageFile(tree[path])
    return found


def pair_up(
    name: str,
    colors: Pictures,
    heats: Pictures,
    place: object,
    video: str = "",
    time: str | None = None,
) -> Entry:
    """One frame. If a set has a spectrum at all, each of its frames needs it."""
    visible, thermal = colors.get(name), heats.get(name)
    missing = ""
    if not (visible or thermal):
        missing = f"{place} has labels or a list entry for {name}, but no image."
    elif (colors and not visible) or (heats and not thermal):
        missing = f"{visible or thermal} has no partner in {place}: a pair needs one name."
    return Entry(name, visible, thermal, video, time, missing)


def _images(paths: list[Path]) -> list[Entry]:
    visible, *thermal = (ImageFile(File(str(path))) for path in paths)
    name = frame_name(paths[0].name, str(paths[0].absolute()))
    return [Entry(name, visible, thermal[0] if thermal else None)]


def _folders(paths: list[Path]) -> list[Entry]:
    found: list[Pictures] = [{}, {}]
    for index, (path, other) in enumerate(zip(paths, ("thermal", "visible"), strict=False)):
        tree = Tree(path)
        images = [image for image in tree.images if spectrum_of(image) != other] or tree.images
        if not images:
            raise InputError(f"{path} holds no images that end in {', '.join(IMAGE_SUFFIXES)}.")
        found[index] = by_key(tree, images)
    place = " and ".join(dict.fromkeys(map(str, paths)))
    return [pair_up(name, found[0], found[1], place) for name in in_file_order(found[0] | found[1])]


def _videos(paths: list[Path]) -> list[Entry]:
    videos: list[Video] = [
        Seq(File(str(path))) if path.suffix.lower() == ".seq" else CompressedVideo(path)
        for path in paths
    ]
    if len(videos[0]) != len(videos[-1]):
        raise InputError(
            f"{paths[0]} has {len(videos[0]):,} frames, but {paths[1]} has {len(videos[1]):,}. "
            "The two videos must be in step."
        )
    name = parse_video(str(paths[0].absolute())) or frame_key(paths[0].name)
    entries = []
    for index in range(len(videos[0])):
        thermal = VideoFrame(videos[1], index) if len(videos) > 1 else None
        entries.append(Entry(video_frame(name, index), VideoFrame(videos[0], index), thermal, name))
    return entries
