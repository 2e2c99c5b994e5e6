"""Reads label files of any format, recognised by their content."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from msped_core.downloads import locate
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.matfile import is_mat, read_mat
from msped_eval import label_cache, label_sets
from msped_eval.annotations import Annotations, Labelled
from msped_eval.formats import bbgt, cells, citypersons, coco, vbb, xml_labels, yolo
from msped_eval.formats.archives import Member
from msped_eval.formats.result_text import video_of
from msped_eval.formats.sources import by_frame, members, walk
from msped_eval.formats.text import is_json, opens_with
from msped_eval.frames import BENCHMARKS, CALTECH, KAIST, Benchmark, parse_frame, sampled_frames
from msped_eval.protocols import Protocol


def read_source(
    source: StrPath,
    wanted: list[str] | None,
    data: StrPath | None,
    protocol: Protocol | None = None,
    partial: bool = False,
    paths: list[str] | None = None,
) -> Annotations:
    """The `wanted` frames of a file, folder, archive or published name, perhaps as ``NAME=PATH``.

    With `partial`, the result has whichever frames the source has, and may have others. `paths`
    is the `walk` of a folder, if that is at hand.
    """
    name, equals, rest = str(source).partition("=")
    is_named = bool(equals) and not Path(source).exists()
    path = locate(rest if is_named else source, "annotations", data)
    paths = (paths or walk(path)) if path.is_dir() else None
    files = [os.fspath(path)] if paths is None else [f"{path}/{each}" for each in paths]
    labels = read_files(lambda: members(path, paths), files, str(path), wanted, protocol)
    labels = label_sets.called(labels, name) if is_named else labels
    return labels.select(wanted) if wanted and not partial else labels


def read_files(
    list_members: Callable[[], list[Member]],
    on_disk: Iterable[str],
    name: str,
    wanted: list[str] | None,
    protocol: Protocol | None = None,
) -> Annotations:
    """Labels for those `wanted` frames that there are, under a known set's name or `name`."""
    benchmark = _benchmark_by_rules(protocol)
    details = name, "\n".join(wanted or ()), benchmark.name if benchmark else None
    labels = label_cache.cached(
        on_disk, details, lambda: _read(list_members(), name, wanted, benchmark)
    )
    return label_sets.recognised(replace(labels, name=name))


def read_frame(member: Member) -> list[Labelled]:
    """The objects in one frame's XML or bbGt text."""
    data = member.read()
    is_xml = opens_with(data, b"<")
    is_xml |= not data.strip() and member.path.lower().endswith(".xml")  # Empty bbGt text is valid.
    try:
        return (xml_labels if is_xml else bbgt).read_objects(data, member.location)
    except InputError as error:
        if not yolo.is_yolo(data, member.location):
            raise
        raise InputError(f"{error} YOLO labels need their images: use --dataset.") from None


def _benchmark_by_rules(protocol: Protocol | None) -> Benchmark | None:
    """It decides how unknown videos are sampled. Only KAIST's rules ask for occlusion levels."""
    if protocol is None:
        return None
    return CALTECH if protocol.occlusion is None else KAIST


def _read(
    files: list[Member], name: str, wanted: list[str] | None, benchmark: Benchmark | None
) -> Annotations:
    first, location = files[0].read(), files[0].location
    if not (is_mat(first) or is_json(first)):
        named = by_frame(files)
        frames = _frames_to_read(named, wanted) or list(named)
        return Annotations.from_objects({each: read_frame(named[each]) for each in frames}, name)
    if is_mat(first) and "A" in (variables := read_mat(first, location)):
        return _read_videos(files, name, wanted, benchmark)
    if len(files) > 1:
        raise InputError(
            f"{name} holds several kinds of labels. Name one, such as {files[0].path}."
        )
    if not is_mat(first):
        return coco.read_annotations(first, location)
    reader = citypersons if citypersons.holds_labels(variables) else cells
    return reader.read_annotations(variables, location)


def _read_videos(
    files: list[Member], name: str, wanted: list[str] | None, benchmark: Benchmark | None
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

    frames = _frames_to_read(set(every(1)), wanted)
    if not frames:
        frames = every(vbb.benchmark_of_videos(videos, benchmark).skip)
    objects = {}
    for frame in frames:
        video, index = parse_frame(frame) or ("", 0)
        objects[frame] = videos[video].objects(index)
    return Annotations.from_objects(objects, name)


def _frames_to_read(available: Collection[str], wanted: list[str] | None) -> Sequence[str]:
    """A test set that is there in full, so that it can be recognised; or else the split."""
    for frames in (benchmark.test_frames for benchmark in BENCHMARKS):
        if all(frame in available for frame in frames) and set(wanted or ()) <= set(frames):
            return frames
    return [frame for frame in wanted or () if frame in available]
