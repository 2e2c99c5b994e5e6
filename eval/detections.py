"""Scored boxes, and how their source says which frame each belongs to."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from msped_core.boxes import as_boxes
from msped_core.errors import InputError
from msped_eval.annotations import check_pixels
from msped_eval.frames import check_names, frame_name

MAX_FRAME_NUMBER = 1_000_000
IN_MEMORY = "detections in memory"


@dataclass(frozen=True, eq=False)
class Detections:
    """Rows of ``x, y, w, h, score`` in `boxes`, and for each an `image`, counted from 0.

    `keyed_by` says what `image` counts:

    ``position``
        The frames that are scored. `n_frames` is their number, if the source tells. If a file
        `record` lists them beside the source, `frames` has their names.
    ``id``
        The image ids of labels in a COCO file. With other labels, an id is a position.
    ``name``
        The names in `frames`, which lists every frame that the detector saw.
    ``row``
        The names in `frames`, which lists only those that have detections.

    `notes` holds what a reader found worth telling about the source.
    """

    image: np.ndarray
    boxes: np.ndarray
    name: str = IN_MEMORY
    keyed_by: Literal["position", "id", "name", "row"] = "position"
    frames: tuple[str, ...] = ()
    n_frames: int | None = None
    notes: tuple[str, ...] = ()
    record: str | None = None

    def __post_init__(self) -> None:
        check_names(self.frames, self.name)
        check_pixels(self.boxes[:, :4], self.name)
        if len(set(self.frames)) < len(self.frames):
            ((frame, _),) = Counter(self.frames).most_common(1)
            raise InputError(
                f"{self.name} has frame {frame} under two names. If those are its colour and "
                "its thermal image, score one of them."
            )

    @classmethod
    def from_table(cls, table: ArrayLike, name: str = IN_MEMORY) -> "Detections":
        """From rows of ``image, x, y, w, h, score``, where the first frame is 1."""
        rows = as_boxes(table, (6,), "A table of image, x, y, w, h, score")
        numbers = rows[:, 0]
        if (wrong := (numbers < 1) | (numbers > MAX_FRAME_NUMBER) | (numbers % 1 != 0)).any():
            raise InputError(
                f"{name}: detection {wrong.argmax() + 1} has frame number {numbers[wrong][0]:g}. "
                f"The first column must be a whole number up to {MAX_FRAME_NUMBER:,}, and the "
                "first frame is 1."
            )
        return cls(numbers.astype(np.int64) - 1, rows[:, 1:], name)

    @classmethod
    def from_frames(
        cls, frames: Sequence[ArrayLike] | Mapping[str, ArrayLike], name: str = IN_MEMORY
    ) -> "Detections":
        """From one array of ``x, y, w, h, score`` for each frame, in order or by name."""
        items = frames.items() if isinstance(frames, Mapping) else enumerate(frames, 1)
        arrays = [as_boxes(boxes, (5,), f"{name}, frame {key}: the boxes") for key, boxes in items]
        image = np.arange(len(arrays)).repeat([len(boxes) for boxes in arrays])
        boxes = np.concatenate([np.empty((0, 5)), *arrays])
        if isinstance(frames, Mapping):
            return cls(image, boxes, name, "name", tuple(frame_name(str(key)) for key in frames))
        return cls(image, boxes, name, n_frames=len(arrays))

    def by_image(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each value of `image` that occurs, in order, with its boxes."""
        order = np.argsort(self.image, kind="stable")
        images, starts = np.unique(self.image[order], return_index=True)
        return zip(images.tolist(), np.split(self.boxes[order], starts)[1:], strict=True)

    def per_frame(self) -> list[np.ndarray]:
        """One array of boxes for each frame, with or without detections."""
        count = len(self.frames) or self.n_frames or int(self.image.max(initial=-1)) + 1
        found = dict(self.by_image())
        return [found.get(image, self.boxes[:0]) for image in range(count)]
