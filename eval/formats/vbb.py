"""Video bounding box files (``.vbb``): MAT files with the labels of one video each."""

from dataclasses import dataclass

import numpy as np

from msped_core.errors import InputError
from msped_core.matfile import struct, structs, text
from msped_eval.annotations import Labelled
from msped_eval.frames import BENCHMARKS, CALTECH, KAIST, Benchmark

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)


@dataclass(frozen=True)
class Video:
    """The labels of one video. A frame is only unpacked when it is asked for."""

    location: str
    frames: np.ndarray
    track_labels: list[str]

    @classmethod
    def from_variables(cls, variables: dict[str, np.ndarray], location: str) -> "Video":
        """From the contents of the file at `location`."""
        try:
            video = struct(variables["A"])
            labels = [text(label) for label in video["objLbl"].ravel()]
            return cls(location, video["objLists"].ravel(), labels)
        except _MALFORMED:
            raise InputError(
                f"{location} holds no labels: expected a .vbb file's struct A, or a cell array gt."
            ) from None

    def objects(self, index: int) -> list[Labelled]:
        """The objects of the frame with this 0-based index. Coordinates keep their fractions."""
        try:
            return [self._object(entry) for entry in structs(self.frames[index])]
        except _MALFORMED:
            raise InputError(f"{self.location}: frame {index + 1} is damaged.") from None

    def _object(self, entry: dict[str, np.ndarray]) -> Labelled:
        track = int(entry["id"].item())
        if track < 1:
            raise IndexError(track)
        visible = entry["posv"].reshape(4).tolist() if entry["posv"].size else [0, 0, 0, 0]
        box = entry["pos"].reshape(4).tolist()
        return Labelled(self.track_labels[track - 1], box, float(entry["occl"].item()), visible)


def benchmark_of_videos(videos: dict[str, Video], otherwise: Benchmark | None) -> Benchmark:
    """Whose videos these are, which decides the frames that are scored. The format is the same."""
    for benchmark in BENCHMARKS:
        known = [name for name in videos if name in benchmark.videos]
        if known and all(
            len(videos[name].frames) // benchmark.skip == benchmark.videos[name] for name in known
        ):
            return benchmark
    has_cyclists = any("cyclist" in video.track_labels for video in videos.values())
    return otherwise or (KAIST if has_cyclists else CALTECH)
