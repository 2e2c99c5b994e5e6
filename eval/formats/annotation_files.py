"""Loads labels from whatever holds them."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from numpy.typing import ArrayLike

from msped_core.downloads import locate
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.matfile import is_mat, read_mat
from msped_eval import kaist, label_sets
from msped_eval.annotations import Annotations, Labelled
from msped_eval.formats import bbgt, cells, coco, kaist_xml, vbb
from msped_eval.formats.result_text import video_of
from msped_eval.formats.sources import Member, by_frame, members
from msped_eval.frames import BENCHMARKS, CALTECH, KAIST, parse_frame, sampled_frames
from msped_eval.protocols import Protocol

AnnotationSource = Annotations | StrPath | Sequence[ArrayLike] | Mapping[str, ArrayLike]


def load_annotations(
    source: AnnotationSource,
    split: StrPath | None = None,
    data: StrPath | None = None,
    protocol: Protocol | None = None,
) -> Annotations:
    """Load labels from a file, a folder, an archive, a KAIST tree, a published name or arrays.

    The format is recognised by content. `split` chooses and orders the frames: it is a list file,
    or the name of one in the tree's imageSets. Without it, labels that include a benchmark's whole
    test set stand for that test set. A published set is looked for in the folder `data`, and
    otherwise downloaded. The `protocol` only matters for ``.vbb`` files of unknown videos, where
    KAIST's rules take every 20th frame and Caltech's every 30th.
    """
    if not isinstance(source, str | os.PathLike):
        labels = source if isinstance(source, Annotations) else Annotations.from_arrays(source)
        return labels.select(kaist.split_frames(Path(), split) or ()) if split else labels

    path = locate(source, "annotations", data)
    wanted = kaist.split_frames(path, split)
    folder = _label_folder(path, wanted) if kaist.is_tree(path) else path
    labels = _read(members(folder), str(folder), wanted, protocol)
    labels = replace(labels, name=label_sets.recognise(labels) or str(folder))
    return labels.select(wanted) if wanted else labels


def _label_folder(root: Path, wanted: list[str] | None) -> Path:
    """The first of a tree's label folders that covers the split."""
    folders = kaist.label_folders(root)
    if not folders:
        raise InputError(f"{root} has no labels: expected a folder called annotations.")
    for folder in folders[:-1]:
        files = members(folder)
        if wanted is None or video_of(files[0]) or by_frame(files).keys() >= set(wanted):
            return folder
    return folders[-1]


def _read(
    files: list[Member], name: str, wanted: list[str] | None, protocol: Protocol | None
) -> Annotations:
    first = files[0].read()
    if not (is_mat(first) or coco.is_json(first)):
        named = by_frame(files)
        frames = _frames_to_read(named, wanted, name) or list(named)
        return Annotations.from_objects({frame: _read_frame(named[frame]) for frame in frames})
    if is_mat(first) and "A" in (variables := read_mat(first, files[0].location)):
        return _read_videos(files, name, wanted, protocol)
    if len(files) > 1:
        raise InputError(
            f"{name} holds several kinds of labels. Name one, such as {files[0].path}."
        )
    if is_mat(first):
        return cells.read_annotations(variables, files[0].location)
    return coco.read_annotations(first, files[0].location)


def _read_frame(member: Member) -> list[Labelled]:
    data = member.read()
    is_xml = data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    is_xml |= not data.strip() and member.path.lower().endswith(".xml")  # Empty bbGt text is valid.
    return (kaist_xml if is_xml else bbgt).read_objects(data, member.location)


def _read_videos(
    files: list[Member], name: str, wanted: list[str] | None, protocol: Protocol | None
) -> Annotations:
    videos: dict[str, vbb.Video] = {}
    for member in files:
        video = video_of(member) or f"set00/V{len(videos):03d}"
        if video in videos:
            raise InputError(f"{name} has {video} twice. Pass the folder of one label set.")
        variables = read_mat(member.read(), member.location)
        videos[video] = vbb.Video.from_variables(variables, member.location)

    def every(skip: int) -> list[str]:
        return [
            f for key in sorted(videos) for f in sampled_frames(key, len(videos[key].frames), skip)
        ]

    frames = _frames_to_read(set(every(1)), wanted, name)
    if frames is None:
        by_rules = (CALTECH if protocol.occlusion is None else KAIST) if protocol else None
        frames = every(vbb.benchmark_of_videos(videos, by_rules).skip)
    objects = {}
    for frame in frames:
        video, index = parse_frame(frame) or ("", 0)
        objects[frame] = videos[video].objects(index)
    return Annotations.from_objects(objects)


def _frames_to_read(
    available: Collection[str], wanted: list[str] | None, name: str
) -> Sequence[str] | None:
    """A test set that is there in full, so that it can be recognised; or else the split."""
    for frames in (benchmark.test_frames for benchmark in BENCHMARKS):
        if all(frame in available for frame in frames) and set(wanted or ()) <= set(frames):
            return frames
    if missing := [frame for frame in wanted or () if frame not in available]:
        raise InputError(
            f"{name} has no labels for {missing[0]} ({len(missing)} such frames). "
            "Choose a split that these labels cover."
        )
    return wanted
