"""Names of frames, and the frames that each benchmark scores.

KAIST and Caltech frames are called ``set06/V000/I00019``, counting from 0, however their files
spell that. Any other frame is called by its file's path, without the extension.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import splitext

import numpy as np

from msped_core.errors import InputError

_SPECTRUM = r"(?:[/_](?:visible|lwir))?"
_VIDEO = re.compile(r"set(\d\d)[/_]v(\d{3})(?:\.\w+)?$", re.IGNORECASE)
_FRAME = re.compile(
    rf"set(\d\d)[/_]v(\d{{3}}){_SPECTRUM}[/_]i(\d{{5}}){_SPECTRUM}(?:\.\w+){{0,2}}$", re.IGNORECASE
)
_USUAL_FRAME = re.compile(r"(set\d\d/V\d{3}/I\d{5})(?:\.\w+)?$")
_NO_TEXT = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # Control codes, and bytes that are no UTF-8.
_DAY_SETS = {"set00", "set01", "set02", "set06", "set07", "set08"}


@dataclass(frozen=True)
class Benchmark:
    """A test set. `lengths` gives the number of scored frames in each video of each set."""

    name: str
    image_size: tuple[int, int]
    skip: int
    lengths: dict[int, list[int]]
    default_protocols: tuple[str, ...]

    @cached_property
    def videos(self) -> dict[str, int]:
        """The number of scored frames, by video."""
        return {
            f"set{number:02d}/V{video:03d}": length
            for number, lengths in self.lengths.items()
            for video, length in enumerate(lengths)
        }

    @cached_property
    def test_frames(self) -> tuple[str, ...]:
        """The scored frames, in order."""
        return tuple(
            frame
            for video, length in self.videos.items()
            for frame in sampled_frames(video, length * self.skip, self.skip)
        )


KAIST = Benchmark(
    "kaist",
    image_size=(640, 512),
    skip=20,
    lengths={
        6: [76, 134, 84, 214, 140],
        7: [127, 200, 79],
        8: [128, 148, 125],
        9: [175],
        10: [235, 209],
        11: [101, 77],
    },
    default_protocols=("devkit-reasonable", "devkit-reasonable-day", "devkit-reasonable-night"),
)
CALTECH = Benchmark(
    "caltech",
    image_size=(640, 480),
    skip=30,
    lengths={
        6: [61, 61, 59, 59] + [61] * 15,
        7: [61, 61, 61, 61, 65, 72, 61, 61, 61, 61, 61, 60],
        8: [59, 59, 61, 61, 61, 61, 61, 61, 61, 56, 56],
        9: [62, 62, 61, 61, 59, 66, 61, 61, 61, 61, 61, 62],
        10: [61] * 11 + [57],
    },
    default_protocols=("caltech-reasonable",),
)
BENCHMARKS = (KAIST, CALTECH)


def video_frame(video: str, index: int) -> str:
    """The name of a video's frame, counted from 0."""
    return f"{video}/I{index:05d}"


def sampled_frames(video: str, length: int, skip: int) -> list[str]:
    """Every `skip`-th frame: skip - 1, 2 skip - 1, and so on."""
    return [video_frame(video, index) for index in range(skip - 1, length, skip)]


def parse_frame(path: str) -> tuple[str, int] | None:
    """The video and the index of the frame that `path` ends in, if it does."""
    name = video_frame_name(path)
    return (name[:10], int(name[12:])) if name else None


def video_frame_name(path: str) -> str | None:
    """The same as a name, such as ``set06/V000/I00019``."""
    if found := _USUAL_FRAME.search(path, len(path) - 21):  # Three times as fast as the rest.
        return found[1]
    found = _FRAME.search(path.replace("\\", "/"))
    return f"set{found[1]}/V{found[2]}/I{found[3]}" if found else None


def parse_video(path: str) -> str | None:
    """The video that `path` ends in, such as ``set06/V000``, if it does."""
    found = _VIDEO.search(path.replace("\\", "/"))
    return f"set{found[1]}/V{found[2]}" if found else None


def frame_name(path: str, full_path: str = "") -> str:
    """The name of the frame that a file is about. Its set and video may lie in `full_path`."""
    if name := video_frame_name(full_path or path):
        return name
    stem, extension = splitext(path)
    return stem if extension[1:].isalpha() else path


def check_names(names: Collection[str], source: str) -> None:
    """Refuse names of frames or labels that could not be written to a file as one line."""
    if _NO_TEXT.search("".join(names)):
        wrong = next(filter(_NO_TEXT.search, names))
        raise InputError(f"{source}: the name {wrong!a:.100} is no plain UTF-8 text. Change it.")


def file_stem(frame: str) -> str:
    """What a frame's own file is called. The devkit keeps those of all videos in one folder."""
    return frame.replace("/", "_") if parse_frame(frame) else frame


def in_file_order(frames: Iterable[str]) -> list[str]:
    """Sorted as their files would be, which decides what a frame's number means."""
    return sorted(frames, key=lambda frame: frame + ".")


def benchmark_of(frames: Sequence[str]) -> Benchmark | None:
    """The benchmark that these frames come from. Names that fit both count as KAIST's."""
    for benchmark in BENCHMARKS:
        if set(frames) <= set(benchmark.test_frames):
            return benchmark
    return KAIST if all(map(parse_frame, frames)) else None


def kaist_time(frame: str) -> str:
    """``day`` or ``night``, by the frame's set."""
    return "day" if frame[:5] in _DAY_SETS else "night"


def in_subset(
    frames: Sequence[str], subset: str, times: Sequence[str | None] | None = None
) -> np.ndarray:
    """Which of the frames belong to ``all``, ``day`` or ``night``; by default by KAIST's sets."""
    if subset == "all":
        return np.ones(len(frames), bool)
    if times:
        return np.array([time == subset for time in times], bool)
    for frame in frames:
        if not _FRAME.match(frame):
            raise InputError(
                f"Frame {frame!r} has no KAIST name such as set06/V000/I00019, so it is neither "
                "day nor night. Use a protocol for all frames."
            )
    return np.array([kaist_time(frame) == subset for frame in frames], bool)
