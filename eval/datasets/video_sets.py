"""KAIST and Caltech: sets of videos, as image files or .seq, with bbGt text, XML or .vbb labels."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import groupby
from posixpath import basename, dirname, splitext
from typing import ClassVar

from msped_core.matfile import read_mat
from msped_eval import frames as named
from msped_eval.annotations import Annotations
from msped_eval.datasets.dataset import Entry
from msped_eval.datasets.layout import Layout
from msped_eval.datasets.naming import spectrum_of
from msped_eval.datasets.own import holds_yolo
from msped_eval.datasets.pairs import Pictures, by_key, pair_up
from msped_eval.datasets.pictures import VideoFrame
from msped_eval.datasets.seq import Seq
from msped_eval.formats import vbb
from msped_eval.formats.annotation_files import read_files
from msped_eval.frame_lists import frames_by_rule, read_list

_SET = re.compile(r"(?:^|/)set\d\d[/_.]", re.IGNORECASE)
_SEQ = re.compile(r"(set\d\d[/_]v\d{3})(?:[/_]\w+)?\.seq$", re.IGNORECASE)
_STANDARD_LIST = re.compile(r"(train|test)-(all|day|night)-\d+.*")


def _above_the_sets(path: str) -> str | None:
    found = _SET.search(path)
    return path[: found.start()] if found else None


class _VideoSets(Layout):
    benchmark: ClassVar[named.Benchmark]
    label_order: ClassVar[tuple[str, ...]]  # Which kind of labels is taken, if several will do.

    def splits(self) -> list[str]:
        own = [name for name in self._lists if not _STANDARD_LIST.fullmatch(name)]
        return ["train", "train10x", "test", *own]

    def entries(self, split: str) -> list[Entry] | None:
        if split in self._lists:
            file = self.tree[self._lists[split]]
            return self.listed(read_list(file.read(), file.location))
        colors, heats = self._pictures
        names = frames_by_rule(split, colors | heats or self._labelled_frames(), self.benchmark)
        if names is None:
            return None
        if colors or heats:  # A label for no image is a gap in the download, and is reported.
            videos = {name[:10] for name in names}
            labelled = (name for group in self._per_frame for name in group if name[:10] in videos)
            names = sorted({*names, *(frames_by_rule(split, labelled, self.benchmark) or ())})
        return self.listed(names)

    def listed(self, names: list[str]) -> list[Entry]:
        (colors, heats), place = self._pictures, str(self.root)
        time_of = named.kaist_time if self.benchmark is named.KAIST else lambda name: None
        return [pair_up(name, colors, heats, place, name[:10], time_of(name)) for name in names]

    @property
    def has_labels(self) -> bool:
        return bool(self._label_groups)

    def labels(self, entries: list[Entry], choice: str | None) -> Annotations:
        """The first folder of labels that covers the frames."""
        wanted = [entry.name for entry in entries]
        frames, videos = set(wanted), {entry.video for entry in entries}
        groups = self._label_groups
        covering = (
            key for key in groups if groups[key].keys() >= (videos if key[1] == ".vbb" else frames)
        )
        folder, kind = next(covering, max(groups, key=lambda key: len(groups[key])))
        group = groups[folder, kind]
        # A whole test set is read as one, so that it can be recognised.
        whole = self.benchmark.test_frames
        needed = {*whole, *self.benchmark.videos} if frames <= set(whole) else frames | videos
        paths = [path for name, path in group.items() if name in needed] or list(group.values())[:1]
        files = self.tree.on_disk(paths)
        name = self.tree[folder].location.rstrip("/")
        return read_files(lambda: list(map(self.tree.member, paths)), files, name, wanted)

    @cached_property
    def _lists(self) -> dict[str, str]:
        paths = (
            path for path in self.tree.ending(".txt") if basename(dirname(path)) == "imageSets"
        )
        return {splitext(basename(path))[0].lower(): path for path in paths}

    @cached_property
    def _pictures(self) -> tuple[Pictures, Pictures]:
        images: dict[bool, list[str]] = {False: [], True: []}
        for path in filter(named.parse_frame, self.tree.images):
            images[spectrum_of(path) == "thermal"].append(path)
        found = by_key(self.tree, images[False]), by_key(self.tree, images[True])
        for path in self.tree.ending(".seq"):
            if match := _SEQ.search(path):
                video, name = Seq(self.tree[path]), str(named.parse_video(match[1]))
                side = found[spectrum_of(path.replace("/", "_")) == "thermal"]
                for index in range(len(video)):
                    side.setdefault(named.video_frame(name, index), VideoFrame(video, index))
        return found

    @cached_property
    def _label_groups(self) -> dict[tuple[str, str], dict[str, str]]:
        """For each folder and kind of label file: the paths, by frame or by video."""
        groups: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for kind in self.label_order:
            name_of = named.parse_video if kind == ".vbb" else named.video_frame_name
            for folder, paths in groupby(self.tree.ending(kind), _above_the_sets):
                if folder is not None and (found := {n: p for p in paths if (n := name_of(p))}):
                    groups[folder, kind] |= found
        return dict(groups)

    @property
    def _per_frame(self) -> list[dict[str, str]]:
        return [group for (_, kind), group in self._label_groups.items() if kind != ".vbb"]

    @cached_property
    def _videos(self) -> dict[str, vbb.Video]:
        groups = (group for (_, kind), group in self._label_groups.items() if kind == ".vbb")
        files = {name: self.tree[path] for group in groups for name, path in group.items()}
        return {
            name: vbb.Video.from_variables(read_mat(file.read(), file.location), file.location)
            for name, file in files.items()
        }

    def _labelled_frames(self) -> set[str]:
        in_videos = (
            named.sampled_frames(name, len(v.frames), 1) for name, v in self._videos.items()
        )
        return set().union(*self._per_frame, *in_videos)

    def _has_video_names(self) -> bool:
        """Frames that were renamed and labelled for YOLO are somebody's own data."""
        texts = list(filter(named.parse_frame, self.tree.ending(".txt")[:100]))
        if texts and holds_yolo(self.tree, texts):
            return False
        paths = self.tree.paths
        return any(
            named.parse_frame(p) or _SEQ.search(p) or p.lower().endswith(".vbb") for p in paths
        )


class Kaist(_VideoSets):
    kind, benchmark = "kaist", named.KAIST
    size, protocols = benchmark.image_size, benchmark.default_protocols
    label_order = (".txt", ".xml", ".vbb")

    def recognises(self) -> bool:
        """Caltech has the same names, but no thermal images, no XML, and other frames."""
        if not self._has_video_names():
            return False
        paths = [
            *self.tree.images[:: len(self.tree.images) // 500 * 2 + 1],
            *self.tree.ending(".seq"),
        ]
        if self._lists or any(
            spectrum_of(path.replace("/", "_")) or spectrum_of(path) for path in paths
        ):
            return True
        if paths or self.tree.ending(".xml"):
            return not paths
        if self._videos:
            return vbb.benchmark_of_videos(self._videos, None) is named.KAIST
        return named.benchmark_of(sorted(self._labelled_frames())) is named.KAIST

    def splits(self) -> list[str]:
        splits = super().splits()
        return [*splits[:3], "test-day", "test-night", *splits[3:]]


class Caltech(_VideoSets):
    kind, benchmark = "caltech", named.CALTECH
    size, protocols = benchmark.image_size, benchmark.default_protocols
    label_order = (".vbb", ".txt", ".xml")

    def recognises(self) -> bool:
        return self._has_video_names()
