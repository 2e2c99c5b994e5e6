"""Runs a detector over the frames of a data set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np

from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.threads import parallel_map
from msped_eval.annotations import Annotations
from msped_eval.datasets import Frame
from msped_eval.drawing import draw_pair, save_picture
from msped_eval.protocols import load_protocol
from msped_eval.scoring import default_protocols
from msped_eval.selection import truth_of_frames


class Detector(Protocol):
    """Anything that finds persons in a pair of uint8 images."""

    def detect(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """Rows of ``x, y, w, h, score``."""


@dataclass(frozen=True)
class Pictures:
    """Where to save a picture of each frame, with which `truth`, and from which score up."""

    folder: Path
    truth: Mapping[str, np.ndarray] = field(default_factory=dict)
    min_score: float = -np.inf

    def path(self, frame: Frame) -> Path:
        """The picture's file. Its ending keeps it from replacing an input image."""
        return self.folder / f"{frame.name.replace('/', '_')}.boxes.png"


def truth_by_frame(labels: Annotations, protocol: StrPath | None) -> dict[str, np.ndarray]:
    """Rows of ``x, y, w, h, ignore`` for each frame; by default under the usual protocol."""
    rules = load_protocol(protocol) if protocol else default_protocols(labels)[0]
    return dict(zip(labels.frames, truth_of_frames(labels, rules), strict=True))


def detect_frames(
    detector: Detector, frames: Sequence[Frame], pictures: Pictures | None = None
) -> Iterator[np.ndarray]:
    """The boxes of each frame, in order. They are read as needed and shared among the threads.

    A net uses all threads by itself, and says so with ``one_frame_at_a_time``.
    """

    def process(frame: Frame) -> np.ndarray:
        visible, thermal = frame.images()
        try:
            boxes = detector.detect(visible, thermal)
        except InputError as error:
            raise InputError(f"{frame.location}: {error}") from None
        if pictures:
            shown = boxes[boxes[:, 4] >= pictures.min_score]
            picture = draw_pair(visible, thermal, shown, pictures.truth.get(frame.name))
            save_picture(pictures.path(frame), picture)
        return boxes

    is_serial = getattr(detector, "one_frame_at_a_time", False)
    return map(process, frames) if is_serial else parallel_map(process, frames)
